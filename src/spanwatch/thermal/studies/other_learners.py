"""The forest beside other learners, and blocked folds beside the paper's protocol."""

import numpy as np
import pandas as pd
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from spanwatch.thermal.folds import Fold
from spanwatch.thermal.regressors import DefaultForest
from spanwatch.thermal.studies.bench import FOREST, Bench, Scores

# Each with the rows, at even spacing, that it gets. An SVM's cost grows with their square, and the
# nearest neighbours among all rows would be one moment's minutes.
LEARNERS = {
    "linear": (LinearRegression(), 200_000),
    "knn": (KNeighborsRegressor(15, algorithm="kd_tree"), 10_000),
    "svm": (TransformedTargetRegressor(SVR(), transformer=StandardScaler()), 3000),
}


def learners(bench: Bench, forest: Scores) -> pd.DataFrame:
    """thermal_learners. `forest` holds the forests' scores on the same folds."""
    rows = [{**row, "learner": "physics"} for row in bench.baseline]
    rows += [{**row, "learner": "forest"} for row in forest]
    for name, (learner, most_rows) in LEARNERS.items():
        thinned = [_thinned(fold, most_rows) for fold in bench.blocked]
        for box in bench.boxes(make_pipeline(StandardScaler(), learner)):
            rows.append(bench.trial(box, thinned) | {"learner": name})
    return pd.DataFrame(rows)


def leakage(bench: Bench, forest: Scores) -> pd.DataFrame:
    """thermal_leakage: the same rows, estimated under each protocol."""
    paper = [bench.trial(box, bench.shuffled) for box in bench.boxes(DefaultForest(FOREST.trees))]
    rows = [{**row, "protocol": "blocked"} for row in bench.baseline + forest]
    return pd.DataFrame(rows + [{**row, "protocol": "paper"} for row in bench.baseline + paper])


def _thinned(fold: Fold, most_rows: int) -> Fold:
    kept = np.linspace(0, len(fold.train) - 1, min(len(fold.train), most_rows)).astype(int)
    return fold._replace(train=fold.train[kept])
