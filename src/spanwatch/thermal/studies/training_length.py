"""Error against the length of the training record: how long must the sensor stay on the line?"""

from contextlib import suppress
from math import ceil

import numpy as np
import pandas as pd

from spanwatch.arrays import column
from spanwatch.clocks.zones import DAY_S
from spanwatch.language import tr, trn
from spanwatch.thermal import folds, metrics
from spanwatch.thermal.estimator import TooFewRows
from spanwatch.thermal.folds import Fold
from spanwatch.thermal.readings.alignment import seconds, usual_step
from spanwatch.thermal.readings.faults import MEASURED
from spanwatch.thermal.studies.bench import Bench
from spanwatch.thermal.twin.regressor import Twin

STEP_PCT = 5  # as in the thermal paper, section 3.2
NEAR_FINAL = 1.1  # a record is long enough once the RMSE stays within this factor of its last
SETTLED_BY = 0.75  # of the record; a curve that gets there later may still be falling
MIN_DAYS = 7  # fewer see too few kinds of weather


def campaigns(blocks: list[Fold], share_pct: int) -> list[Fold]:
    """Two unbroken spells with a sensor, each tested on the far fifth of the record.

    One grows from the record's start and the other from its end, so that the answer does not
    hang on one stretch of weather. Their number is the share.
    """
    spells = []
    for (a, b), direction in (blocks[-2:], 1), (blocks[:2], -1):
        pool = np.intersect1d(a.train, b.train)[::direction]
        train = np.sort(pool[: ceil(len(pool) * share_pct / 100)])
        spells.append(Fold(share_pct, train, np.concatenate([a.test, b.test])))
    return [spell for spell in spells if len(spell.train) and len(spell.test)]


def learning_curve(bench: Bench, donors: pd.DataFrame | None) -> pd.DataFrame:
    """thermal_learning_curve. Every point is scored on the same rows."""
    span, measured = bench.span, column(bench.span, MEASURED)
    step_days = usual_step(seconds(span["time"])[~np.isnan(measured)]) / DAY_S
    shares = range(STEP_PCT, 101, STEP_PCT)
    spells = [spell for share in shares for spell in campaigns(bench.blocks, share)]
    estimates = {}
    for model in [*bench.boxes(), Twin.of(bench.site, donors=donors, quick=True)]:
        with suppress(TooFewRows):
            estimates[model.name] = model.on_folds(span, spells, bench.mapper)
    if folds.has_baseline(span):
        estimates["ieee738"] = [column(span, "ieee738_c")[spell.test] for spell in spells]
    rows = []
    for share in sorted({spell.number for spell in spells}):
        own = {at: spell for at, spell in enumerate(spells) if spell.number == share}
        tested = np.concatenate([spell.test for spell in own.values()])
        days = step_days * np.mean([len(spell.train) for spell in own.values()])
        for name, results in estimates.items():
            estimate_c = folds.by_row(span, own.values(), (results[at] for at in own))
            if np.isfinite(error := (estimate_c - measured)[tested]).all():
                rows.append(dict(model=name, share_pct=share, days=days, **metrics.score(error)))
    return pd.DataFrame(rows)


def sensor_days(curve: pd.DataFrame) -> pd.DataFrame:
    """thermal_sensor_days: where each model's curve comes to rest."""
    if curve.empty:
        return pd.DataFrame()
    baseline = curve.loc[curve["model"] == "ieee738", "rmse"].mean()
    rows = []
    for model, points in curve[curve["model"] != "ieee738"].groupby("model", sort=False):
        rmse, days = points["rmse"].to_numpy(), points["days"].to_numpy()
        final = rmse[-1]
        enough = min(NEAR_FINAL * final, baseline) if final < baseline else NEAR_FINAL * final
        first = np.flatnonzero(rmse > enough).max(initial=-1) + 1
        row = {
            "model": model,
            "days": days[first],
            "rmse": rmse[first],
            "final_rmse": final,
            "ieee738_rmse": baseline,
            "settled": bool(days[first] <= SETTLED_BY * days[-1] and days[-1] >= MIN_DAYS),
        }
        rows.append({**row, "answer": _answer(row, days[-1])})
    table = pd.DataFrame(rows)
    return table.assign(best=table.index == table["final_rmse"].idxmin())


def _answer(row: dict, longest_days: float) -> str:
    if longest_days < MIN_DAYS:
        sentence = tr(
            "The record is too short to tell how long {model} needs the sensor: that needs "
            "{least} full days for training, plus a quarter as many for testing."
        )
    elif row["final_rmse"] >= row["ieee738_rmse"]:
        sentence = tr(
            "Even after {longest} with the sensor, {model} has an RMSE of {final_rmse:.2f} °C, no "
            "better than IEEE 738's {ieee738_rmse:.2f} °C."
        )
    elif not row["settled"]:
        sentence = tr(
            "Keep the sensor on the line for more than {longest}: the RMSE of {model} was still "
            "falling then, at {final_rmse:.2f} °C."
        )
    else:
        sentence = tr(
            "In this record's weather {model} needs the sensor for {days}: its RMSE is then "
            "{rmse:.2f} °C, against {final_rmse:.2f} °C after {longest}."
        )
    words = {"model": metrics.LABELS[row["model"]], "days": _days(row["days"])}
    return sentence.format(**row | words, longest=_days(longest_days), least=MIN_DAYS)


def _days(days: float) -> str:
    return trn("{n} day", "{n} days", max(ceil(days), 1))
