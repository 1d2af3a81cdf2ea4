"""The heat balance of a bare overhead conductor, over arrays: IEEE 738 or CIGRE TB 601.

Per metre of one subconductor at temperature T, both standards state

    mC dT/dt = I² R(T) + q_s − q_c(T) − q_r(T)

with heat capacity mC, resistance R, solar gain q_s, convection q_c and radiation q_r. They differ
in the last two, which `ieee738` and `cigre601` give.

Arguments broadcast against each other. Currents are per phase, for the whole bundle. A NaN input
gives NaN in its own row only, and an impossible input raises ValueError.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from spanwatch.conductors import Conductor
from spanwatch.thermal.physics.cigre601 import SMOOTH_ROUGHNESS
from spanwatch.thermal.physics.emergency import emergency_current
from spanwatch.thermal.physics.solvers import Subconductor, compiled

Standard = Literal["ieee738", "cigre601"]

# Wide enough for anything on Earth; they catch a wrong unit. Aluminium melts at 660 °C.
_RANGES = {
    "air_temp_c": (-90, 150),
    "wind_speed_ms": (0, 120),
    "irradiance_wm2": (-50, 3000),
    "max_temp_c": (-90, 660),
    "temp_c": (-90, 660),
    "start_c": (-90, 660),
    "minutes": (1e-3, 1e6),
}


@dataclass(frozen=True)
class Line:
    """One phase of a span. Subconductors share its current equally and do not shade each other.

    bundle: the number of subconductors.
    emissivity, absorptivity: of the surface, 0 to 1. The defaults are those of IEEE 738's worked
        example.
    altitude_m: above sea level.
    slope_deg: the span's angle to the horizontal. Only CIGRE TB 601 uses it.
    """

    conductor: Conductor
    bundle: int = 1
    emissivity: float = 0.8
    absorptivity: float = 0.8
    altitude_m: float = 0.0
    slope_deg: float = 0.0
    standard: Standard = "ieee738"

    def __post_init__(self) -> None:
        if self.standard not in ("ieee738", "cigre601"):
            raise ValueError(f"standard is {self.standard!r}; it must be 'ieee738' or 'cigre601'")
        for name, low, high in [
            ("bundle", 1, 12),
            ("emissivity", 0.01, 1),
            ("absorptivity", 0, 1),
            ("altitude_m", -500, 6000),
            ("slope_deg", 0, 80),
        ]:
            if not low <= getattr(self, name) <= high:
                raise ValueError(f"{name} is {getattr(self, name)}; it must be {low} to {high}")

    @property
    def wire(self) -> Subconductor:
        """One subconductor, with its resistance on the line through those at 25 and 75 °C."""
        conductor = self.conductor
        per_c = (conductor.resistance_75c_ohm_m - conductor.resistance_25c_ohm_m) / 50
        strand = conductor.outer_strand_mm
        return Subconductor(
            diameter_m=conductor.diameter_mm / 1000,
            resistance_0c_ohm_m=conductor.resistance_25c_ohm_m - 25 * per_c,
            resistance_per_c=per_c,
            emissivity=float(self.emissivity),
            heat_capacity_j_mk=conductor.heat_capacity_j_mk,
            altitude_m=float(self.altitude_m),
            # With no strand size, the smoother of CIGRE's two classes, which cools less.
            roughness=strand / (2 * (conductor.diameter_mm - strand))
            if strand
            else SMOOTH_ROUGHNESS,
            slope_deg=float(self.slope_deg),
        )


class Weather(NamedTuple):
    """Weather at the conductor.

    air_temp_c, wind_speed_ms: °C and m/s.
    attack_deg: the wind's angle to the line; 90 is across it.
    irradiance_wm2: on the conductor, W/m². The solar gain is absorptivity × diameter × this.
    """

    air_temp_c: ArrayLike
    wind_speed_ms: ArrayLike
    attack_deg: ArrayLike = 90.0
    irradiance_wm2: ArrayLike = 0.0


def direction_factor(attack_deg: ArrayLike, standard: Standard = "ieee738") -> np.ndarray:
    """Forced convection as a share of that in a cross wind, by `standard`.

    attack_deg: the wind's angle to the line, in degrees. Any angle is folded to 0 to 90°.
    """
    angles = np.asarray(attack_deg, dtype=float)
    out = np.empty(angles.size)
    compiled(standard).facing(angles.ravel(), out)
    return out.reshape(angles.shape)


def cooling(line: Line, weather: Weather, temp_c: ArrayLike) -> np.ndarray:
    """The net heat, W/m, that weather takes from a subconductor at `temp_c`: q_c + q_r − q_s."""
    shape, (temp, air, wind, facing, gain) = _rows(line, weather, temp_c=temp_c)
    loss, slope = np.empty((2, len(temp)))
    compiled(line.standard).cooling(line.wire, temp, air, wind, facing, loss, slope)
    return (loss - gain).reshape(shape)


def ampacity(line: Line, weather: Weather, max_temp_c: ArrayLike) -> np.ndarray:
    """The steady current, A, that holds the line at `max_temp_c`, °C.

    It is √((q_c + q_r − q_s) / R) for each subconductor, and 0 if weather alone passes the limit.
    """
    shape, rows = _rows(line, weather, max_temp_c=max_temp_c)
    out = np.empty(len(rows[0]))
    compiled(line.standard).ampacity(line.wire, *rows, out)
    out *= line.bundle
    return out.reshape(shape)


def steady_temperature(line: Line, weather: Weather, current_a: ArrayLike) -> np.ndarray:
    """The temperature, °C, at which the line settles under `current_a`, A: where dT/dt = 0."""
    shape, (current, *rest) = _rows(line, weather, current_a=current_a)
    out = np.empty(len(current))
    compiled(line.standard).steady(line.wire, current / line.bundle, *rest, out)
    return _settled(out).reshape(shape)


def transient_temperature(
    line: Line,
    weather: Weather,
    current_a: ArrayLike,
    seconds: ArrayLike,
    start_c: float | None = None,
    break_s: float = np.inf,
) -> np.ndarray:
    """The temperature, °C, at each of `seconds`, with each row's inputs held until the next row.

    current_a: the current, A.
    seconds: the rows' times, s, in increasing order and from any origin.
    start_c: the first temperature, °C; by default the first row's steady state.
    break_s: after a longer gap, s, it starts from the steady state again.
    """
    if np.asarray(seconds).dtype.kind not in "iuf":
        raise ValueError("seconds must be numbers, not dates or durations")
    shape, (time, current, *rest) = _rows(line, weather, seconds=seconds, current_a=current_a)
    if len(shape) != 1 or not np.all(np.diff(time) >= 0):
        raise ValueError("seconds must be one series in increasing order")
    start = np.nan if start_c is None else float(_checked("start_c", start_c))
    dry, out = np.zeros(len(time)), np.empty(len(time))
    compiled(line.standard).transient(
        line.wire, time, current / line.bundle, *rest, dry, start, float(break_s), out
    )
    return _settled(out)


def emergency_rating(
    line: Line, weather: Weather, max_temp_c: ArrayLike, start_c: ArrayLike, minutes: ArrayLike
) -> np.ndarray:
    """The current, A, that takes the line from `start_c` to `max_temp_c`, °C, in `minutes`.

    The weather stays as it is. A line that is already at or past its limit has no heat to spare,
    and gets its steady ampacity.
    """
    shape, (limit, start, duration, air, wind, facing, gain) = _rows(
        line, weather, max_temp_c=max_temp_c, start_c=start_c, minutes=minutes
    )
    current = emergency_current(
        line.standard, line.wire, limit, start, 60 * duration, air, wind, facing, gain
    )
    return (current * line.bundle).reshape(shape)


def mva(current_a: ArrayLike, voltage_kv: float) -> np.ndarray:
    """Three-phase apparent power, MVA: √3 V I, for a current in A and a line-to-line kV."""
    return np.sqrt(3) * voltage_kv * np.asarray(current_a, dtype=float) / 1000


def _rows(
    line: Line, weather: Weather, **others: ArrayLike
) -> tuple[tuple[int, ...], list[np.ndarray]]:
    """Check and flatten `others`, then air, wind, direction factor and solar gain."""
    sun = np.maximum(_checked("irradiance_wm2", weather.irradiance_wm2), 0)
    sun *= line.absorptivity * line.conductor.diameter_mm / 1000
    arrays = np.broadcast_arrays(
        *(_checked(name, values) for name, values in others.items()),
        _checked("air_temp_c", weather.air_temp_c),
        _checked("wind_speed_ms", weather.wind_speed_ms),
        direction_factor(weather.attack_deg, line.standard),
        sun,
    )
    return arrays[0].shape, [array.ravel() for array in arrays]


def _checked(name: str, values: ArrayLike) -> np.ndarray:
    array = np.asarray(values, dtype=float)
    if name in _RANGES and array.size:
        low, high = _RANGES[name]
        for value in np.fmin.reduce(array, axis=None), np.fmax.reduce(array, axis=None):
            if value < low or value > high:
                raise ValueError(f"{name} has {value:g}, outside {low:g} to {high:g}")
    return array


def _settled(temperatures: np.ndarray) -> np.ndarray:
    if np.isinf(temperatures).any():
        row = int(np.argmax(np.isinf(temperatures)))
        raise ValueError(f"the current in row {row} would take the conductor far past melting")
    return temperatures
