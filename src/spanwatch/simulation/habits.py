"""What terminals in the field do to readings that are otherwise sound."""

import numpy as np
import pandas as pd

from spanwatch.icing.cleaning.sampling import runs

HABITS = ("whole millimetres", "hourly", "held", "dark nights", "iced anemometer", "backlog")


def with_habit(readings: pd.DataFrame, actual: pd.DataFrame, habit: str) -> pd.DataFrame:
    """The readings of a terminal that has one of HABITS, given the `actual` ice at their times."""
    time, read = readings["time"], readings["thickness_mm"]
    ice = actual.set_index("time")["thickness_mm"].loc[time].to_numpy()
    match habit:
        case "whole millimetres":
            return readings.assign(thickness_mm=read.round())
        case "hourly":
            return readings[~time.dt.floor("h").duplicated()].reset_index(drop=True)
        case "held":  # it measures every two hours, and repeats that in between
            first = read.groupby(time.dt.floor("2h")).transform("first")
            return readings.assign(thickness_mm=first)
        case "dark nights":  # ice covers the solar panel, and the battery is flat before dawn
            return readings[~((ice > 1) & time.dt.hour.between(2, 5))].reset_index(drop=True)
        case "iced anemometer":
            return readings.assign(wind_speed_ms=readings["wind_speed_ms"].mask(ice > 3, 0.0))
        case "backlog":  # the link fails for up to 20 hours under thick ice; rows are stamped late
            time = time.copy()
            for first, after in zip(*runs(ice > 12), strict=True):
                last = min(first + 120, after - 1)
                delays = pd.to_timedelta(np.arange(last - first, -1, -1), unit="s")
                time.iloc[first : last + 1] = time.iloc[last] - delays
            return readings.assign(time=time)
    raise ValueError(f"habit must be one of {', '.join(HABITS)}")
