"""Set the forecast's allowances from measured errors in the odd months, and test them on the even.

    python benchmarks/forecast_allowances.py FOLDER

FOLDER has a table for each site, with `time`, `lead_h`, the forecast `air_c` and `wind_m_s`, and
what was then observed, `air_c_obs` and `wind_m_s_obs`.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from spanwatch.settings.thermal import StationSettings
from spanwatch.thermal.physics import Weather, ampacity
from spanwatch.thermal.ratings.allowances import WARMER_C, WIND_LESS_MS, Allowance
from spanwatch.thermal.ratings.textbook import STATIC_WIND_MS
from spanwatch.thermal.readings.ieee738_baseline import line_of

SET_TO_PCT = 0.5  # Half of the 1 % that is aimed for, since other months will differ.
DRAKE, LIMIT_C = line_of(StationSettings(conductor="Drake")), 75


def read(path: Path) -> pd.DataFrame:
    rows = pd.read_csv(path).rename(columns={"date": "time", "air_c_mean": "air_c"})
    return rows.dropna(subset=["air_c", "air_c_obs"])


def allowed(rows: pd.DataFrame) -> Allowance:
    return Allowance.at(rows["lead_h"].to_numpy(float))


def air_passed_pct(rows: pd.DataFrame, more_c: float = 0) -> float:
    return 100 * np.mean(rows["air_c_obs"] > rows["air_c"] + allowed(rows).warmer_c + more_c)


def wind_missed_pct(rows: pd.DataFrame, more_ms: float = 0) -> float:
    """Of the hours that take credit. An anemometer that reads 0 is taken at its word."""
    credit = allowed(rows).widened(0, more_ms).wind(rows["wind_m_s"])
    return 100 * np.mean((rows["wind_m_s_obs"] < credit)[credit > 0])


def least(missed_pct: Callable[..., float], sites: list[pd.DataFrame], present: float) -> float:
    """The least allowance at issue, to a tenth, that no site misses more than `SET_TO_PCT`."""
    return next(
        each
        for each in np.arange(0, 10, 0.1)
        if all(missed_pct(rows, each - present) <= SET_TO_PCT for rows in sites)
    )


def mean_rating(air_c: pd.Series, wind_ms: pd.Series | float = STATIC_WIND_MS) -> float:
    """By night, for a cross wind."""
    weather = Weather(np.asarray(air_c), np.asarray(wind_ms), 90, 0)
    return float(ampacity(DRAKE, weather, LIMIT_C).mean())


def with_wind(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.dropna(subset=["wind_m_s", "wind_m_s_obs"])


def tested(rows: pd.DataFrame) -> dict[str, float]:
    warmed = rows["air_c"] + allowed(rows).warmer_c
    figures = {
        "rows": len(rows),
        "air passed %": air_passed_pct(rows),
        "air costs %": 100 * (1 - mean_rating(warmed) / mean_rating(rows["air_c"])),
    }
    if "wind_m_s" in rows:
        rows = with_wind(rows)
        credit = allowed(rows).wind(rows["wind_m_s"])
        kept = mean_rating(rows["air_c"], credit) / mean_rating(rows["air_c"], rows["wind_m_s"])
        figures["hours with credit %"] = 100 * np.mean(credit > 0)
        figures["wind missed %"] = wind_missed_pct(rows)
        figures["wind costs %"] = 100 * (1 - kept)
    return figures


def main(folder: Path) -> None:
    setting, testing = [], {}
    for path in sorted(folder.glob("*.csv*")):
        rows = read(path)
        odd = pd.to_datetime(rows["time"]).dt.month % 2 == 1
        setting.append(rows[odd])
        testing[path.name] = tested(rows[~odd])
    windy = [with_wind(rows) for rows in setting if "wind_m_s" in rows]
    print(f"WARMER_C is {WARMER_C}; odd months give {least(air_passed_pct, setting, WARMER_C):.1f}")
    fitted = least(wind_missed_pct, windy, WIND_LESS_MS)
    print(f"WIND_LESS_MS is {WIND_LESS_MS}; odd months give {fitted:.1f}")
    print(pd.DataFrame(testing).round(2).to_string())


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
