"""The thermal paper's two random forests (section 2.2).

The black box learns the conductor's temperature (equations 3 and 4), and the grey box IEEE 738's
error (equations 5 to 8). That error is subtracted: to add it, as equation 5 is printed, would
double it. Temperatures are in °C.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from spanwatch.artifacts import Artifact
from spanwatch.thermal import folds
from spanwatch.thermal.readings.alignment import previous_row, seconds
from spanwatch.thermal.readings.faults import MEASURED, usable
from spanwatch.trees import Trees

if TYPE_CHECKING:
    from sklearn.ensemble import RandomForestRegressor

TREES = 100  # section 3.2
ROWS_PER_TREE = 4000  # neighbouring minutes add cost, and little else
DEFAULT_TREES_AT_ONCE = 5


def design(
    frame: pd.DataFrame, inputs: Sequence[str], azimuth_deg: float | None
) -> tuple[np.ndarray, np.ndarray]:
    """The inputs one step before each row, and the name of the input behind each column."""
    values = usable(frame).reindex(columns=list(inputs))
    columns = []
    for name in inputs:
        value = values[name].to_numpy(float)
        if name == "wind_dir_deg":
            angle = np.radians(value - (azimuth_deg or 0))
            columns += [(name, np.sin(angle)), (name, np.cos(angle))]
            if azimuth_deg is not None:
                columns.append((name, np.abs(np.sin(angle))))  # the angle of attack
        else:
            columns.append((name, np.abs(value) if name == "current_a" else value))
    X = np.column_stack([column for _, column in columns]).astype(np.float32)
    before = X[previous_row(seconds(frame["time"]))]
    return np.where(np.isnan(before), X, before), np.array([name for name, _ in columns])


@dataclass(frozen=True, eq=False)
class ForestProblem:
    """One forest's task: `base - target` is the measured temperature."""

    model: str
    X: np.ndarray
    owners: np.ndarray
    base: np.ndarray
    target: np.ndarray

    @property
    def inputs(self) -> list[str]:
        return list(dict.fromkeys(self.owners.tolist()))

    def only(self, inputs: Sequence[str]) -> ForestProblem:
        kept = np.isin(self.owners, inputs)
        return ForestProblem(self.model, self.X[:, kept], self.owners[kept], self.base, self.target)


def problems(span: pd.DataFrame, azimuth_deg: float | None) -> list[ForestProblem]:
    """The black box, and the grey box where the station has a baseline."""
    X, owners = design(span, folds.inputs(span), azimuth_deg)
    measured = span[MEASURED].to_numpy(float)
    models = ["black_box", "grey_box"] if folds.has_baseline(span) else ["black_box"]
    bases = {model: _base(model, span) for model in models}
    return [ForestProblem(model, X, owners, base, base - measured) for model, base in bases.items()]


def grow(
    problem: ForestProblem, rows: np.ndarray, trees: int = TREES, rows_per_tree: int = ROWS_PER_TREE
) -> RandomForestRegressor:
    """A forest that is fitted on these row positions, each tree on a small sample of them."""
    from sklearn.ensemble import RandomForestRegressor

    forest = RandomForestRegressor(
        trees,
        max_samples=min(len(rows), rows_per_tree),
        min_samples_leaf=3,
        max_features=min(3, problem.X.shape[1]),
        random_state=0,
    )
    return forest.fit(problem.X[rows], problem.target[rows])


def held_out(
    job: tuple[ForestProblem, folds.Fold], trees: int = TREES, rows_per_tree: int = ROWS_PER_TREE
) -> np.ndarray:
    """The temperatures that a forest trained on a fold's training rows gives its test rows."""
    problem, fold = job
    forest = Trees.from_forest(grow(problem, fold.train, trees, rows_per_tree))
    return problem.base[fold.test] - forest.predict(problem.X[fold.test])


def held_out_by_default_forest(
    job: tuple[ForestProblem, folds.Fold], trees: int = TREES
) -> np.ndarray:
    """The same with scikit-learn's defaults. Its trees fill a gigabyte, so few are kept at once."""
    from sklearn.ensemble import RandomForestRegressor

    problem, fold = job
    X, target = problem.X[fold.train], problem.target[fold.train]
    parts = [
        RandomForestRegressor(DEFAULT_TREES_AT_ONCE, random_state=seed)
        .fit(X, target)
        .predict(problem.X[fold.test])
        for seed in range(trees // DEFAULT_TREES_AT_ONCE)
    ]
    return problem.base[fold.test] - np.mean(parts, axis=0)


def fit(problem: ForestProblem, rows: np.ndarray, azimuth_deg: float | None) -> Artifact:
    """The forest to keep, from these row positions. `azimuth_deg` is the line's bearing."""
    meta = {"model": problem.model, "inputs": problem.inputs, "azimuth_deg": azimuth_deg}
    return Artifact(meta, Trees.from_forest(grow(problem, rows)).to_arrays("forest/"))


def predict(artifact: Artifact, frame: pd.DataFrame) -> np.ndarray:
    """The temperature at each row, °C; NaN where an input is missing."""
    X, _ = design(frame, artifact.meta["inputs"], artifact.meta["azimuth_deg"])
    learned = Trees.from_arrays(artifact.arrays, "forest/").predict(X)
    return np.where(np.isnan(X).any(axis=1), np.nan, _base(artifact.meta["model"], frame) - learned)


def _base(model: str, frame: pd.DataFrame) -> np.ndarray:
    return frame["ieee738_c"].to_numpy(float) if model == "grey_box" else np.zeros(len(frame))
