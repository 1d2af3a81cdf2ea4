"""The icing chain for each terminal: its readings, its events and their 11 parameters."""

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from spanwatch.assets.declare import asset
from spanwatch.assets.files import site_status
from spanwatch.checkpoints import Checkpoint
from spanwatch.fingerprints import digest
from spanwatch.outcome import Outcome
from spanwatch.resources.history import readings
from spanwatch.resources.run import Run
from spanwatch.resources.steps import Dep, after
from spanwatch.resources.store import Batch
from spanwatch.settings.icing import EVENT_KEYS, NOT_MECHANICAL, Terminal
from spanwatch.settings.periods import fingerprints
from spanwatch.settings.project import Settings

if TYPE_CHECKING:
    from spanwatch.clocks.readings import Screened


def cleaning_settings(settings: Settings, name: str, until: float = math.inf) -> str:
    """A fingerprint of the settings by which a terminal is cleaned, up to a time."""
    periods = [period for period in settings.terminal_periods(name) if period.start < until]
    log = [row for row in settings.log("terminal", name) if row.start < until]
    icing = settings.icing.model_dump(include=EVENT_KEYS)
    calendar = settings.zone, settings.season_start_month
    return digest(icing, calendar, fingerprints(periods, NOT_MECHANICAL), log)


def _reviewed_settings(settings: Settings, name: str) -> str:
    return digest(cleaning_settings(settings, name), settings.reviews(name))


def terminal(settings: Settings, name: str, reviewed: bool = False) -> Terminal:
    """A terminal's settings. Forecasts learn with no reviews, so that none can move a warning."""
    log = settings.log("terminal", name) + (settings.reviews(name) if reviewed else [])
    dated = settings.terminal_periods(name), log
    return Terminal(name, settings.icing, *dated, settings.zone, settings.season_start_month)


@asset(
    group="icing",
    then=["icing_events", "icing_features"],
    deps=[
        Dep("icing_exports", lambda state, name: state.sites["icing"][name].fingerprint),
        after("register"),
    ],
    tables=[
        "icing_readings",
        "icing_events",
        "icing_features",
        "icing_event_curves",
        "icing_segments",
        "icing_outages",
        "icing_terminals",
        "terminal_status",
    ],
    per="terminal",
    partitioned=True,
    many=True,
    keys=lambda state: state.sites["icing"],
    settings=lambda state, name: _reviewed_settings(state.settings, name),
    wrong_site="fail",
    on_cluster=True,
)
def icing_readings(run: Run, names: list[str]) -> Iterator[Batch]:
    """Finding icing events."""
    stored, settings = run.checkpoints(names), run.settings
    tasks = (
        (terminal(settings, name, True), read, stored[name], _reviewed_settings(settings, name))
        for name, read in zip(names, readings(run.project, "icing", names), strict=True)
    )
    return run.spread(_analyse, names, tasks)


def _analyse(
    terminal: Terminal, read: Callable[[], "Screened"], stored: list[Checkpoint], settings: str
) -> Outcome:
    from spanwatch.icing.updates import update_terminal

    return update_terminal(terminal, read(), stored, settings)


terminal_status = site_status("terminal_status")
