"""An event's 11 characteristic parameters (the icing paper, section 2.3) and its nodes.

Time and thickness are scaled to 0..1.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from spanwatch.icing.paper import LAYERS

SECOND_PEAK_RISE = 0.1  # equation 3
SATURATION = 0.85  # equation 6: within 0.15 of the peak
GRID = np.linspace(0, 1, 101)  # equation 5
# An event has a saturated segment when its S is nearer to the published type I's than the rest's.
SATURATED_S = float(np.mean([centroid[1] for centroid in LAYERS[1].centroids.values()]))


@dataclass(frozen=True)
class Shape:
    """A scaled curve, with its landmarks as indices into it."""

    t: np.ndarray
    d: np.ndarray
    parameters: dict[str, float]
    plateau: tuple[int, int]
    nodes: tuple[int, ...]
    saturated: bool

    def curve(self) -> dict[str, Any]:
        """The columns of `icing_event_curves`."""
        row: dict[str, Any] = {"d": np.interp(GRID, self.t, self.d)}
        (start, end), nodes = self.plateau, list(self.nodes)
        for name, at in (("node", nodes), ("plateau_start", start), ("plateau_end", end)):
            row |= {f"{name}_t": self.t[at], f"{name}_d": self.d[at]}
        return row


def measure(time: np.ndarray, thickness: np.ndarray, resolution: float = 0.0) -> Shape:
    """Measure a smoothed event of two or more readings, in any units and any order.

    The parameters are the peak time t_max (equation 1), the area A (2), the second peak P and the
    valley Q (3 and 4), the fastest growth U and melting V (5), and the saturation period S (6). V_d
    is given as a positive size, as in the published centroids. A second peak must also stand more
    than the sensor's `resolution` above its valley, since rounding alone can make one step.
    """
    order = np.argsort(time, kind="stable")
    time, thickness = time[order], thickness[order]
    t = (time - time[0]) / (time[-1] - time[0])
    # Rounding makes equal heights equal at every scale, so that ties fall the same way.
    d = np.round(thickness / thickness.max(), 9)
    peak = int(d.argmax())
    second, valley = _second_peak(d, peak, 1.01 * resolution / thickness.max())
    area, means = _bin_means(t, d)
    changes = np.round(np.diff(means), 9)
    up, down = int(changes.argmax()), int(changes.argmin())
    first, last, width = _saturation(t, d, peak)
    two_peaks = second != peak
    parameters = {
        "t_max": t[peak],
        "a": area,
        "p_t": t[second] * two_peaks,
        "p_d": d[second] * two_peaks,
        "q_t": t[valley] * two_peaks,
        "q_d": d[valley] * two_peaks,
        "u_t": GRID[up + 1],
        "u_d": changes[up],
        "v_t": GRID[down + 1],
        "v_d": -changes[down],
        "s": width,
    }
    plateau = _corners(t, d, first, last)
    saturated = not two_peaks and width >= SATURATED_S
    inner = (peak, valley, second) if two_peaks else plateau if saturated else (peak,)
    nodes = tuple(sorted({0, *inner, len(d) - 1}))
    return Shape(t, d, parameters, plateau, nodes, saturated)


def _second_peak(d: np.ndarray, peak: int, step: float) -> tuple[int, int]:
    """P, which stands highest above the valley Q between it and the main peak; else the peak."""
    best, found = max(SECOND_PEAK_RISE, step), (peak, peak)
    for direction in (-1, 1):
        side = d[peak::direction]
        rise = side - np.minimum.accumulate(side)
        top = int(rise.argmax())
        if rise[top] > best:
            low, high = sorted((peak, peak + direction * top))
            best, found = rise[top], (peak + direction * top, low + int(d[low:high].argmin()))
    return found


def _bin_means(t: np.ndarray, d: np.ndarray) -> tuple[float, np.ndarray]:
    """The area, and the exact mean of the interpolated curve over each hundredth."""
    area = np.concatenate(([0], np.cumsum(np.diff(t) * (d[1:] + d[:-1]) / 2)))
    left = np.searchsorted(t, GRID, side="right") - 1
    so_far = area[left] + (GRID - t[left]) * (d[left] + np.interp(GRID, t, d)) / 2
    return float(area[-1]), np.diff(so_far) * 100


def _saturation(t: np.ndarray, d: np.ndarray, peak: int) -> tuple[int, int, float]:
    """The first and last reading of the stretch above SATURATION, and its width."""
    edges = []
    for direction in (-1, 1):
        below = d[peak::direction] <= SATURATION
        outside = peak + direction * int(below.argmax())
        if below.any():
            pair = [outside, outside - direction]
            edges.append((pair[1], float(np.interp(SATURATION, d[pair], t[pair]))))
        else:
            edges.append((0, 0.0) if direction < 0 else (len(d) - 1, 1.0))
    (first, start), (last, end) = edges
    return first, last, end - start


def _corners(t: np.ndarray, d: np.ndarray, first: int, last: int) -> tuple[int, int]:
    """The readings of the saturated stretch that stand farthest above the chords to its middle."""
    middle = min(int(np.searchsorted(t, (t[first] + t[last]) / 2)), last)
    corners = []
    for low, high, foot in ((first, middle, 0), (middle, last, len(d) - 1)):
        slope = (d[middle] - d[foot]) / (t[middle] - t[foot]) if foot != middle else 0
        still_iced = d[foot] > SATURATION
        height = d[low : high + 1] - slope * t[low : high + 1]
        corners.append(foot if still_iced else low + int(np.round(height, 9).argmax()))
    return corners[0], corners[1]
