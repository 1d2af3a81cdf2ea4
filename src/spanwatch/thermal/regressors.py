"""The thermal paper's three models (sections 2.1 to 2.3). Temperatures are in °C."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.utils import Tags

from spanwatch.artifacts import Artifact
from spanwatch.settings.thermal import StationSettings
from spanwatch.tables.thermal import FLAG_COLUMNS
from spanwatch.thermal import folds
from spanwatch.thermal.estimator import StationRegressor, TooFewRows
from spanwatch.thermal.forests import design
from spanwatch.thermal.readings.faults import INPUTS, MEASURED, Rows
from spanwatch.trees import Trees

TREES = 100  # section 3.2
ROWS_PER_TREE = 4000  # neighbouring minutes add cost, and little else
DEFAULT_TREES_AT_ONCE = 5


@dataclass(eq=False, repr=False)
class SmallForest(RegressorMixin, BaseEstimator):
    """A random forest whose trees each learn from a few thousand rows, so it is quick and small."""

    trees: int = TREES
    rows_per_tree: int = ROWS_PER_TREE

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        forest = RandomForestRegressor(
            self.trees,
            max_samples=min(len(X), self.rows_per_tree),
            min_samples_leaf=3,
            max_features=min(3, X.shape[1]),
            random_state=0,
        ).fit(X, y)
        self.trees_ = Trees.from_forest(forest)
        self.feature_importances_ = forest.feature_importances_
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.trees_.predict(X)


@dataclass(eq=False, repr=False)
class DefaultForest(RegressorMixin, BaseEstimator):
    """scikit-learn's default forest, as the paper has it, for one prediction.

    Its trees fill a gigabyte, so they are grown a few at a time as it predicts, and none is kept.
    """

    trees: int = TREES

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.rows_ = X, y
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        forests = (
            RandomForestRegressor(DEFAULT_TREES_AT_ONCE, random_state=seed).fit(*self.rows_)
            for seed in range(self.trees // DEFAULT_TREES_AT_ONCE)
        )
        return np.mean([forest.predict(X) for forest in forests], axis=0)


class IEEE738(StationRegressor):
    """The standard's transient heat balance, with the station's keys as given (equations 1 and 2).

    It learns nothing, so it may predict without being fitted. It needs `conductor`, and the columns
    `current_a`, `air_temp_c` and `wind_speed_ms`. A row's inputs hold until the next row.
    """

    name = "ieee738"

    def fit(self, X: Any, y: Any = None) -> Self:
        self.site()
        self._checked(X, y, ())
        return self._note_columns(X)

    def predict_span(self, span: pd.DataFrame) -> np.ndarray:
        return span["ieee738_c"].to_numpy(float)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = tags.target_tags.required = False
        return tags


class Design(NamedTuple):
    """A box's task: to learn what to add to `base_c` from `X`, whose columns `owners` names."""

    X: np.ndarray
    owners: np.ndarray
    base_c: np.ndarray
    target_c: np.ndarray  # NaN where it may not be learned from


@dataclass(eq=False, repr=False)
class BlackBox(StationRegressor):
    """A regressor that learns the temperature from the row before's inputs (equations 3 and 4).

    regressor: any scikit-learn regressor. By default it is a random forest of 100 trees, each on
        4,000 rows. The fitted one is `regressor_`.
    inputs: the columns to learn from. By default they are those of the paper's five that vary and
        are mostly sound, which `inputs_` then lists. The wind's direction becomes its sine, its
        cosine and, with `azimuth_deg`, its angle of attack.
    """

    regressor: Any = None
    _: KW_ONLY
    inputs: Sequence[str] | None = None

    name = "black_box"
    has_physics = False

    def arrays(self, span: pd.DataFrame) -> Design:
        inputs = folds.inputs(span) if self.inputs is None else self.inputs
        if not len(inputs):
            raise TooFewRows(
                "It needs measurements, beside an input that varies and is mostly sound."
            )
        return self._design(span, inputs, np.where(folds.learnable(span), span[MEASURED], np.nan))

    def fit_rows(self, arrays: Design, rows: np.ndarray) -> Self:
        X, target = arrays.X[rows].astype(float), arrays.target_c[rows]
        sound = np.isfinite(target) & np.isfinite(X).all(axis=1)
        if not sound.any():
            raise TooFewRows("No row has a valid measurement beside valid inputs to learn from.")
        regressor = SmallForest() if self.regressor is None else clone(self.regressor)
        self.regressor_ = regressor.fit(X[sound], target[sound])
        self.inputs_ = list(dict.fromkeys(arrays.owners.tolist()))
        return self

    def predict_rows(self, arrays: Design, rows: np.ndarray) -> np.ndarray:
        X, learned_c = arrays.X[rows].astype(float), np.full(len(rows), np.nan)
        if (complete := np.isfinite(X).all(axis=1)).any():
            learned_c[complete] = np.ravel(self.regressor_.predict(X[complete]))
        return arrays.base_c[rows] + learned_c

    def predict_span(self, span: pd.DataFrame) -> np.ndarray:
        return self.predict_rows(self._design(span, self.inputs_), np.arange(len(span)))

    def artifact(self) -> Artifact:
        """The default forest as plain arrays. They hold the base's error, so the sign is turned."""
        trees = replace(self.regressor_.trees_, scale=-self.regressor_.trees_.scale)
        meta = {"model": self.name, "inputs": self.inputs_, "azimuth_deg": self.azimuth_deg}
        return Artifact(meta, trees.to_arrays("forest/"))

    def _design(
        self, span: pd.DataFrame, inputs: Sequence[str], measured_c: Any = np.nan
    ) -> Design:
        base_c = span["ieee738_c"].to_numpy(float) if self.has_physics else np.zeros(len(span))
        return Design(*design(Rows.of(span), inputs, self.azimuth_deg), base_c, measured_c - base_c)

    def _needs(self) -> Sequence[str]:
        chosen = [] if self.inputs is None else list(self.inputs)
        if not set(chosen) <= FLAG_COLUMNS.keys() - {MEASURED}:
            raise ValueError(f"inputs must be a list like {list(INPUTS)}, not {self.inputs!r}.")
        return [*super()._needs(), *chosen]


class GreyBox(BlackBox):
    """IEEE 738, corrected by a regressor that learns what it misses (equations 5 to 8).

    It has the parameters of `BlackBox`, and needs what `IEEE738` needs. The regressor learns the
    measurement less IEEE 738, which is added. To add the error of equation 8 would double it.
    """

    name = "grey_box"
    has_physics = True


def boxes(span: pd.DataFrame, site: StationSettings, regressor: Any = None) -> list[BlackBox]:
    """The black box, and the grey box where the station has a baseline."""
    kinds = [BlackBox, GreyBox] if folds.has_baseline(span) else [BlackBox]
    return [kind.of(site, regressor=regressor) for kind in kinds]
