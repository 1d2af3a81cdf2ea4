"""Which sensors matter: the importance of each input, and the error as inputs are added."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from spanwatch.thermal import forests, metrics
from spanwatch.thermal.folds import Fold
from spanwatch.thermal.forests import ForestProblem
from spanwatch.thermal.studies.bench import ROWS_PER_TREE, TREES, Bench, small_forest
from spanwatch.trees import Trees


class _Reliance(NamedTuple):
    estimate_c: np.ndarray
    impurity: list[float]
    rise_c: list[float]


def importance(bench: Bench) -> tuple[pd.DataFrame, list[dict[str, object]]]:
    """thermal_importance (the thermal paper's table 1), and the scores of the forests behind it.

    Beside the paper's share of impurity, it gives the rise in held-out RMSE, °C, when an input is
    replaced by random values from the record.
    """
    tables = []
    scores: list[dict[str, object]] = []
    for problem in bench.problems:
        found = list(bench.mapper(_reliance, [(problem, fold) for fold in bench.blocked]))
        rises = pd.DataFrame([one.rise_c for one in found])
        table = pd.DataFrame(
            {
                "model": problem.model,
                "input": problem.inputs,
                "impurity": np.mean([one.impurity for one in found], axis=0),
                "permutation_c": rises.mean(),
                "permutation_sd_c": rises.std(),
            }
        ).sort_values("impurity", ascending=False, kind="stable")
        tables.append(table.assign(rank=np.arange(len(table)) + 1))
        estimate = np.full(len(problem.X), np.nan)
        for fold, one in zip(bench.blocked, found, strict=True):
            estimate[fold.test] = one.estimate_c
        scores.append({"model": problem.model, **bench.score(estimate)})
    return pd.concat(tables, ignore_index=True), scores


def input_curve(bench: Bench, ranked: pd.DataFrame, full: list[dict[str, object]]) -> pd.DataFrame:
    """thermal_input_curve. `full` holds each forest's scores with every input."""
    rows = list(bench.baseline)
    for problem, with_all in zip(bench.problems, full, strict=True):
        order = ranked.loc[ranked["model"] == problem.model, "input"].tolist()
        for count, added in enumerate(order, start=1):
            scores = with_all
            if count < len(order):
                (scores,) = bench.trial(small_forest, [problem.only(order[:count])], bench.blocked)
            rows.append({**scores, "inputs": count, "added": added})
    return pd.DataFrame(rows).astype({"inputs": "Int64"})


def _reliance(job: tuple[ForestProblem, Fold]) -> _Reliance:
    problem, fold = job
    forest = forests.grow(problem, fold.train, TREES, ROWS_PER_TREE)
    trees, shares = Trees.from_forest(forest), forest.feature_importances_
    X, target = problem.X[fold.test], problem.target[fold.test]
    learned = trees.predict(X)
    # Stand-ins come from the whole record. Within one block the air hardly changes, and
    # shuffling there would make it look unimportant.
    record = np.concatenate([fold.train, fold.test])
    others = problem.X[np.random.default_rng(fold.number).choice(record, len(X))]
    masks = [problem.owners == name for name in problem.inputs]
    intact = metrics.score(target - learned)["rmse"]
    return _Reliance(
        problem.base[fold.test] - learned,
        [float(shares[mask].sum()) for mask in masks],
        [
            metrics.score(target - trees.predict(np.where(mask, others, X)))["rmse"] - intact
            for mask in masks
        ],
    )
