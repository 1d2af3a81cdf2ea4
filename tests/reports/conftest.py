import shutil

import duckdb
import pytest
from playwright.sync_api import expect, sync_playwright

from reports import sample
from spanwatch.cli.main import main
from spanwatch.register.load import load_settings
from spanwatch.tables.schema import schema

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
PATIENCE_MS = 60_000


def _report(root):
    sample.write_project(root)
    assert main(["run", str(root)]) == 1
    main(["study", str(root)])


@pytest.fixture(scope="session")
def project(made_once):
    """The sample project, run and studied once. Its one broken file is refused."""
    return made_once("reported", _report)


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


@pytest.fixture(scope="module")
def browser():
    """Closed after each module, since its event loop would stop any other test's browser."""
    if not CHROMIUM:
        pytest.skip("there is no chromium on the PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu"])


def _tab(browser, width):
    """A tab in another time zone, which fails its test on an error or a request to a network."""
    context = browser.new_context(
        timezone_id="America/Denver", offline=True, viewport={"width": width, "height": 844}
    )
    context.set_default_timeout(PATIENCE_MS)
    page, faults, local = context.new_page(), [], ("file:", "data:", "blob:")
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("request", lambda request: request.url.startswith(local) or faults.append(request.url))
    yield page
    context.close()
    assert faults == []


@pytest.fixture(params=[1280, 390], ids=["desktop", "phone"])
def page(browser, request):
    yield from _tab(browser, request.param)


@pytest.fixture
def desktop(browser):
    """For what the window's width has no bearing on."""
    yield from _tab(browser, 1280)
