"""Does learning beat IEEE 738 at this station, and by how much?"""

import numpy as np
import pandas as pd

from spanwatch.clocks.zones import DAY_S
from spanwatch.language import tr
from spanwatch.tables.thermal import VERDICTS
from spanwatch.thermal import metrics
from spanwatch.thermal.readings.alignment import seconds

MIN_DAYS = 5  # fewer give no useful standard error
SPELLS = 8  # few enough to outlast a spell of weather, and enough to estimate their scatter


def reduction_interval(model: np.ndarray, baseline: np.ndarray) -> tuple[float, float]:
    """A 95 % interval for the per cent cut in RMSE, from each day's sum of squared errors.

    Minutes are near copies of each other, so a day is the unit. The logarithm of the ratio is
    linearised. As weather lasts for days, its standard error is clustered on spells of
    consecutive days, unless the plain one is larger.
    """
    from statsmodels.regression.linear_model import OLS  # It is slow to import.

    if not model.any():
        return 100.0, 100.0
    influence = model / model.mean() - baseline / baseline.mean()
    mean = OLS(influence, np.ones(len(model)))
    spells = {"groups": np.arange(len(model)) * SPELLS // len(model)}
    fits = [mean.fit(), mean.fit(cov_type="cluster", cov_kwds=spells, use_t=True)]
    reach = max(float(np.ptp(fit.conf_int()[0])) / 2 for fit in fits)
    ratio = model.sum() / baseline.sum()
    low, high = 100 * (1 - np.sqrt(ratio * np.exp([reach, -reach])))
    return float(low), float(high)


def untested(station: str, reason: str, **known: object) -> pd.DataFrame:
    """The verdict where there is no comparison to make."""
    row = {"station": station, "outcome": "untested", "verdict": reason, **known}
    return pd.DataFrame([row], columns=VERDICTS.names)


def judge(station: str, predictions: pd.DataFrame) -> pd.DataFrame:
    """thermal_verdicts from the predictions on blocked folds."""
    errors = metrics.errors(predictions)
    rmse = {model: metrics.score(error)["rmse"] for model, error in errors.items()}
    best = min((model for model in rmse if model != "ieee738"), key=rmse.__getitem__)
    label = metrics.LABELS[best]
    if not rmse.get("ieee738"):
        reason = tr(
            "On periods that it never saw, {model} has an RMSE of {rmse:.2f} °C; "
            "there is no error of IEEE 738 to compare it with.",
            model=label,
            rmse=rmse[best],
        )
        return untested(station, reason, model=best, rmse=rmse[best])

    _, day = np.unique(seconds(predictions["time"]) // DAY_S, return_inverse=True)
    daily = [np.bincount(day, errors[model] ** 2) for model in (best, "ieee738")]
    days = len(daily[0])
    low, high = reduction_interval(*daily) if days >= MIN_DAYS else (np.nan, np.nan)
    reduction = 100 * (1 - rmse[best] / rmse["ieee738"])
    if low > 0:
        outcome, opening = "better", tr("Learning beats IEEE 738 here")
    elif high < 0:
        outcome, opening = "worse", tr("Learning does not beat IEEE 738 here")
    else:
        outcome, opening = "unclear", tr("It is not clear that learning beats IEEE 738 here")
    if days >= MIN_DAYS:
        words = tr("95 % interval {low} to {high}, from {days} days")
        evidence = words.format(low=_change(low), high=_change(high), days=days)
    else:
        words = tr("an interval needs {least} days, and the record has {days}")
        evidence = words.format(least=MIN_DAYS, days=days)
    sentence = tr(
        "{opening}: on periods that it never saw, {model} has an RMSE of {rmse:.2f} °C "
        "against {ieee738:.2f} °C, which is {change} ({evidence}).",
        opening=opening,
        model=label,
        rmse=rmse[best],
        ieee738=rmse["ieee738"],
        change=_change(reduction),
        evidence=evidence,
    )
    row = (station, best, outcome, rmse[best], rmse["ieee738"], reduction, low, high, days)
    return pd.DataFrame([(*row, sentence)], columns=VERDICTS.names)


def _change(reduction_pct: float) -> str:
    words = tr("{percent:.0f} % lower") if reduction_pct >= 0 else tr("{percent:.0f} % higher")
    return words.format(percent=abs(reduction_pct))
