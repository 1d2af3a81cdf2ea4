"""From terminals' raw readings to their events, with their parameters and segments."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from spanwatch.arrays import column
from spanwatch.checksums import day_checksums
from spanwatch.errors import SpanwatchError
from spanwatch.exports.merge import microseconds
from spanwatch.folder import Folder
from spanwatch.icing.edge import check_readings, one_terminal
from spanwatch.icing.findings import QUANTITIES
from spanwatch.icing.frames import from_rows
from spanwatch.icing.updates import SMALL_TABLES, changes
from spanwatch.outcome import Outcome
from spanwatch.settings.icing import EVENT_KEYS, IcingSettings, Terminal, TerminalSettings
from spanwatch.settings.periods import Logged, Period, as_periods
from spanwatch.settings.project import Settings
from spanwatch.tables.icing import EVENT_CURVES, FEATURES, ICING_EVENTS, READINGS
from spanwatch.user_frames import checked

UNNAMED = "terminal"  # the name of the one terminal in a frame that names none


def find_events(
    readings: pd.DataFrame, project: Path | str | None = None, **settings: Any
) -> pd.DataFrame:
    """Clean each terminal's readings, cut out its icing events, and measure their shapes.

    These are sections 2.1 to 2.3 and 3.1 of the icing paper, as `spanwatch run` does them.

    readings: as `read` gives them. `time`, a column or the index, has a zone. The ice is
        `thickness_mm` (radial), `tension_n` or `ice_load_kgm`. Weather, such as `air_temp_c`, is
        used if it is there. Several terminals need a column `terminal`.
    project: a project's folder, whose settings, register and operator's log then apply.
    settings: the thresholds `min_hours` (24), `min_peak_mm` (2), `bridge_hours` (6) and
        `max_thickness_mm` (300); and any key of a terminal, for all of them. A tension needs some,
        such as `conductor="Drake", weight_span_m=350`. These overrule the project's.

    Returns a row for each event, by terminal and time, with the columns of `icing_events`, such as
    `status`, `start_time`, `hours` and `peak_mm`. An accepted event also has its 11 parameters and
    the columns of `icing_event_curves`, such as the curve `d`. Times are in the readings' zone.
    `attrs["notes"]` has a line for each thing to check in the readings or the log.

    Raises ValueError for a missing or misnamed column, times with no zone, or unnamed terminals.
    """
    readings = check_readings(readings)
    zone = readings["time"].dt.tz
    if "terminal" not in readings:
        readings = readings.assign(terminal=UNNAMED)
    elif readings["terminal"].isna().any():
        raise ValueError(
            "`terminal` has empty cells. Name each row's terminal, or drop those rows."
        )
    outcomes = []
    try:
        base = Folder(Path(project)).settings if project else Settings()
        if not project:
            base = base.model_copy(update={"timezone": getattr(zone, "key", None)})
        for name, raw in readings.groupby("terminal", observed=True):
            terminal = _with_keys(base, str(name), settings)
            outcomes.append(_whole(terminal, one_terminal(terminal.name, raw)))
            del outcomes[-1].tables[READINGS.name]  # A fleet's would double the memory needed.
    except SpanwatchError as error:
        advice = "find_events takes a terminal's keys as arguments, or `project` with its folder."
        raise ValueError(f"{str(error).rstrip('.')}. {advice}") from None

    events, features, curves = (
        from_rows(table, [row for outcome in outcomes for row in outcome.tables[table.name]])
        for table in (ICING_EVENTS, FEATURES, EVENT_CURVES)
    )
    events = events.merge(features, how="left").merge(curves, how="left")
    for name in events.select_dtypes("datetimetz"):
        events[name] = events[name].dt.tz_convert(zone)
    events.attrs["notes"] = "\n".join(note for outcome in outcomes for note in outcome.notes)
    return events


def _with_keys(base: Settings, name: str, keys: dict[str, Any]) -> Terminal:
    """A terminal as the settings have it, but for these keys."""
    if wrong := base.wrong("terminal", name):
        raise ValueError(wrong)
    thresholds = {key: value for key, value in keys.items() if key in EVENT_KEYS}
    icing = checked(IcingSettings, base.icing.model_dump(include=EVENT_KEYS) | thresholds)
    own = {key: value for key, value in keys.items() if key not in EVENT_KEYS}
    periods = [
        Period(start, checked(TerminalSettings, dict(site) | own))
        for start, site in base.terminal_periods(name)
    ]
    log = [*base.log("terminal", name), *base.reviews(name)]
    return Terminal(name, icing, periods, log, base.zone, base.season_start_month)


def analyse(
    terminal: str,
    raw: pd.DataFrame,
    icing: IcingSettings,
    site: TerminalSettings | Sequence[Period[TerminalSettings]],
    timezone: str = "UTC",
    season_start_month: int = 7,
    log: Sequence[Logged] = (),
) -> Outcome:
    """All the tables of one terminal, of which `find_events` joins three.

    terminal: its name.
    raw: its readings, as `find_events` takes them.
    icing: the thresholds of an event.
    site: the terminal's settings, or their periods. Only a load needs them.
    timezone, season_start_month: when a season starts.
    log: what its operator logged.

    Returns its rows of `icing_readings`, `icing_events`, `icing_features`, `icing_event_curves`,
    `icing_segments`, `icing_outages` and `icing_terminals`.
    """
    raw = one_terminal(terminal, check_readings(raw))
    if raw.empty:
        empty = {table.name: from_rows(table, []) for table in (*SMALL_TABLES, READINGS)}
        return Outcome(empty, notes=[f"Terminal {terminal} has no readings."])
    settings = Terminal(terminal, icing, as_periods(site), log, timezone, season_start_month)
    outcome = _whole(settings, raw)
    outcome.tables[READINGS.name] = outcome.tables[READINGS.name].to_pandas().copy()  # writable
    for table in SMALL_TABLES:
        outcome.tables[table.name] = from_rows(table, outcome.tables[table.name])
    return outcome


def _whole(terminal: Terminal, frame: pd.DataFrame) -> Outcome:
    raw = {name: column(frame, name) for name in QUANTITIES if name in frame}
    raw["time"] = microseconds(frame)
    return changes(terminal, day_checksums(raw), raw)[0]
