"""What the archive adds to physics: a weighted median regression for each horizon.

Every input is in millimetres, so the correction scales with the ice and adds none to a clear line
in fair weather.
"""

import numpy as np

from spanwatch.forecast.cases import SEGMENTS, Cases
from spanwatch.forecast.causal import ICED_MM
from spanwatch.forecast.models.accretion import Course

_RIDGE = 0.03  # the inputs are much alike, so without it their coefficients would be unstable
_SMOOTHING = 0.1  # of the mean error; a smaller one counts by its square, so no weight is infinite
_MIN_CASES = 30


def correction_inputs(
    cases: Cases, course: Course, surprise: np.ndarray, types: np.ndarray
) -> np.ndarray:
    """Inputs per hour ahead and case, with a change of its own for each segment and probable type.

    `surprise` is the recent gain that physics did not expect.
    """
    fed = cases.now + course.accreted
    # Trends say nothing about ice that a thaw will have taken.
    kept = course.mm / (fed + 0.1)
    trends = [cases.gained(hours) for hours in (1, 3, 12, 24, 48)]
    trends += [np.minimum(cases.gained(hours), 0.0) for hours in (3, 24)]
    shared = [
        np.broadcast_to(cases.now, fed.shape),
        course.accreted,
        course.mm - cases.now,
        np.minimum(course.mm, ICED_MM),
        surprise * kept,
        *(trend * kept for trend in trends),
    ]
    segment = cases.segment()[:, None] == np.arange(len(SEGMENTS))
    trend = np.clip(cases.gained(6), -cases.now, cases.now) * kept
    columns = [
        np.stack(shared, axis=-1),
        course.mm[..., None] * segment,
        trend[..., None] * segment,
        course.mm[..., None] * types,
        course.accreted[..., None] * types,
    ]
    return np.concatenate(columns, axis=-1)


def fit_correction(inputs: np.ndarray, errors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """One row of coefficients for each knot; NaN where too little was measured at that knot.

    errors: the measurement less the forecast, mm, for each knot and case.
    weights: how much each of them counts.
    """
    coefficients = np.full((len(inputs), inputs.shape[-1]), np.nan)
    for knot, (error, weight) in enumerate(zip(errors, weights, strict=True)):
        known = np.isfinite(error)
        if known.sum() >= _MIN_CASES:
            coefficients[knot] = _median_fit(inputs[knot, known], error[known], weight[known])
    return coefficients


def _median_fit(inputs: np.ndarray, target: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Least absolute error with a ridge, by reweighted least squares."""
    weights = weights / weights.sum()
    # The floor keeps an input that was always near zero from getting a huge coefficient.
    sizes = np.sqrt(weights @ inputs**2)
    sizes = np.maximum(sizes, 0.02 * sizes.max() + 1e-6)
    unit = max(float(weights @ np.abs(target)), 0.01)
    x, y = inputs / sizes, target / unit
    ridge = _RIDGE * np.eye(x.shape[1])
    solution = np.zeros(x.shape[1])
    for _ in range(6):
        weighted = x.T * (weights / np.hypot(y - x @ solution, _SMOOTHING))
        solution = np.linalg.solve(weighted @ x + ridge, weighted @ y)
    return solution / sizes * unit
