"""From a caller's `X` and `y` to a station's span, refusing what would be misread."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d

from spanwatch.arrays import column
from spanwatch.exports.columns.quantities import QUANTITIES
from spanwatch.settings.thermal import StationSettings
from spanwatch.tables.thermal import BASELINE, FLAG_COLUMNS, READINGS
from spanwatch.thermal import readings
from spanwatch.thermal.readings import ieee738_baseline
from spanwatch.thermal.readings.alignment import latest_reading, seconds
from spanwatch.thermal.readings.faults import INPUTS, MEASURED, Rows
from spanwatch.user_frames import refuse_misnamed, require_one_site, with_time_column

PHYSICS_NEEDS = ("current_a", "air_temp_c", "wind_speed_ms")
TWIN_INPUTS = *PHYSICS_NEEDS, "wind_dir_deg", "irradiance_wm2", "humidity_pct", "precipitation_mmh"


def times_of(X: Any) -> pd.DatetimeIndex:
    """The time of each row of `X`, in its own order and zone."""
    return pd.DatetimeIndex(_one_station(X)["time"])


def in_time_order(X: Any, y: Any = None) -> tuple[pd.DataFrame, np.ndarray]:
    """One station's rows sorted by a column `time` in UTC, and each one's position in `X`.

    The measured temperature is `y`. A column of that name in `X` is never read.
    """
    frame = _one_station(X)
    frame[MEASURED] = np.nan if y is None else _measurements(frame["time"], y)
    frame["time"] = frame["time"].dt.tz_convert("UTC").dt.as_unit("us")
    order = frame["time"].argsort().to_numpy()
    return frame.iloc[order].reset_index(drop=True), order


def checked(X: Any, y: Any, needed: Collection[str]) -> tuple[pd.DataFrame, np.ndarray]:
    """As `in_time_order`, with only the columns of thermal_readings, and possible values in them.

    `needed` are the columns that must be there.
    """
    frame, order = in_time_order(X, y)
    unknown = frame.drop(columns=[*READINGS.names, *BASELINE.names], errors="ignore")
    absent = [name for name in TWIN_INPUTS if name not in frame]
    refuse_misnamed(unknown.columns, absent, "thermal")
    # One of the paper's inputs would be assumed without a word, if no header like its own is known.
    numbers = list(unknown.select_dtypes("floating"))
    if numbers and not set(absent).isdisjoint(INPUTS):
        raise ValueError(
            f"X has columns that are no readings: {numbers}. Rename any that are among "
            f"{absent}, in those units, and drop the others."
        )
    if lacking := [name for name in needed if name not in X or X[name].isna().all()]:
        raise ValueError(f"X has no values of {', '.join(lacking)}. Add what this model needs.")
    if not X.columns.isin(INPUTS).any():
        raise ValueError(f"X has no input. Give it some of {', '.join(INPUTS)}.")
    for quantity in QUANTITIES.values():
        if (name := quantity.column) in FLAG_COLUMNS and name in frame:
            frame[name] = values = _numbers(frame[name], name)
            if (wrong := (values < quantity.low) | (values > quantity.high)).any():
                raise ValueError(
                    f"{name} is {values[wrong][0]:g} at {frame['time'][wrong].iloc[0]}, outside "
                    f"{quantity.low:g} to {quantity.high:g}. Give it in the unit in its name, with "
                    "NaN for a missing value. A scaler belongs inside a box's `regressor`."
                )
    return frame[frame.columns.intersection(READINGS.names)], order


def has_flags(frame: pd.DataFrame) -> bool:
    """Whether each quantity has its flags already, as in thermal_readings."""
    given = [name for name in FLAG_COLUMNS if name in frame and frame[name].notna().any()]
    return all(FLAG_COLUMNS[name] in frame for name in given)


def screened(frame: pd.DataFrame, site: StationSettings) -> pd.DataFrame:
    """The span of `checked` rows, with faults flagged as a run flags them, unless they are so."""
    if has_flags(frame):
        return with_baseline(frame.reindex(columns=READINGS.names), site)
    rows = Rows.of(frame)
    sound = frame.assign(**{name: rows.sound(name) for name in FLAG_COLUMNS if name in frame})
    return readings.joined(readings.prepare("", sound, site, zone_known=True))


def as_given(frame: pd.DataFrame, site: StationSettings) -> pd.DataFrame:
    """The span of `checked` rows whose values are believed. A slower log's hold until its next."""
    clock, held = seconds(frame["time"]), {}
    if not has_flags(frame):
        for name in frame.columns.intersection(list(FLAG_COLUMNS)).drop(MEASURED):
            values = column(frame, name)
            held[name] = np.append(values, np.nan)[latest_reading(clock, np.isfinite(values))]
    return with_baseline(frame.assign(**held), site)


def with_baseline(frame: pd.DataFrame, site: StationSettings) -> pd.DataFrame:
    """Readings beside the columns of thermal_baseline, which no measurement bears on."""
    read = Rows.of(frame).usable()
    where = ieee738_baseline.sun_position(read.time, site, zone_known=True)
    exposed = ieee738_baseline.sun_and_wind(where, read, site)
    read = read.assign(**exposed)
    ieee738_c = ieee738_baseline.temperature(read, site) if site.conductor else np.nan
    return frame.assign(**exposed, ieee738_c=ieee738_c)


def _one_station(X: Any) -> pd.DataFrame:
    if not isinstance(X, pd.DataFrame):
        raise ValueError(
            "X must be a DataFrame that is indexed by time, like readings.set_index('time'). In a "
            "Pipeline, the steps before need set_output(transform='pandas')."
        )
    if not len(X):
        raise ValueError("X has no rows.")
    frame = with_time_column(X)
    require_one_site(frame, "A model is of one station, so give the rows of one.")
    if len(repeated := frame["time"][frame["time"].duplicated()]):
        raise ValueError(
            f"X has several rows at {repeated.iloc[0]}. Give one station's rows, and join its "
            "logs, like X.groupby('time').last()."
        )
    return frame


def _measurements(times: pd.Series, y: Any) -> np.ndarray:
    values = _numbers(column_or_1d(y, warn=True), "y")
    if len(values) != len(times):
        raise ValueError(f"y has {len(values)} values. Give one value for each row of X.")
    own = getattr(y, "index", None)
    if isinstance(own, pd.DatetimeIndex) and not (own.tz and (own == times.array).all()):
        raise ValueError("y's times are not those of X. Align them, like y.reindex(X.index).")
    return values


def _numbers(values: Any, name: str) -> np.ndarray:
    try:
        return pd.Series(values).to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers, or NaN where it has none ({error}).") from None
