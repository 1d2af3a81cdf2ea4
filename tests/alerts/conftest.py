import tempfile

import pytest

from alerts import services


@pytest.fixture(autouse=True)
def _own_temporary_folder(tmp_path_factory, monkeypatch):
    """What is remembered of an address must not reach the next test."""
    folder = str(tmp_path_factory.mktemp("private"))
    monkeypatch.setattr(tempfile, "tempdir", folder)
    monkeypatch.setenv("TMPDIR", folder)


@pytest.fixture
def hook():
    with services.web() as server:
        yield server
