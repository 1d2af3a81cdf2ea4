"""The twin's physics: from a station's readings and a set of parameters to a temperature.

Nothing here reads a measured conductor temperature, or an input later than its own row.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numba import njit

from spanwatch.clocks.zones import DAY_S
from spanwatch.settings.thermal import StationSettings
from spanwatch.thermal import sun
from spanwatch.thermal.physics import direction_factor, simd
from spanwatch.thermal.physics.solvers import Subconductor, compiled
from spanwatch.thermal.readings.faults import Rows
from spanwatch.thermal.readings.ieee738_baseline import break_seconds, line_of, shear, step_seconds
from spanwatch.thermal.twin.parameters import SECTORS, SUN_HOURS, SUN_NAMES

Values = dict[str, float]

NO_BEARING = 360  # Follows the whole degrees in each table by bearing.
PIVOT_WIND_MS = 2.5  # A usual wind. Exponents act about it, so they and the factor fit apart.
GUST_S = 180.0  # A span averages the gusts that one anemometer sees over a few minutes.

_DAY_HOURS, _BEARINGS = np.arange(1440) / 60, np.arange(360.0)
_FROM_NORTH = (_BEARINGS + 180) % 360 - 180
# Each sector's weight at each bearing. They overlap, so that shelter changes smoothly.
SECTOR_WEIGHTS = np.array(
    [np.roll(np.exp(-0.5 * (_FROM_NORTH / 15) ** 2), round(22.5 * k)) for k in range(len(SECTORS))]
)
SECTOR_WEIGHTS /= SECTOR_WEIGHTS.sum(axis=0)


@njit(cache=True, **simd.OPTIONS)
def _smooth(time: np.ndarray, values: np.ndarray, tau_s: float) -> np.ndarray:
    out = np.full(len(values), np.nan)
    level, last, gap, keep = 0.0, -np.inf, -1.0, 0.0
    for i in range(len(values)):
        if values[i] == values[i]:
            if time[i] - last != gap:
                gap = time[i] - last
                keep = np.exp(-gap / tau_s)
            level, last = keep * level + (1 - keep) * values[i], time[i]
            out[i] = level
    return out


def smooth(time: np.ndarray, values: np.ndarray, tau_s: float) -> np.ndarray:
    """An exponential mean of past and present values, at any spacing. NaN rows are passed over."""
    time, values = (np.require(each, float, ["C", "W"]) for each in (time, values))
    return _smooth(time, values, float(tau_s))


@dataclass(frozen=True, eq=False)
class Inputs:
    """A station's inputs as arrays. Current is per subconductor, and wind at its height.

    time: seconds since 1970. After a gap over `break_s`, the transient starts afresh.
    current, air, rain: A, °C and mm/h.
    log_wind, bearing: ln(speed / PIVOT_WIND_MS), and the whole degree that it comes from.
    sun, round_sun: irradiance, W/m², as logged and as it falls on a round conductor.
    dryness_c: the air's temperature less that of a wet bulb.
    """

    site: StationSettings
    break_s: float
    time: np.ndarray
    current: np.ndarray
    air: np.ndarray
    log_wind: np.ndarray
    bearing: np.ndarray
    sun: np.ndarray
    round_sun: np.ndarray
    day_minute: np.ndarray
    rain: np.ndarray
    dryness_c: np.ndarray

    @classmethod
    def of(cls, frame: Rows, site: StationSettings) -> Self:
        """From readings joined with their baseline, whose faults have already been dealt with."""
        time, air = frame.time, frame["air_temp_c"]
        bearing = np.round(frame["wind_dir_deg"]) % 360
        wind = np.maximum(frame["wind_speed_ms"] * shear(site), 0.01)
        where = sun.Sun(frame["sun_altitude_deg"], frame["sun_azimuth_deg"])
        measured = np.isfinite(frame["irradiance_wm2"])
        # The baseline's full sun by day and night is a bound, not a guess to fit to.
        level = np.where(measured | np.isfinite(where.altitude_deg), frame["sun_wm2"], 0)
        humidity = np.clip(np.nan_to_num(frame["humidity_pct"], nan=90), 0, 100)
        return cls(
            site=site,
            break_s=break_seconds(step_seconds(time)),
            time=time,
            current=frame["current_a"] / site.bundle,
            air=air,
            log_wind=np.log(wind / PIVOT_WIND_MS),
            bearing=np.nan_to_num(bearing, nan=NO_BEARING).astype(np.intp),
            sun=level,
            round_sun=np.where(measured, sun.on_conductor(level, where, site.azimuth_deg), level),
            day_minute=(time % DAY_S // 60).astype(np.intp),
            rain=np.maximum(np.nan_to_num(frame["precipitation_mmh"]), 0),
            # The wet-bulb depression, to a few tenths of a degree in rainy weather.
            dryness_c=(100 - humidity) * np.maximum(0.055 + 0.0028 * air, 0.01),
        )

    def take(self, rows: np.ndarray) -> Self:
        arrays = {k: v[rows] for k, v in vars(self).items() if isinstance(v, np.ndarray)}
        return replace(self, **arrays)

    @property
    def complete(self) -> np.ndarray:
        return np.isfinite(self.current + self.air + self.log_wind + self.sun)


class Drive(NamedTuple):
    """The inputs as the conductor feels them, in the order and units of `solvers.transient`."""

    current: np.ndarray
    air: np.ndarray
    wind: np.ndarray
    facing: np.ndarray
    gain: np.ndarray
    wet: np.ndarray


def wire(site: StationSettings, values: Values) -> Subconductor:
    """A subconductor with the fitted emissivity, resistance and heat capacity."""
    sheet = line_of(site).wire
    return sheet._replace(
        emissivity=values["emissivity"],
        resistance_0c_ohm_m=sheet.resistance_0c_ohm_m * values["resistance"],
        resistance_per_c=sheet.resistance_per_c * values["resistance"],
        heat_capacity_j_mk=sheet.heat_capacity_j_mk * values["heat_capacity"],
    )


def wind_terms(inputs: Inputs, values: Values, axis_deg: float) -> dict[str, np.ndarray]:
    """The wind at the conductor, m/s, and the standard's factor for its direction."""
    shelter = np.log([values[f"wind_from_{sector}"] for sector in SECTORS]) @ SECTOR_WEIGHTS
    shelter = np.append(shelter, shelter.mean()) + np.log(values["wind_factor"] * PIVOT_WIND_MS)
    factor = direction_factor(_BEARINGS - axis_deg - values["axis_shift"], inputs.site.standard)
    meander = np.exp(-0.5 * (_FROM_NORTH / values["wind_meander"]) ** 2)
    factor = np.fft.irfft(np.fft.rfft(factor) * np.fft.rfft(meander / meander.sum()))

    log_wind = shelter[inputs.bearing] + values["wind_exponent"] * inputs.log_wind
    log_wind += values["strong_wind_exponent"] * np.maximum(inputs.log_wind, 0)
    log_wind += np.log(values["daytime_wind"]) / 1000 * inputs.sun
    wind, facing = np.exp(log_wind), np.append(factor, factor.mean())[inputs.bearing]
    if share := values["gust_smoothing"]:
        wind += share * (smooth(inputs.time, wind, GUST_S) - wind)
        facing += share * (smooth(inputs.time, facing, GUST_S) - facing)
    return {"wind": np.sqrt(wind * wind + values["calm_wind"] ** 2), "facing": facing}


