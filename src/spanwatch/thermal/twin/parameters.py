"""The twin's uncertain physical parameters, each with what is believed before any measurement.

The fit works on scores: a parameter's distance from its prior centre, in prior spreads.
"""

from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np

from spanwatch.language import tr
from spanwatch.settings.thermal import StationSettings

Part = Literal["wind", "heat", "metal", "timing", "sensor"]
SECTORS = tuple("N NNE NE ENE E ESE SE SSE S SSW SW WSW W WNW NW NNW".split())  # noqa: SIM905
UNKNOWN_EMISSIVITY_SPREAD = 0.5  # Puts new conductor, at 0.23, within 2.5 spreads of weathered.
SUN_HOURS = tuple(range(0, 24, 2))
SUN_NAMES = tuple(f"sun_at_{hour:02}h" for hour in SUN_HOURS)


@dataclass(frozen=True)
class Parameter:
    """With `log`, `spread` is that of the logarithm. A `centre` of NaN is the station's setting."""

    name: str
    part: Part
    centre: float
    spread: float
    unit: str
    description: str
    log: bool = False
    low: float = -np.inf
    high: float = np.inf
    shared: bool = False  # Likely to be alike at a utility's other stations.


# fmt: off
PARAMETERS = (
    Parameter("wind_factor", "wind", 0.9, 0.6, "×",
              tr("Ratio of the wind at the conductor to the textbook's, at 2.5 m/s"), log=True),
    Parameter("wind_exponent", "wind", 1.0, 0.25, "",
              tr("Exponent on the measured wind speed"), low=0.2, high=2, shared=True),
    Parameter("strong_wind_exponent", "wind", 0.0, 0.2, "",
              tr("Added to that exponent above 2.5 m/s"), low=-1, high=1, shared=True),
    Parameter("daytime_wind", "wind", 1.0, 0.15, "×",
              tr("Further factor on the wind in full sun, when the air is well mixed"), log=True),
    Parameter("calm_wind", "wind", 0.15, 0.8, "m/s",
              tr("Wind at the conductor when the anemometer reads none"), log=True, shared=True),
    Parameter("gust_smoothing", "wind", 0.15, 0.3, "share",
              tr("Weight of the last few minutes' mean wind, against the latest reading"),
              low=0, high=1, shared=True),
    Parameter("wind_meander", "wind", 15.0, 0.6, "°",
              tr("Scatter of the wind's direction along the span"), log=True, shared=True),
    Parameter("axis_shift", "wind", 0.0, 12.0, "°",
              tr("The line's bearing as the wind vane sees it, less the one assumed")),
    *(
        Parameter(f"wind_from_{sector}", "wind", 1.0, 0.4, "×",
                  tr("Further factor on wind from {sector}; below 1 is shelter", sector=sector),
                  log=True)
        for sector in SECTORS
    ),
    Parameter("absorptivity", "heat", np.nan, 0.25, "",
              tr("Share of the sun absorbed; above 1 where the ground reflects more onto the line"),
              log=True, shared=True),
    Parameter("low_sun", "heat", 0.5, 0.4, "share",
              tr("How far the sun follows a round conductor's geometry, not a level sensor's"),
              low=0, high=1.5, shared=True),
    *(
        Parameter(name, "heat", 1.0, 0.4, "×",
                  tr("Further factor on the sun around {hour:02}:00 UTC", hour=hour), log=True)
        for name, hour in zip(SUN_NAMES, SUN_HOURS, strict=True)
    ),
    Parameter("sky_cooling", "heat", 10.0, 20.0, "W/m²",
              tr("Radiation to a sky that is colder than the air, per area of surface"),
              shared=True),
    Parameter("rain_cooling", "heat", 8.0, 1.2, "W/(m²·K)",
              tr("Further cooling of a wet conductor; ratings take no credit for it"),
              log=True, shared=True),
    Parameter("wetting_rain", "heat", 0.5, 1.0, "mm/h",
              tr("Rain that wets two thirds of the conductor"), log=True, shared=True),
    Parameter("drying_time", "heat", 12.0, 0.8, "min",
              tr("How long it stays wet"), log=True, shared=True),
    Parameter("emissivity", "metal", np.nan, 0.2, "",
              tr("Emissivity"), log=True, high=1, shared=True),
    Parameter("resistance", "metal", 1.0, 0.05, "×",
              tr("Resistance as a ratio to the data sheet's"), log=True),
    Parameter("heat_capacity", "metal", 1.0, 0.25, "×",
              tr("Heat capacity as a ratio to the data sheet's"), log=True, shared=True),
    Parameter("row_lead", "timing", 0.0, 0.5, "steps",
              tr("How far a row describes the time before its stamp, as averaged logs do"),
              low=0, high=1, shared=True),
    Parameter("sensor_lag", "sensor", 1.5, 1.0, "min",
              tr("Time constant of the temperature sensor"), log=True, shared=True),
    Parameter("sensor_offset", "sensor", 0.0, 1.5, "°C",
              tr("What the temperature sensor reads above the truth")),
)
# fmt: on
NAMES = tuple(parameter.name for parameter in PARAMETERS)
_LOGARITHMIC = np.array([parameter.log for parameter in PARAMETERS])


@cache
def _prior(absorptivity: float, emissivity: float, is_guess: bool) -> np.ndarray:
    """The parameters' centres, spreads, lowest values and highest values."""
    table = np.array([(p.centre, p.spread, p.low, p.high) for p in PARAMETERS]).T
    table[0, [NAMES.index("absorptivity"), NAMES.index("emissivity")]] = absorptivity, emissivity
    if is_guess:
        table[1, NAMES.index("emissivity")] = UNKNOWN_EMISSIVITY_SPREAD
    return table


def physical(scores: np.ndarray, site: StationSettings) -> dict[str, float]:
    """Each parameter's value in its own unit."""
    centres, spreads, _, _ = _prior(site.absorptivity, site.nominal_emissivity, not site.emissivity)
    shifts = spreads * scores
    values = np.where(_LOGARITHMIC, centres * np.exp(shifts), centres + shifts)
    return dict(zip(NAMES, values.tolist(), strict=True))


def bounds(site: StationSettings) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and highest scores: what is physical, and at most five spreads."""
    centres, spreads, low, high = _prior(
        site.absorptivity, site.nominal_emissivity, not site.emissivity
    )
    room = high - centres
    room[_LOGARITHMIC] = np.log(high[_LOGARITHMIC] / centres[_LOGARITHMIC])
    return np.maximum((low - centres) / spreads, -5.0), np.minimum(room / spreads, 5.0)
