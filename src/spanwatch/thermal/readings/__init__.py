"""From a station's merged logs to aligned, flagged readings and their IEEE 738 baseline."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from spanwatch.outcome import Outcome
from spanwatch.settings.periods import ALWAYS, Logged, Period, as_periods
from spanwatch.settings.thermal import StationSettings
from spanwatch.tables.thermal import FLAG_COLUMNS
from spanwatch.thermal.readings.alignment import seconds
from spanwatch.thermal.readings.faults import MEASURED, Rows
from spanwatch.thermal.readings.record import clean
from spanwatch.thermal.readings.record import record_start as record_start

WARM_UP = pd.Timedelta(hours=24)


def prepare(
    station: str,
    raw: pd.DataFrame,
    site: StationSettings | Sequence[Period[StationSettings]],
    zone_known: bool,
    log: Sequence[Logged] = (),
) -> Outcome:
    """The tables thermal_readings and thermal_baseline, with one row for each logged moment.

    raw: `time`, and any of the quantities of thermal_readings in the units that their names give.
    site: the station's settings, or their periods.
    zone_known: whether the times are known to be true, so that they can place the sun.
    log: what the station's operator logged.
    """
    raw = raw.sort_values("time", ignore_index=True)
    columns = Rows.of(raw.filter(["time", "wind_source", *FLAG_COLUMNS])).columns
    columns["time"] = raw["time"].to_numpy("datetime64[us]").view(np.int64)
    outcome, _ = clean(station, columns, as_periods(site), log, zone_known)
    outcome.tables = {name: table.to_pandas() for name, table in outcome.tables.items()}
    return outcome


def joined(prepared: Outcome) -> pd.DataFrame:
    """What `prepare` returned, as the one frame that training, estimates and ratings take."""
    readings, physics = prepared.tables["thermal_readings"], prepared.tables["thermal_baseline"]
    return readings.merge(physics, on=["station", "time"], how="left")


def training_span(frame: pd.DataFrame, since: float = ALWAYS) -> pd.DataFrame:
    """The rows from a day before the first measured temperature to the last one.

    `frame` is what `joined` returns. No row is earlier than `since`, in seconds since 1970.
    """
    frame = frame[seconds(frame["time"]) >= since]
    measured = frame.loc[frame[MEASURED].notna(), "time"]
    if measured.empty:
        return frame.iloc[:0]
    inside = frame["time"].between(measured.iloc[0] - WARM_UP, measured.iloc[-1])
    return frame[inside].reset_index(drop=True)
