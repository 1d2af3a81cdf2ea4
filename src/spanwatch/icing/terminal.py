"""One terminal, from its raw readings to its events, their parameters and their segments."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from spanwatch.clocks.zones import DAY_S
from spanwatch.icing.cleaning.dated import Periods
from spanwatch.icing.findings import DAY_US, Terminal
from spanwatch.icing.frames import from_rows
from spanwatch.icing.updates import SMALL_TABLES, changed_rows, walk
from spanwatch.outcome import Outcome
from spanwatch.settings.icing import IcingSettings, TerminalSettings
from spanwatch.settings.periods import Logged, as_periods
from spanwatch.tables.icing import READINGS


def analyse(
    terminal: str,
    raw: pd.DataFrame,
    icing: IcingSettings,
    site: TerminalSettings | Periods,
    timezone: str = "UTC",
    season_start_month: int = 7,
    log: Sequence[Logged] = (),
) -> Outcome:
    """Clean a terminal's readings, and cut, measure and split its events.

    These are the icing paper's steps from raw readings to each curve's 11 parameters.

    terminal: its name.
    raw: a tz-aware `time`, `thickness_mm` (radial, mm) or `tension_n` (N), and any weather columns.
    icing: the least duration (h) and peak (mm) of an accepted event, and the limit of a reading.
    site: the terminal's settings, or their periods. Only a load needs them.
    timezone, season_start_month: when a season starts.
    log: what its operator logged.

    Returns its rows of `icing_readings`, `icing_events`, `icing_features`, `icing_event_curves`,
    `icing_segments`, `icing_outages` and `icing_terminals`.
    """
    times = raw["time"].to_numpy("datetime64[us]").view(np.int64)
    if (np.diff(times) <= 0).any():
        raw = raw.sort_values("time", kind="stable").drop_duplicates("time", keep="last")
        times = raw["time"].to_numpy("datetime64[us]").view(np.int64)
    if not len(times):
        empty = {table.name: from_rows(table, []) for table in (*SMALL_TABLES, READINGS)}
        return Outcome(empty, notes=[f"Terminal {terminal} has no readings."])
    settings = Terminal(terminal, icing, as_periods(site), log, timezone, season_start_month)
    days = dict.fromkeys((pd.unique(times // DAY_US) * float(DAY_S)).tolist(), "")

    def between(since: float, until: float) -> pd.DataFrame:
        return raw.iloc[slice(*times.searchsorted([since * 1e6, until * 1e6]))]

    outcome = changed_rows(settings, walk(settings, days, between))
    for table in SMALL_TABLES:
        outcome.tables[table.name] = from_rows(table, outcome.tables[table.name])
    return outcome
