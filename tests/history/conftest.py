from contextlib import ExitStack

import pytest

from history import feeds
from spanwatch.resources.project import Project


@pytest.fixture(autouse=True)
def warehouse_kept_open(monkeypatch):
    """As in a run. Opening it for each query would take most of these tests' time."""

    def opened(root):
        newest.close()
        project = Project(root)
        newest.enter_context(project.warehouse.kept_open())
        return project

    with ExitStack() as newest:
        monkeypatch.setattr(feeds, "Project", opened)
        yield
