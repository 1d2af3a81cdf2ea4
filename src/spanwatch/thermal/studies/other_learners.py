"""The forest beside other learners, and blocked folds beside the paper's protocol."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from spanwatch.thermal import forests
from spanwatch.thermal.folds import Fold
from spanwatch.thermal.forests import ForestProblem
from spanwatch.thermal.studies.bench import TREES, Bench

# Rows at even spacing that each learner gets. An SVM's cost grows with their square, and the
# nearest neighbours among all rows would be one moment's minutes.
TRAINING_ROWS = {"linear": 200_000, "knn": 10_000, "svm": 3000}
NEIGHBOURS = 15


def learners(bench: Bench, forest: list[dict[str, object]]) -> pd.DataFrame:
    """thermal_learners. `forest` holds the forests' scores on the same folds."""
    rows = [{**row, "learner": "physics"} for row in bench.baseline]
    rows += [{**row, "learner": "forest"} for row in forest]
    for name in TRAINING_ROWS:
        scores = bench.trial(partial(_held_out, name), bench.problems, bench.blocked)
        rows += [{**row, "learner": name} for row in scores]
    return pd.DataFrame(rows)


def leakage(bench: Bench, forest: list[dict[str, object]]) -> pd.DataFrame:
    """thermal_leakage: the same rows, estimated under each protocol."""
    default = partial(forests.held_out_by_default_forest, trees=TREES)
    results = {"blocked": forest, "paper": bench.trial(default, bench.problems, bench.shuffled)}
    return pd.DataFrame(
        {**row, "protocol": protocol}
        for protocol, rows in results.items()
        for row in [*bench.baseline, *rows]
    )


def _held_out(name: str, job: tuple[ForestProblem, Fold]) -> np.ndarray:
    problem, fold = job
    count = min(len(fold.train), TRAINING_ROWS[name])
    rows = fold.train[np.linspace(0, len(fold.train) - 1, count).astype(int)]
    learner = {
        "linear": LinearRegression(),
        "knn": KNeighborsRegressor(NEIGHBOURS, algorithm="kd_tree"),
        "svm": TransformedTargetRegressor(SVR(), transformer=StandardScaler()),
    }[name]
    model = make_pipeline(StandardScaler(), learner)
    model.fit(problem.X[rows].astype(float), problem.target[rows])
    return problem.base[fold.test] - model.predict(problem.X[fold.test].astype(float))
