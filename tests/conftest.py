import os
import shutil
from functools import cache
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=30,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

os.environ.pop("DAGSTER_HOME", None)  # Each project keeps its own.
# The workers fill the cores already, and idle threads of these libraries spin.
os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")

# Each worker takes a file at a time. These go first, so that none is left alone with a long one.
LONGEST = [
    "pipeline/test_concurrency.py",
    "pipeline/test_three_uses.py",
    "pipeline/test_watchdog.py",
    "pipeline/test_ui.py",
    "manual/test_tutorial.py",
    "pipeline/",
]


def pytest_collection_modifyitems(items):
    def place(item):
        found = (at for at, name in enumerate(LONGEST) if item.nodeid.startswith(f"tests/{name}"))
        return next(found, len(LONGEST))

    items.sort(key=place)


@pytest.fixture(scope="session", autouse=True)
def _libraries_found_once():
    """Each pool searches for the libraries whose threads to limit. Here they have one already."""
    from spanwatch.resources import pool

    pool.ThreadpoolController = cache(pool.ThreadpoolController)


@pytest.fixture(scope="session")
def shared_data():
    """The sample project folders that may lie beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the sample data is not beside this checkout")
    return folder


@pytest.fixture(scope="session")
def made_once(tmp_path_factory, worker_id):
    """Gives a folder that `fill` made, in whichever worker asked first. No test may change it."""
    own = tmp_path_factory.getbasetemp()
    shared = own if worker_id == "master" else own.parent

    def folder(name, fill):
        root, done = shared / name, shared / f"{name}.done"
        with FileLock(shared / f"{name}.lock"):
            if not done.exists():
                shutil.rmtree(root, ignore_errors=True)
                root.mkdir()
                fill(root)
                done.touch()
        return root

    return folder
