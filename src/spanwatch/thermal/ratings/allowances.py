"""How much worse than its forecast the weather is taken to be, and the air with no forecast."""

from typing import NamedTuple

import numpy as np

from spanwatch.settings.thermal import StationSettings, ThermalSettings
from spanwatch.thermal.cautious import HOTTEST_AIR_C
from spanwatch.thermal.ratings.forecast_hours import LONGEST_HOURS

# The errors allowed at a forecast's issue, which benchmarks/forecast_allowances.py sets from
# measured ones, and the hours in which each grows by 1.
WARMER_C, HOURS_PER_C = 4.6, 40
WIND_LESS_MS, HOURS_PER_MS = 1.7, 100
VEER_DEG = 45  # It grows by a degree an hour, so within two days the wind may lie along the line.
WIND_SHARE, WIND_FADES_HOURS = 0.6, 150  # A span is more sheltered than a forecast's open ground.


class Allowance(NamedTuple):
    """For each hour of a forecast."""

    warmer_c: np.ndarray
    wind_share: np.ndarray
    wind_less_ms: np.ndarray
    veer_deg: np.ndarray

    @classmethod
    def at(cls, hours: np.ndarray, margin_c: float | None = None) -> "Allowance":
        """The errors allowed so many `hours` ahead. They grow until wind adds next to nothing.

        `margin_c` is the utility's own allowance for the air, °C, which does not grow.
        """
        hours = np.minimum(hours, LONGEST_HOURS)
        warmer_c = WARMER_C + hours / HOURS_PER_C
        return cls(
            warmer_c=warmer_c if margin_c is None else np.full(hours.shape, margin_c),
            wind_share=WIND_SHARE * np.exp(-hours / WIND_FADES_HOURS),
            wind_less_ms=WIND_LESS_MS + hours / HOURS_PER_MS,
            veer_deg=VEER_DEG + hours,
        )

    def widened(self, warmer_c: np.ndarray | float, calmer_ms: float = 0) -> "Allowance":
        """With the air so many °C warmer still, and the wind so many m/s lighter."""
        return self._replace(
            warmer_c=self.warmer_c + warmer_c, wind_less_ms=self.wind_less_ms + calmer_ms
        )

    def wind(self, forecast_ms: np.ndarray) -> np.ndarray:
        """The lightest wind to reckon with for a forecast one, m/s."""
        return np.maximum(self.wind_share * forecast_ms - self.wind_less_ms, 0)


def season_air(
    thermal: ThermalSettings, site: StationSettings, time: np.ndarray, assumed: np.ndarray | bool
) -> np.ndarray:
    """The air, °C, of the seasonal rating at each time, in seconds since 1970.

    Seasons that are not set are as hot as anywhere, which would leave still air no rating at all.
    So where wind is not `assumed`, they count at `HOTTEST_AIR_C`.
    """
    air = thermal.season_air_at(time, site.latitude)
    return air if thermal.season_air_c else np.where(assumed, air, HOTTEST_AIR_C)
