"""Score the ice model of routes against measured ice: python benchmarks/modelled_ice.py DIR

The model gets only the weather that was observed at each terminal, as a perfect forecast,
and never a thickness. Growth is scored 24 hours ahead, as in the backtest.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from forecast_accuracy import icing_tables

from spanwatch.forecast.backtest.storms import GROWTH_MM, growth_scores
from spanwatch.forecast.causal import Series, as_columns
from spanwatch.forecast.routes import LOOK_BACK_HOURS, accrete
from spanwatch.forecast.weather import TEMP, hourly_weather
from spanwatch.icing.frames import HOUR_US

AHEAD = 24


def cases(readings: pd.DataFrame) -> pd.DataFrame:
    """Every third hour that has a reading, another a day later, and weather between."""
    series = Series.of(as_columns(readings))
    ends = np.arange(series.time[0] // HOUR_US, series.time[-1] // HOUR_US) * HOUR_US
    weather = hourly_weather(series.readings, ends[0], len(ends))
    measured = pd.Series(series.mm, series.time).reindex(ends, method="ffill", tolerance=HOUR_US)
    mm = measured.to_numpy()
    at = np.arange(LOOK_BACK_HOURS, len(ends) - AHEAD, 3)
    known = np.isfinite(weather[at[:, None] + np.arange(1, AHEAD + 1), TEMP]).mean(axis=1) >= 0.9
    at = at[known & np.isfinite(mm[at] + mm[at + AHEAD])]
    frames = []
    for some in np.array_split(at, len(at) // 500 + 1):
        hours = some + np.arange(1 - LOOK_BACK_HOURS, AHEAD + 1)[:, None]
        path, high = accrete(weather[hours], LOOK_BACK_HOURS - 1)
        now = path[LOOK_BACK_HOURS - 1]
        columns = {"issued": ends[some], "grew": mm[some + AHEAD] - mm[some], "probe": mm[some]}
        modelled = {"model": now, "expected": path[-1] - now, "top": high[-1] - now}
        frames.append(pd.DataFrame(columns | modelled))
    return pd.concat(frames)


def scores(readings: pd.DataFrame) -> pd.Series:
    each = [
        cases(rows).assign(terminal=n) for n, (_, rows) in enumerate(readings.groupby("terminal"))
    ]
    rows = pd.concat(each)
    columns = (rows[name].to_numpy() for name in ("terminal", "issued", "grew", "expected"))
    storm = rows[rows["grew"] >= GROWTH_MM]
    return pd.Series(
        growth_scores(*columns, AHEAD)
        | {"growth_in_band_pct": 100 * (storm["grew"] <= storm["top"]).mean()}
        | {"most_measured_mm": rows["probe"].max(), "most_modelled_mm": rows["model"].max()}
        | {"days": len(rows) / 8}
        | {f"days_{name}_over_10_mm": (rows[name] >= 10).sum() / 8 for name in ("probe", "model")}
    )


if __name__ == "__main__":
    readings = icing_tables(Path(sys.argv[1]))["icing_readings"]
    table = {
        "with precipitation_type": scores(readings),
        "without": scores(readings.drop(columns="precipitation_type")),
    }
    print(pd.DataFrame(table).round(1).to_string())
