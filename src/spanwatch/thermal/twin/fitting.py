"""Fitting the twin's parameters to measured temperatures: Gauss-Newton, with priors.

Derivatives come from the heat balance linearised along the simulated temperature, so that each
parameter costs a few array operations and not a whole transient.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit

from spanwatch.clocks.zones import DAY_S, HOUR_S
from spanwatch.thermal.physics.solvers import Subconductor
from spanwatch.thermal.readings.ieee738_baseline import step_seconds
from spanwatch.thermal.twin import physics
from spanwatch.thermal.twin.parameters import PARAMETERS, bounds, physical
from spanwatch.thermal.twin.physics import Drive, Inputs

# Errors persist, so a record holds about one independent measurement in this time.
INDEPENDENT_S = 2 * HOUR_S
NOISE_FLOOR_C = 3.0  # Added to the rise, since a line at air temperature has errors too.
WARM_UP_S = 2 * HOUR_S  # Several time constants of a conductor, so that its start is forgotten.
WINDOW_S = 17 * HOUR_S  # Not a divisor of a day, so a sample of windows covers all its hours.
SCORED_EVERY_S = 240.0  # Rows closer than this are near copies.
NUDGE = 1e-3  # The step of a finite difference, in prior spreads.
OUTLIER_SIGMAS = 2.5  # An error beyond this counts by its size, not its square (Huber).
SD_PER_MEDIAN = 1.48  # Of a normal distribution's absolute values.
MIN_ROWS = 50  # Fewer measurements are not fitted to.
CONVERGED = 0.5  # A smaller gain in chi-square is well within the parameters' own uncertainty.
FULL, QUICK = (150_000, 10), (30_000, 6)  # The most rows and the most steps of a fit.


@dataclass(frozen=True, eq=False)
class Fit:
    """Fitted scores. Each row of `deviations` is one sigma in an independent direction."""

    scores: np.ndarray
    deviations: np.ndarray
    axis_deg: float

    def simulate(self, inputs: Inputs) -> np.ndarray:
        """What the sensor would read at each row by the fitted physics alone, °C."""
        return physics.simulate(inputs, physical(self.scores, inputs.site), self.axis_deg)


def measured_days(time: np.ndarray, measured: np.ndarray) -> float:
    """The days that the measurements cover, gaps left out. `time` is in seconds."""
    time = time[np.isfinite(measured)]
    return float(np.minimum(np.diff(time), 2 * step_seconds(time)).sum() / DAY_S)


def error_scale(rise_c: np.ndarray) -> np.ndarray:
    """How errors grow with the rise over the air: wind that no anemometer sees acts on the rise."""
    return NOISE_FLOOR_C + np.abs(rise_c)


def fit_physics(
    inputs: Inputs, measured: np.ndarray, quick: bool = False, prior: np.ndarray | None = None
) -> Fit:
    """The most probable parameters, given the temperatures `measured`, °C, where they are numbers.

    It minimises the weighted squared errors plus the squared scores. Their uncertainty comes from
    the curvature there (Laplace's approximation).

    prior: scores that move the priors' centres.
    """
    most_rows, most_steps = QUICK if quick else FULL
    inputs, measured = _sample(inputs, measured, most_rows)
    site, rows = inputs.site, np.flatnonzero(np.isfinite(measured))
    step = step_seconds(inputs.time[rows])
    independent = max(len(rows) * min(step / INDEPENDENT_S, 1), 1)
    rows = rows[:: max(int(SCORED_EVERY_S / step), 1)]
    target, air = measured[rows], inputs.air[rows]

    low, high = bounds(site)
    centre = np.clip(np.zeros(len(PARAMETERS)) if prior is None else prior, low, high)
    axis = site.azimuth_deg
    if axis is None:
        axis = _find_axis(inputs, physical(centre, site), rows, target)

    def simulate(scores: np.ndarray) -> np.ndarray:
        return physics.simulate(inputs, physical(scores, site), axis)[rows]

    scores, estimate = centre, simulate(centre)
    for _ in range(most_steps):
        weight = _weights(target - estimate, estimate - air) * np.sqrt(independent / len(rows))
        error = np.nan_to_num(target - estimate) * weight
        system = np.vstack([_derivatives(inputs, scores, axis, rows) * weight, error])
        products = system @ system.T
        curvature = products[:-1, :-1] + np.eye(len(scores))
        downhill = products[:-1, -1] - (scores - centre)
        free = ~(((scores <= low) & (downhill < 0)) | ((scores >= high) & (downhill > 0)))
        move = np.zeros(len(scores))
        move[free] = np.linalg.solve(curvature[np.ix_(free, free)], downhill[free])
        move /= max(np.abs(move).max() / 2, 1)

        before, gained = products[-1, -1] + np.sum((scores - centre) ** 2), 0.0
        for length in (1, 0.4, 0.1):
            trial = np.clip(scores + length * move, low, high)
            attempt = simulate(trial)
            after = np.nansum(((target - attempt) * weight) ** 2) + np.sum((trial - centre) ** 2)
            if after < before:
                scores, estimate, gained = trial, attempt, before - after
                break
        if gained < CONVERGED:
            break
    return Fit(scores, np.linalg.inv(np.linalg.cholesky(curvature)), float(axis))


def _sample(inputs: Inputs, measured: np.ndarray, most: int) -> tuple[Inputs, np.ndarray]:
    """At most about `most` measurements, in evenly spread windows, each with its warm-up."""
    rows = np.flatnonzero(np.isfinite(measured) & inputs.complete)
    windows = np.unique(inputs.time[rows] // WINDOW_S, return_inverse=True)[1]
    rows = rows[windows % -(-len(rows) // most) == 0]
    kept = np.full(len(measured), np.nan)
    kept[rows] = measured[rows]
    times = np.append(inputs.time[rows], np.inf)
    following = times[times.searchsorted(inputs.time)]
    needed = (following - inputs.time <= WARM_UP_S) & inputs.complete
    return inputs.take(needed), kept[needed]


def _weights(error: np.ndarray, rise: np.ndarray) -> np.ndarray:
    """One over each row's noise, and less for outliers (Huber)."""
    scale = error_scale(rise)
    relative = np.abs(error) / scale
    noise = max(SD_PER_MEDIAN * float(np.nanmedian(relative)), 0.01)
    outlying = np.maximum(relative / (OUTLIER_SIGMAS * noise), 1)
    return np.nan_to_num(1 / (noise * scale * np.sqrt(outlying)))


def _find_axis(
    inputs: Inputs, values: physics.Values, rows: np.ndarray, target: np.ndarray
) -> float:
    """The bearing of a line whose azimuth is not set: that which best explains its rise."""
    if np.all(inputs.bearing == physics.NO_BEARING):
        return 0.0
    candidates, misfits = np.arange(0.0, 180, 20), []
    for axis in candidates:
        rise = np.nan_to_num(physics.simulate(inputs, values, axis)[rows] - inputs.air[rows])
        design = np.column_stack([rise, np.ones(len(rows))])
        line = np.linalg.lstsq(design, target - inputs.air[rows])[0]
        misfits.append(np.sum((target - inputs.air[rows] - design @ line) ** 2))
    return float(candidates[np.argmin(misfits)])


def _derivatives(inputs: Inputs, scores: np.ndarray, axis: float, rows: np.ndarray) -> np.ndarray:
    """The sensor's reading at `rows`, differentiated by each score."""
    site = inputs.site
    values = physical(scores, site)
    metal, felt = physics.wire(site, values), physics.drive(inputs, values, axis)
    led = physics.leading(inputs, felt, values["row_lead"])
    temp = physics.conductor_temperature(inputs, metal, led)
    reading = physics.sensor_reading(inputs, values, temp)
    gap = np.diff(inputs.time, append=inputs.time[-1])

    def advance(metal: Subconductor, felt: Drive) -> tuple[np.ndarray, np.ndarray]:
        """Each row's change of temperature by the next, and how much of the past survives it."""
        loss, slope = physics.losses(site, metal, temp, felt.air, felt.wind, felt.facing)
        net = felt.current**2 * (metal.resistance_0c_ohm_m + metal.resistance_per_c * temp)
        net += felt.gain - loss - felt.wet * (temp - felt.air)
        slope += felt.wet
        survives = np.exp(-np.minimum(slope * gap / metal.heat_capacity_j_mk, 50))
        return net / slope * (1 - survives), survives

    change, survives = advance(metal, felt)
    survives = np.where(gap > inputs.break_s, 0, np.nan_to_num(survives))
    out = np.empty((len(scores), len(rows)))
    for k, parameter in enumerate(PARAMETERS):
        nudged = physical(scores + NUDGE * (np.arange(len(scores)) == k), site)
        if parameter.part == "sensor":
            out[k] = (physics.sensor_reading(inputs, nudged, temp) - reading)[rows]
        elif parameter.part == "timing":
            out[k] = (physics.simulate(inputs, nudged, axis) - reading)[rows]
        else:
            terms = physics.wind_terms(inputs, nudged, axis) if parameter.part == "wind" else {}
            terms |= physics.heat_terms(inputs, nudged) if parameter.part == "heat" else {}
            push = advance(physics.wire(site, nudged), felt._replace(**terms))[0] - change
            effect = _carry(survives, push, values["row_lead"])
            out[k] = physics.smooth(inputs.time, effect, 60 * values["sensor_lag"])[rows]
    return np.nan_to_num(out / NUDGE)


@njit(cache=True, nogil=True)
def _carry(survives: np.ndarray, push: np.ndarray, lead: float) -> np.ndarray:
    """What the pushes up to each row have left of themselves in its temperature."""
    out = np.zeros(len(push))
    for i in range(1, len(out)):
        pushed = (1 - lead) * push[i - 1] + lead * push[i]
        out[i] = survives[i - 1] * out[i - 1] + (pushed if pushed == pushed else 0.0)
    return out
