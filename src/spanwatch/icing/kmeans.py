"""k-means for a few clusters of a few parameters.

Judging stability takes hundreds of small fits, each of which costs a general library more in
overhead than this takes in all.
"""

import numpy as np
from numba import njit


def fit(points: np.ndarray, clusters: int, restarts: int, rng: np.random.Generator) -> np.ndarray:
    """The centres with the lowest sum of squared errors over restarts from k-means++."""
    return _best_of(np.ascontiguousarray(points), rng.random((restarts, clusters)))


@njit(cache=True, nogil=True)
def nearest(points: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's nearest centre, and its squared distance to it."""
    labels, squares = np.empty(len(points), np.int64), np.empty(len(points))
    for row in range(len(points)):
        best, label = np.inf, 0
        for centre in range(len(centres)):
            square = 0.0
            for axis in range(points.shape[1]):
                square += (points[row, axis] - centres[centre, axis]) ** 2
            if square < best:
                best, label = square, centre
        labels[row], squares[row] = label, best
    return labels, squares


@njit(cache=True, nogil=True)
def _best_of(points: np.ndarray, draws: np.ndarray) -> np.ndarray:
    clusters, axes = draws.shape[1], points.shape[1]
    best, best_error = np.empty((clusters, axes)), np.inf
    for restart in range(len(draws)):
        centres = np.empty((clusters, axes))
        squares = np.ones(len(points))
        for centre in range(clusters):
            row, left = 0, draws[restart, centre] * squares.sum() - squares[0]
            while left > 0 and row < len(points) - 1:
                row += 1
                left -= squares[row]
            for axis in range(axes):
                centres[centre, axis] = points[row, axis]
            squares = nearest(points, centres[: centre + 1])[1]
        error = _lloyd(points, centres)
        if error < best_error:
            best, best_error = centres, error
    return best


@njit(cache=True, nogil=True)
def _lloyd(points: np.ndarray, centres: np.ndarray) -> float:
    """Move the centres to their members' means until the error stops falling, and return it."""
    error = np.inf
    while True:
        labels, squares = nearest(points, centres)
        if not squares.sum() < error:
            return error
        error = squares.sum()
        totals, counts = np.zeros(centres.shape), np.zeros(len(centres))
        for row in range(len(points)):
            counts[labels[row]] += 1
            for axis in range(points.shape[1]):
                totals[labels[row], axis] += points[row, axis]
        for centre in range(len(centres)):
            for axis in range(points.shape[1]):
                if counts[centre]:
                    centres[centre, axis] = totals[centre, axis] / counts[centre]