def heat_terms(inputs: Inputs, values: Values) -> dict[str, np.ndarray]:
    """Heat from sun and sky, W/m, and the conductance that rain adds, W/(m·K)."""
    diameter = line_of(inputs.site).wire.diameter_m
    irradiance = inputs.sun + values["low_sun"] * (inputs.round_sun - inputs.sun)
    # This learns shade, and the sun's geometry where its position is not known.
    factors = [values[name] for name in (*SUN_NAMES, SUN_NAMES[0])]
    irradiance *= np.interp(_DAY_HOURS, (*SUN_HOURS, 24), factors)[inputs.day_minute]
    gain = diameter * (values["absorptivity"] * irradiance - np.pi * values["sky_cooling"])
    if not inputs.rain.any():
        return {"gain": gain, "wet": np.zeros(len(gain))}
    rain = smooth(inputs.time, inputs.rain, 60 * values["drying_time"]) / values["wetting_rain"]
    wet = np.pi * diameter * values["rain_cooling"] * (1 - np.exp(-np.minimum(rain, 50)))
    # A wet conductor cools towards the wet bulb, not the air.
    return {"gain": gain - wet * inputs.dryness_c, "wet": wet}


def drive(inputs: Inputs, values: Values, axis_deg: float) -> Drive:
    """What the conductor feels, under the parameters' `values`, on a line of bearing `axis_deg`."""
    terms = wind_terms(inputs, values, axis_deg) | heat_terms(inputs, values)
    return Drive(current=inputs.current, air=inputs.air, **terms)


def leading(inputs: Inputs, felt: Drive, lead: float) -> Drive:
    """Blend each row with the next. The result acts only on that next row's temperature."""
    if lead == 0 or len(inputs.time) < 2:
        return felt
    complete = inputs.complete
    joined = complete[1:] & complete[:-1] & (np.diff(inputs.time) <= inputs.break_s)
    # A first row is solved from its own inputs, so it must not see the second's.
    rows = np.append(False, joined[1:] & joined[:-1])
    ahead = np.array(felt)
    ahead[:, :-1] += np.where(rows, lead * np.diff(ahead), 0)
    return Drive(*ahead)


def conductor_temperature(inputs: Inputs, metal: Subconductor, felt: Drive) -> np.ndarray:
    """The transient heat balance's temperature at each row, °C; NaN where it has none."""
    out = np.empty(len(inputs.time))
    compiled(inputs.site.standard).transient(metal, inputs.time, *felt, np.nan, inputs.break_s, out)
    out[np.isinf(out)] = np.nan
    return out


def sensor_reading(inputs: Inputs, values: Values, temp_c: np.ndarray) -> np.ndarray:
    """What a sensor with a first-order lag and an offset reads of `temp_c`, °C."""
    return smooth(inputs.time, temp_c, 60 * values["sensor_lag"]) + values["sensor_offset"]


def simulate(inputs: Inputs, values: Values, axis_deg: float) -> np.ndarray:
    """What the temperature sensor would read at each row, °C."""
    felt = leading(inputs, drive(inputs, values, axis_deg), values["row_lead"])
    temp = conductor_temperature(inputs, wire(inputs.site, values), felt)
    return sensor_reading(inputs, values, temp)


def losses(
    site: StationSettings,
    metal: Subconductor,
    temp_c: np.ndarray,
    air_c: np.ndarray,
    wind_ms: np.ndarray,
    facing: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Heat lost by convection and radiation, W/m, and its slope with temperature, W/(m·K)."""
    loss, slope = np.empty((2, len(air_c)))
    compiled(site.standard).cooling(metal, temp_c, air_c, wind_ms, facing, loss, slope)
    return loss, slope
