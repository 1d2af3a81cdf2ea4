import os
from pathlib import Path

import pytest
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


@pytest.fixture(scope="session")
def shared_data():
    """The sample project folders that may lie beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the sample data is not beside this checkout")
    return folder
