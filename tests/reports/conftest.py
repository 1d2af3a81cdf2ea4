import shutil

import duckdb
import pytest

from reports import sample
from spanwatch.cli.main import main
from spanwatch.resources.warehouse import schema
from spanwatch.settings.project import load_settings


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    """The sample project, run and studied once. Its one broken file is refused."""
    root = tmp_path_factory.mktemp("reported")
    sample.write_project(root)
    assert main(["run", str(root)]) == 1
    main(["study", str(root)])
    return root


@pytest.fixture(scope="session")
def settings(project):
    return load_settings(project / "spanwatch.toml")


def _querying(connection):
    connection.execute(f"SET TimeZone = '{sample.ZONE}'")
    return lambda sql, params=None: connection.execute(sql, params).df()


@pytest.fixture
def query(project, tmp_path_factory):
    """Queries on a copy of the project's warehouse, which a test may change."""
    copy = shutil.copy(project / ".spanwatch" / "warehouse.duckdb", tmp_path_factory.mktemp("db"))
    with duckdb.connect(copy) as connection:
        yield _querying(connection)


@pytest.fixture
def empty_query():
    with duckdb.connect() as connection:
        connection.execute(schema())
        yield _querying(connection)
