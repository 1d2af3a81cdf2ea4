"""The 80 % band: a model of the error's size, scaled to cover held-out errors, and its ceiling."""

import numpy as np

from spanwatch.forecast.cases import KNOTS, Cases, between_knots
from spanwatch.forecast.causal import ICED_MM
from spanwatch.forecast.models.accretion import Course
from spanwatch.icing.cleaning.faults import FASTEST_GROWTH_MMH

COVERAGE = 0.8
# The band's top says how much may grow, so of the outcomes outside the band, few may lie above it.
ABOVE_SHARE = 0.25
_MIN_CASES = 30  # three errors in each tail
_MOST_CASES = 5000
_LEAST_MM = 0.05  # half the step of a sensor that reports tenths


def error_signs(cases: Cases, course: Course, forecast: np.ndarray) -> np.ndarray:
    """What makes an error large, per hour ahead and case. None of it is negative."""
    columns = [
        np.ones(len(cases)),
        cases.now <= ICED_MM,
        cases.now,
        np.sqrt(cases.now),
        np.abs(cases.gained(6)),
        np.abs(cases.gained(24)),
        forecast,
        np.sqrt(forecast),
        np.abs(forecast - cases.now),
        course.accreted,
        np.sqrt(course.accreted),
        np.sqrt(course.threat),
    ]
    return np.stack(np.broadcast_arrays(*columns), axis=-1)


def fit_band(
    signs: np.ndarray, now: np.ndarray, forecast: np.ndarray, measured: np.ndarray, events: int
) -> np.ndarray:
    """Weights of the signs, for the reach below and above the forecast, per knot.

    Only rows with ice at issue, forecast or measured count. Fair weather would otherwise fill the
    80 % by itself, and leave the band too narrow whenever it matters.

    signs: from `error_signs`.
    now, forecast, measured: thicknesses, mm; the last two for each knot and case.
    events: how many icing events the cases come from.
    """
    from scipy.optimize import nnls

    # The conformal allowance for a finite sample, whose size is the events and not their hours.
    outside = 1 - COVERAGE * (1 + 1 / max(events, 10))
    weights = np.full((2, len(KNOTS), signs.shape[-1]), np.nan)
    matters = np.maximum(np.maximum(now, forecast), measured) > ICED_MM
    for knot, error in enumerate(measured - forecast):
        rows = np.flatnonzero(matters[knot])
        if len(rows) < _MIN_CASES:
            continue
        rows = rows[:: len(rows) // _MOST_CASES + 1]
        # The band is about the usual error, so a few wild ones must not shape it.
        sizes = np.minimum(np.abs(error[rows]), np.quantile(np.abs(error[rows]), 0.97))
        size = nnls(signs[knot, rows], sizes, maxiter=1000)[0]
        size[0] += _LEAST_MM
        scaled = error[rows] / (signs[knot, rows] @ size)
        low, high = np.quantile(scaled, [outside * (1 - ABOVE_SHARE), 1 - outside * ABOVE_SHARE])
        weights[:, knot] = np.outer([max(-low, 0.0), max(high, 0.0)], size)
    return weights


def half_widths(weights: np.ndarray, signs: np.ndarray, ahead: np.ndarray) -> np.ndarray:
    """The band's reach below and above the forecast, mm, per hour ahead and case."""
    sides = [np.einsum("hcf,hf->hc", signs, between_knots(side, ahead)) for side in weights]
    return np.maximum(sides, _LEAST_MM)


def ceiling_mm(
    now: np.ndarray, ahead: np.ndarray, limit_mm: np.ndarray | float, seen_mm: float
) -> np.ndarray:
    """The most ice that there can be, mm, per hour ahead and case.

    No storm keeps up the fastest rate: like record rainfall, the most that can come rises with the
    root of the time, to about 100 mm in a day. Nor can ice pass `limit_mm`, beyond which a reading
    is taken for a fault. But what the archive has seen is possible.
    """
    grown = now + FASTEST_GROWTH_MMH * np.sqrt(ahead)[:, None]
    most = np.where(now > limit_mm, grown, np.minimum(grown, limit_mm))
    return np.maximum(most, seen_mm)
