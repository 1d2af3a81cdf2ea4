"""The time-series baseline: ARIMA(2,1,0), on steps of 6 hours, or of a day for slower series."""

import numpy as np

from spanwatch.forecast.cases import HORIZON, HOURS, LAGS, Cases
from spanwatch.forecast.causal import HOUR, ICED_MM

_MIN_STEPS = 12


def fit_autoregression(cases: Cases, step_hours: float) -> np.ndarray:
    """Fit Δb(t) = φ₁ Δb(t−1) + φ₂ Δb(t−2) to the changes in thickness while iced.

    Returns the weight of each column of `cases.change` in the change to come, for each hour ahead.
    """
    from statsmodels.tsa.ar_model import AutoReg

    stride = 6 if step_hours <= 6 else 24
    sampled = np.diff(cases.issued // (stride * HOUR), prepend=0) != 0
    latest = cases.gained(stride)
    changes = latest[sampled & (np.maximum(cases.now, cases.now - latest) > ICED_MM)]
    weights = np.zeros((HORIZON, cases.change.shape[1]))
    if len(changes) < _MIN_STEPS or not changes.any():
        return weights
    first, second = AutoReg(changes, lags=2, trend="n").fit().params

    # Each coming change is linear in the last two, so run the recursion on their weights.
    one, two = (np.eye(len(LAGS))[LAGS.tolist().index(k * stride)] for k in (1, 2))
    steps = [two - one, one]
    for _ in range(HORIZON // stride):
        steps.append(first * steps[-1] + second * steps[-2])
    totals = np.cumsum([0 * one, *steps[2:]], axis=0)
    ends = np.arange(len(totals)) * stride
    return np.column_stack([np.interp(HOURS, ends, total) for total in totals.T])
