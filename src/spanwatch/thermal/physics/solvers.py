"""Compiled solvers of one subconductor's heat balance. `physics` is their checked, public face.

All arrays are contiguous float64 of one length. Temperatures are in °C, currents in A and the wind
in m/s. `facing` is the standard's wind direction factor, and `gain` is the heat from outside (the
sun), W/m. A row with a NaN input gives NaN.
"""

import math
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numba import njit, types

from spanwatch.thermal.physics import cigre601, ieee738, simd
from spanwatch.thermal.physics.simd import OPTIONS, larger

# Writable arrays convert to this type, so one compiled version serves pandas' read-only ones too.
_IN = types.Array(types.float64, 1, "C", readonly=True)
_OUT = types.float64[::1]
_BLOCK = 256  # Rows that iterate together, so that they stay in the processor's cache.
_TOLERANCE_C = 1e-3  # A temperature has settled once a step moves it by less.
_STRIDE_C = 2.0  # The furthest that a transient moves on one linearisation.
_STEPS = 12  # Each solves the linearised balance exactly, so a few are enough for any duration.
_HOTTEST_C = 3000.0  # Far past melting. Beyond it, a row is said to have no solution.
# These steer the iterations, and do not move the temperature at which they settle.
_FIRST_RISE_C = 20  # The first guess, over the air.
_MAX_STEP_C = 100.0  # The slope is small in cold, still air, and a full step would overshoot.
_LEAST_SLOPE = 0.2  # As a share of the cooling's: rising resistance must not turn a step around.


class Subconductor(NamedTuple):
    """What the solvers know of a subconductor.

    Its resistance, Ω/m, is `resistance_0c_ohm_m + resistance_per_c × T` at T °C. Only CIGRE's
    equations use `roughness` and `slope_deg`.
    """

    diameter_m: float
    resistance_0c_ohm_m: float
    resistance_per_c: float
    emissivity: float
    heat_capacity_j_mk: float
    altitude_m: float
    roughness: float
    slope_deg: float


_WIRE = types.NamedUniTuple(types.float64, len(Subconductor._fields), Subconductor)


@simd.inlined
def _cooling(
    cigre: bool, wire: Subconductor, temp: float, air: float, wind: float, facing: float
) -> tuple[float, float]:
    """Heat lost, W/m, and its slope with temperature (but for that of the air's properties)."""
    size, height = wire.diameter_m, wire.altitude_m
    film, rise = (temp + air) * 0.5, temp - air
    if cigre:
        forced = cigre601.forced_convection(size, wire.roughness, wind, film, height)
        natural = cigre601.natural_convection(size, wire.slope_deg, rise, film, height)
        radiated = cigre601.radiation(size, wire.emissivity, temp, air)
    else:
        forced = ieee738.forced_convection(size, wind, film, height)
        natural = ieee738.natural_convection(size, rise, film, height)
        radiated = ieee738.radiation(size, wire.emissivity, temp, air)
    forced *= facing
    kelvin = temp + 273
    # Radiation goes as T⁴, and natural convection as the rise to a power of about 1.2.
    slope = 71.2e-8 * size * wire.emissivity * kelvin * kelvin * kelvin
    slope += forced if forced > natural else 1.2 * natural
    # Adding 0 × the wind keeps a NaN in it, which `larger` would drop.
    return larger(forced, natural) * rise + radiated + 0.0 * (wind + facing), slope


