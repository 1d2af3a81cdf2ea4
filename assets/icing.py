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


def terminal(settings: Settings, name: str, until: float = math.inf) -> Terminal:
    """A terminal's settings and the operator's log, as they stood before a time."""
    periods = [period for period in settings.terminal_periods(name) if period.start < until]
    log = [row for row in settings.log("terminal", name) if row.start < until]
    return Terminal(name, settings.icing, periods, log, settings.zone, settings.season_start_month)


def _reviewed(settings: Settings, name: str) -> Terminal:
    """Forecasts learn with no reviews, so that none can move a warning."""
    plain = terminal(settings, name)
    return plain._replace(log=[*plain.log, *settings.reviews(name)])


def cleaning_settings(terminal: Terminal) -> str:
    """A fingerprint of the settings by which a terminal is cleaned."""
    _, icing, periods, log, *calendar = terminal
    thresholds = icing.model_dump(include=EVENT_KEYS)
    return digest(thresholds, calendar, fingerprints(periods, NOT_MECHANICAL), log)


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
    settings=lambda state, name: cleaning_settings(_reviewed(state.settings, name)),
    wrong_site="fail",
    on_cluster=True,
)
def icing_readings(run: Run, names: list[str]) -> Iterator[Batch]:
    """Finding icing events."""
    stored, readers = run.checkpoints(names), readings(run.project, "icing", names)
    sites = zip(names, readers, strict=True)
    tasks = ((_reviewed(run.settings, name), read, stored[name]) for name, read in sites)
    return run.spread(_analyse, names, tasks)


def _analyse(site: Terminal, read: Callable[[], "Screened"], stored: list[Checkpoint]) -> Outcome:
    from spanwatch.icing.updates import update_terminal

    return update_terminal(site, read(), stored, cleaning_settings(site))


terminal_status = site_status("terminal_status")
