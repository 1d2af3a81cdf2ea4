"""Local polynomials: LOWESS for an event's curve, and a cubic for short gaps (section 2.2)."""

import numpy as np
from numba import njit

# The noise that may remain after smoothing, as a share of the peak.
RESIDUAL_NOISE = 0.002
WIDEST_SHARE = 0.02  # of the event: a wider window flattens V, which is taken over hundredths
COARSE_SHARE = 0.03  # of the peak: a finer step changes no parameter by much
RAMP_SHARE = 0.8  # where more of the changes follow straight on another, there are no stairs
WIDEST_STAIR_SHARE = 0.1  # of the event


def resolution(mm: np.ndarray) -> float:
    """The usual step, mm, between the values that an event's readings take."""
    steps = np.sort(np.diff(np.unique(mm.round(6))))
    return float(steps[len(steps) // 2]) if len(steps) else 0.0


def smooth(hours: np.ndarray, mm: np.ndarray, resolution_mm: float, noise_mm: float) -> np.ndarray:
    """An event's thicknesses, mm, at `hours`, smoothed by LOWESS.

    The window has as few readings as their noise allows, so that shedding stays sharp. Rounded
    readings make stairs. There it spans two stairs, and no reading moves by over half a step.
    """
    moves = np.abs(np.diff(mm)) > resolution_mm / 2
    stepped = np.count_nonzero(moves[1:] & moves[:-1]) < RAMP_SHARE * np.count_nonzero(moves)
    stair_share = min(resolution_mm / mm.max() / 2, WIDEST_STAIR_SHARE)
    if stepped and resolution_mm > COARSE_SHARE * mm.max() and stair_share * len(mm) >= 2:
        curve = lowess(hours - hours[0], mm, int(2 * stair_share * len(mm)) | 1)
        return np.clip(curve, np.maximum(mm - resolution_mm / 2, 0), mm + resolution_mm / 2)
    needed = 1.4 * (noise_mm / mm.max() / RESIDUAL_NOISE) ** 2
    points = int(min(needed + 2, max(5, WIDEST_SHARE * len(mm)), 201)) | 1
    # Tricube weights give the farthest neighbours none, so three points change nothing.
    if points < 5 or len(mm) < 20:
        return mm.copy()
    return np.maximum(lowess(hours - hours[0], mm, points), 0)


@njit(cache=True, nogil=True)
def lowess(x: np.ndarray, y: np.ndarray, points: int) -> np.ndarray:
    """y at each x, from a tricube-weighted line through the nearest `points`. x strictly rises.

    There are no robustness passes: they would take a real shedding for an outlier.
    """
    fitted = np.empty(len(x))
    left = 0
    for row in range(len(x)):
        while left + points < len(x) and x[row] > (x[left] + x[left + points]) / 2:
            left += 1
        radius = max(x[row] - x[left], x[left + points - 1] - x[row])
        total = mean_x = mean_y = mean_xx = mean_xy = 0.0
        for other in range(left, left + points):
            away = (x[other] - x[row]) / radius
            weight = (1 - abs(away) ** 3) ** 3
            total += weight
            mean_x += weight * away
            mean_y += weight * y[other]
            mean_xx += weight * away * away
            mean_xy += weight * away * y[other]
        mean_x, mean_y = mean_x / total, mean_y / total
        variance = mean_xx / total - mean_x * mean_x
        slope = (mean_xy / total - mean_x * mean_y) / variance if variance > 1e-12 else 0.0
        fitted[row] = mean_y - slope * mean_x
    return fitted


def fill(at: np.ndarray, hours: np.ndarray, mm: np.ndarray) -> np.ndarray:
    """The thickness, mm, at the hours `at`, which lie between the readings `hours` and `mm`.

    It is a monotone cubic Hermite curve, which never overshoots at a shedding.
    """
    left = np.searchsorted(hours, at) - 1
    around = np.clip(left + np.arange(-1, 3)[:, None], 0, len(mm) - 1)
    widths, rises = np.diff(hours[around], axis=0), np.diff(mm[around], axis=0)
    slopes = np.where(widths > 0, rises / np.where(widths > 0, widths, 1), rises[1] / widths[1])
    agree = slopes[:-1] * slopes[1:]
    start, end = 2 * np.maximum(agree, 0) / np.where(agree > 0, slopes[:-1] + slopes[1:], 1)
    t = (at - hours[left]) / widths[1]
    bend = widths[1] * t * (1 - t) * ((1 - t) * start - t * end)
    return mm[left] + rises[1] * t * t * (3 - 2 * t) + bend