@cache
def compiled(standard: str) -> SimpleNamespace:
    """The solvers for one standard. Each is compiled when first called, and kept on disk."""
    # numba's disk cache sees this file and closure values, but not the files of the equations.
    sources = b"".join(Path(str(m.__file__)).read_bytes() for m in (simd, ieee738, cigre601))
    build = (standard == "cigre601", zlib.crc32(sources))

    def facing(attack_deg: np.ndarray, out: np.ndarray) -> None:
        """Fill `out` with the direction factor of each angle, in degrees, folded to 0 to 90°."""
        cigre, _checksum = build
        for i in range(len(out)):
            half_turn = attack_deg[i] - 180 * np.floor(attack_deg[i] * (1 / 180))
            angle = (90 - abs(half_turn - 90)) * (math.pi / 180)
            if cigre:
                out[i] = cigre601.direction_factor(angle) + 0.0 * angle
            else:
                out[i] = ieee738.direction_factor(angle)

    def cooling(
        wire: Subconductor,
        temp: np.ndarray,
        air: np.ndarray,
        wind: np.ndarray,
        facing: np.ndarray,
        loss: np.ndarray,
        slope: np.ndarray,
    ) -> None:
        """Fill `loss` with convection and radiation, W/m, and `slope` with their rate, W/(m·K)."""
        cigre, _checksum = build
        for i in range(len(loss)):
            loss[i], slope[i] = _cooling(cigre, wire, temp[i], air[i], wind[i], facing[i])

    def ampacity(
        wire: Subconductor,
        limit: np.ndarray,
        air: np.ndarray,
        wind: np.ndarray,
        facing: np.ndarray,
        gain: np.ndarray,
        out: np.ndarray,
    ) -> None:
        """Fill `out` with the current, A, at which I² R = loss − gain at `limit`, °C."""
        cigre, _checksum = build
        for i in range(len(out)):
            loss, _ = _cooling(cigre, wire, limit[i], air[i], wind[i], facing[i])
            square = (loss - gain[i]) / (
                wire.resistance_0c_ohm_m + wire.resistance_per_c * limit[i]
            )
            out[i] = math.sqrt(0.0 if square < 0 else square)

    def steady(
        wire: Subconductor,
        current: np.ndarray,
        air: np.ndarray,
        wind: np.ndarray,
        facing: np.ndarray,
        gain: np.ndarray,
        out: np.ndarray,
    ) -> None:
        """Fill `out` with the temperature, °C, at which I² R + gain = loss, by Newton's method.

        A row that does not settle is infinite, never a search range's end.
        """
        cigre, _checksum = build
        moved = np.empty(_BLOCK)
        for first in range(0, len(out), _BLOCK):
            rows = slice(first, first + _BLOCK)
            temp, amps, ambient = out[rows], current[rows], air[rows]
            speed, factor, sun = wind[rows], facing[rows], gain[rows]
            for i in range(len(temp)):
                temp[i] = ambient[i] + _FIRST_RISE_C
            for _ in range(100):
                unsettled = 0
                for i in range(len(temp)):
                    t, square = temp[i], amps[i] * amps[i]
                    loss, slope = _cooling(cigre, wire, t, ambient[i], speed[i], factor[i])
                    net = square * (wire.resistance_0c_ohm_m + wire.resistance_per_c * t)
                    net += sun[i] - loss
                    step = net / larger(
                        slope - square * wire.resistance_per_c, _LEAST_SLOPE * slope
                    )
                    step = _MAX_STEP_C if step > _MAX_STEP_C else step
                    temp[i], moved[i] = t + step, step
                    unsettled += abs(step) > _TOLERANCE_C
                if unsettled == 0:
                    break
            for i in range(len(temp)):
                if abs(moved[i]) > _TOLERANCE_C or temp[i] > _HOTTEST_C:
                    temp[i] = np.inf

    def transient(
        wire: Subconductor,
        seconds: np.ndarray,
        current: np.ndarray,
        air: np.ndarray,
        wind: np.ndarray,
        facing: np.ndarray,
        gain: np.ndarray,
        wet: np.ndarray,
        start_c: float,
        break_s: float,
        out: np.ndarray,
    ) -> None:
        """Fill `out` with the temperature, °C, by mC dT/dt = I² R + gain − loss.

        Each row's inputs hold until the next usable row; `wet` is a further conductance to air,
        W/(m·K). Each step solves the linearised balance exactly, so it is stable at any length.
        After a gap over `break_s`, and at first unless `start_c` is a number, it starts from the
        steady state.
        """
        cigre, _checksum = build
        held, t = -1, start_c
        for i in range(len(out)):
            if math.isnan(current[i] + air[i] + wind[i] + facing[i] + gain[i] + wet[i]):
                out[i] = np.nan
                continue
            if held < 0 and not math.isnan(start_c):
                left = 0.0
            elif held < 0 or seconds[i] - seconds[held] > break_s or t > _HOTTEST_C:
                held, t, left = i, air[i] + _FIRST_RISE_C, np.inf
            else:
                left = seconds[i] - seconds[held]
            square = current[held] * current[held]
            while left > 0 and t <= _HOTTEST_C:
                loss, slope = _cooling(cigre, wire, t, air[held], wind[held], facing[held])
                net = square * (wire.resistance_0c_ohm_m + wire.resistance_per_c * t)
                net += gain[held] - loss - wet[held] * (t - air[held])
                slope = larger(
                    slope + wet[held] - square * wire.resistance_per_c, _LEAST_SLOPE * slope
                )
                rate, distance = slope / wire.heat_capacity_j_mk, net / slope
                step = distance * (1 - simd.exp(-rate * left))
                if abs(step) > _STRIDE_C:
                    step = math.copysign(_STRIDE_C, step)
                    left += simd.log(1 - step / distance) / rate
                elif rate * left > 4 and abs(step) > _TOLERANCE_C:
                    step = distance * (1 - math.exp(-2.0))
                    left -= 2 / rate
                else:
                    left = 0.0
                t += step
            held, out[i] = i, t if t <= _HOTTEST_C else np.inf

    def warm(
        wire: Subconductor,
        seconds: np.ndarray,
        square: np.ndarray,
        air: np.ndarray,
        wind: np.ndarray,
        facing: np.ndarray,
        gain: np.ndarray,
        temp: np.ndarray,
    ) -> None:
        """Move each row's `temp` on by `seconds`, in steady weather. `square` is I², in A²."""
        cigre, _checksum = build
        for _ in range(_STEPS):
            for i in range(len(temp)):
                loss, slope = _cooling(cigre, wire, temp[i], air[i], wind[i], facing[i])
                net = square[i] * (wire.resistance_0c_ohm_m + wire.resistance_per_c * temp[i])
                net += gain[i] - loss
                damping = slope - square[i] * wire.resistance_per_c
                step = seconds[i] / _STEPS / wire.heat_capacity_j_mk
                if abs(damping * step) > 1e-5:
                    temp[i] += net / damping * (1 - simd.exp(-damping * step))
                else:  # The same, by its series, which keeps its digits.
                    temp[i] += net * step * (1 - damping * step / 2)

    real = types.float64
    signatures: dict[Any, tuple[Any, ...]] = {
        facing: (_IN, _OUT),
        cooling: (_WIRE, *[_IN] * 4, _OUT, _OUT),
        ampacity: (_WIRE, *[_IN] * 5, _OUT),
        steady: (_WIRE, *[_IN] * 5, _OUT),
        transient: (_WIRE, *[_IN] * 7, real, real, _OUT),
        warm: (_WIRE, *[_IN] * 6, _OUT),
    }
    return SimpleNamespace(**{f.__name__: _lazy(f, kinds) for f, kinds in signatures.items()})


def _lazy(function: Callable[..., None], signature: tuple[Any, ...]) -> Callable[..., None]:
    build = cache(lambda: njit(signature, cache=True, **OPTIONS)(function))
    return lambda *arguments: build()(*arguments)
