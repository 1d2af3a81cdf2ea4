import io
import os
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from pipeline.projects import COMMAND, make, refresh
from spanwatch.resources.history import read_files
from spanwatch.resources.project import Project
from spanwatch.thermal.regressors import ROWS_PER_TREE, SmallForest


@pytest.fixture(scope="module")
def few_trees():
    """Forests of 5 trees, for a module that trains and asserts nothing of their skill."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(SmallForest.__init__, "__defaults__", (5, ROWS_PER_TREE))
        yield


@pytest.fixture(scope="session")
def _finished(made_once):
    return made_once("finished", lambda root: refresh(make(root)))


@pytest.fixture
def project(_finished, tmp_path):
    """A project with terminals A and B, in icing/0.csv and icing/1.csv, that is up to date."""
    root = shutil.copytree(_finished, tmp_path / "project")
    with (copy := Project(root)).warehouse.kept_open():
        read_files(copy, "icing")  # A copy's files have new stamps.
    return root


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """Runs a command of the release that wrote format 1, and returns what it printed."""
    return _release("d0628fe", tmp_path_factory.mktemp("format-1"))


@pytest.fixture(scope="session")
def released_2(tmp_path_factory):
    """The same for format 2."""
    return _release("7171203", tmp_path_factory.mktemp("format-2"))


def _release(commit, folder):
    archive = subprocess.run(
        ["git", "archive", commit, "src", "assets", "pipelines", "resources"],
        cwd=Path(__file__).parents[2],
        capture_output=True,
    )
    if archive.returncode:
        pytest.skip(f"this is no full clone, so it lacks {commit}")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extractall(folder, filter="tar")

    def run(*arguments):
        # With so few rows, its kernels run in less time than they take to compile.
        environment = {**os.environ, "PYTHONPATH": str(folder / "src"), "NUMBA_DISABLE_JIT": "1"}
        command = [*COMMAND, *map(str, arguments)]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run
