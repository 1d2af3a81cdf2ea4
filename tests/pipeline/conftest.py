import shutil

import pytest

from pipeline.projects import make, refresh


@pytest.fixture(autouse=True)
def _own_dagster_home(monkeypatch):
    monkeypatch.delenv("DAGSTER_HOME", raising=False)


@pytest.fixture(scope="session")
def _finished(tmp_path_factory):
    root = make(tmp_path_factory.mktemp("finished"))
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("DAGSTER_HOME", raising=False)
        refresh(root)
    return root


@pytest.fixture
def project(_finished, tmp_path):
    """A project with terminals A and B, in icing/0.csv and icing/1.csv, that is up to date."""
    root = shutil.copytree(_finished, tmp_path / "project")
    refresh(root)
    return root
