"""What the assets that write pages share."""

from collections.abc import Callable, Iterable
from typing import Any

from spanwatch.fingerprints import digest
from spanwatch.reports.files import Written
from spanwatch.resources.results import Result
from spanwatch.resources.staleness import RULES, Rule
from spanwatch.resources.state import State
from spanwatch.resources.update import Update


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


def writers_of(tables: Iterable[str]) -> list[Rule]:
    """By name, since the order of `RULES` is that in which a command happens to import them."""
    rules, wanted = (RULES[name] for name in sorted(RULES)), set(tables)
    return [rule for rule in rules if wanted & {*rule.assets, *rule.adds_to}]


def sites_shown(state: State) -> str:
    """Stands for the settings of every terminal and station."""
    settings = state.settings
    return state.project.remember(
        "sites shown", None, lambda: digest(settings.terminals, settings.stations)
    )
