"""Which sensors matter: the importance of each input, and the error as inputs are added."""

import numpy as np
import pandas as pd

from spanwatch.thermal import folds, metrics
from spanwatch.thermal.regressors import BlackBox, Design
from spanwatch.thermal.studies.bench import Bench, Scores


def rank_inputs(bench: Bench) -> tuple[pd.DataFrame, pd.DataFrame, Scores]:
    """thermal_importance, thermal_input_curve, and the scores of the forests with every input.

    The first is the thermal paper's table 1. Beside its share of impurity, it gives the rise in
    held-out RMSE, °C, when an input is replaced by random values from the record.
    """
    names, tables, curve, full = folds.inputs(bench.span), [], list(bench.baseline), []
    for box in bench.boxes():
        found = box.on_folds(bench.span, bench.blocked, bench.mapper, _reliance)
        estimates, impurity, rises = zip(*found, strict=True)
        full.append(bench.score(box.name, folds.by_row(bench.span, bench.blocked, estimates)))
        table = pd.DataFrame(
            {
                "model": box.name,
                "input": names,
                "impurity": np.mean(impurity, axis=0),
                "permutation_c": pd.DataFrame(rises).mean(),
                "permutation_sd_c": pd.DataFrame(rises).std(),
            }
        ).sort_values("impurity", ascending=False, kind="stable")
        tables.append(table.assign(rank=np.arange(len(table)) + 1))
        order = table["input"].tolist()
        for count, added in enumerate(order, start=1):
            box.inputs = [name for name in names if name in order[:count]]
            scores = full[-1] if count == len(order) else bench.trial(box, bench.blocked)
            curve.append(scores | {"inputs": count, "added": added})
    return (
        pd.concat(tables, ignore_index=True),
        pd.DataFrame(curve).astype({"inputs": "Int64"}),
        full,
    )


def _reliance(box: BlackBox, arrays: Design, fold: folds.Fold) -> tuple[np.ndarray, list, list]:
    """A fitted box's estimates, and each input's impurity and rise in RMSE."""
    forest, X = box.regressor_, arrays.X[fold.test]
    # Stand-ins come from the whole record. Within one block the air hardly changes, and
    # shuffling there would make it look unimportant.
    record = np.concatenate([fold.train, fold.test])
    others = arrays.X[np.random.default_rng(fold.number).choice(record, len(X))]
    masks = [arrays.owners == name for name in box.inputs_]
    intact, *spoilt = (
        metrics.score(forest.predict(np.where(mask, others, X)) - arrays.target_c[fold.test])[
            "rmse"
        ]
        for mask in [False, *masks]
    )
    impurity = [float(forest.feature_importances_[mask].sum()) for mask in masks]
    return box.predict_rows(arrays, fold.test), impurity, [rmse - intact for rmse in spoilt]
