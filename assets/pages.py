"""What the assets that write pages share."""

from collections.abc import Callable, Iterable
from typing import Any

from spanwatch.reports.files import Written
from spanwatch.resources.fingerprints import digest
from spanwatch.resources.results import Result
from spanwatch.resources.state import State
from spanwatch.resources.update import Update

TEMPLATES = "spanwatch.reports.templates"


def page_settings(state: State, terminals: Iterable[str] = ()) -> str:
    """The project's own settings, and those of the terminals that a page shows."""
    settings = state.settings
    shared = settings.model_dump(exclude={"run", "alerts", "terminals", "stations"})
    return digest(shared, [(settings.terminal_periods(n), settings.terminal(n)) for n in terminals])


def files_of(update: Update, written: Written) -> list[str]:
    project = update.state.project
    return [project.relative(project.reports / file) for file in written.files]


def write(update: Update, writer: Callable[..., Written], *key: str) -> Result:
    """Run a page's writer. A reader holds up the ratings, so it is one only during a query."""
    project = update.state.project

    def query(sql: str, params: Any = None) -> Any:
        with update.read() as session:
            return session.query(sql, params)

    return result_of(update, writer(project.reports, *key, query, project.settings))


def result_of(update: Update, written: Written) -> Result:
    files = files_of(update, written)
    return Result(files=files, shown={**written.facts, "page": files[0]}, plots=written.figures)
