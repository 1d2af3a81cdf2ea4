"""Intervals and p-values for observations that come in groups, as events come in storms.

These few lines run whenever any terminal changes, and statsmodels takes over a second to import.
The tests hold them to its results.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit


class Estimate(NamedTuple):
    value: float
    low: float
    high: float
    p_value: float


def last_coefficient(
    values: np.ndarray, design: np.ndarray, groups: np.ndarray, freedom: int
) -> Estimate:
    """A regression's last coefficient, with its 95 % interval from a cluster-robust error."""
    rows, columns = design.shape
    weights = np.linalg.solve(design.T @ design, design.T)
    coefficients = weights @ values
    influence = weights[-1] * (values - design @ coefficients)
    by_group = np.bincount(np.unique(groups, return_inverse=True)[1], influence)
    small_sample = len(by_group) / (len(by_group) - 1) * (rows - 1) / (rows - columns)
    value, error = coefficients[-1], np.sqrt(small_sample * (by_group**2).sum())
    reach = stdtrit(freedom, 0.975) * error
    with np.errstate(divide="ignore", invalid="ignore"):
        p_value = 2 * stdtr(freedom, -abs(value) / error)
    return Estimate(value, value - reach, value + reach, p_value)


def adjust(p_values: np.ndarray) -> np.ndarray:
    """Benjamini and Yekutieli's p-values, which bound false discoveries under any dependence."""
    order = np.argsort(p_values)
    ranks = np.arange(1, len(order) + 1)
    scaled = p_values[order] * len(order) * (1 / ranks).sum() / ranks
    adjusted = np.empty(len(order))
    adjusted[order] = np.fmin.accumulate(scaled[::-1])[::-1]
    return np.minimum(adjusted, 1)
