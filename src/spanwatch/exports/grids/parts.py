"""Weather that a model gives in parts, which may come in different files.

The parts are joined within a file when it is read, and across files when `weather` is queried.
"""

from collections.abc import MutableMapping
from typing import Any

import numpy as np

# The amount behind each rate, and the hours that it took.
AMOUNTS = {
    "precipitation_mmh": ("precipitation_mm", "precipitation_hours"),
    "irradiance_wm2": ("irradiation_whm2", "irradiation_hours"),
}
# Of an ensemble, ice takes the warmest member that is this cold, or else the coldest.
ICING_AIR_C = -1.0
_SEA_LEVEL_HPA = 1013.25  # On a hill it overstates the humidity, and so the ice.


def join(columns: MutableMapping[str, Any], run: np.ndarray, time_s: np.ndarray) -> None:
    """Fill in wind, humidity and rates from their parts. `run` tells the forecasts' rows apart."""
    if "wind_u_ms" in columns and "wind_v_ms" in columns:
        east, north = columns["wind_u_ms"], columns["wind_v_ms"]
        speed = np.hypot(east, north)
        turn = np.nan_to_num(columns.get("wind_turn_deg", 0))
        bearing = (np.degrees(np.arctan2(east, north)) + 180 - turn) % 360
        fill(columns, "wind_speed_ms", speed)
        fill(columns, "wind_dir_deg", np.where(speed > 0, bearing, np.nan))
    if "dew_point_c" in columns and "air_temp_c" in columns:
        share = vapour_hpa(columns["dew_point_c"]) / vapour_hpa(columns["air_temp_c"])
        fill(columns, "humidity_pct", 100 * np.minimum(share, 1))
    specific = columns.pop("specific_humidity", None)
    if specific is not None and "air_temp_c" in columns:
        air_hpa = np.nan_to_num(columns.get("pressure_hpa", np.nan), nan=_SEA_LEVEL_HPA)
        actual_hpa = specific * air_hpa / (0.622 + 0.378 * specific)
        share = actual_hpa / vapour_hpa(columns["air_temp_c"])
        fill(columns, "humidity_pct", 100 * np.minimum(share, 1))
    for rate, (amount, hours) in AMOUNTS.items():
        if amount in columns:
            columns[rate] = _rates(columns[rate], columns[amount], columns[hours], run, time_s)


def fill(columns: MutableMapping[str, Any], name: str, made: np.ndarray) -> None:
    """Put values that were worked out wherever a column has none that was given."""
    given = columns.get(name, made)
    columns[name] = np.where(np.isnan(given), made, given)


def vapour_hpa(temp_c: np.ndarray | float) -> np.ndarray:
    """The pressure of saturated vapour over water by Magnus's formula, hPa."""
    return 6.112 * np.exp(17.62 * temp_c / (243.12 + temp_c))


def _rates(
    mean: np.ndarray, amount: np.ndarray, hours: np.ndarray, run: np.ndarray, time_s: np.ndarray
) -> np.ndarray:
    """The rate since the row before, where both are totals from one start; or else the `mean`."""
    start = np.round(time_s - 3600 * hours)
    order = np.lexsort((time_s, start, run))
    before, after = order[:-1], order[1:]
    follows = (run[before] == run[after]) & (start[before] == start[after])
    before, after = before[follows], after[follows]
    gained = np.maximum(amount[after] - amount[before], 0)  # Packing makes a total wobble.
    rates = mean.copy()
    rates[after] = (gained.T / (hours[after] - hours[before])).T
    return np.where(np.isnan(rates), mean, rates)
