"""scikit-learn's own checks. They pass arrays, so here each row gets a time and names."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.utils import check_array
from sklearn.utils.estimator_checks import check_estimator, parametrize_with_checks
from sklearn.utils.validation import check_is_fitted

from spanwatch import IEEE738, BlackBox, GreyBox, Twin
from spanwatch.exports.columns.quantities import QUANTITIES
from spanwatch.tables.thermal import FLAG_COLUMNS
from spanwatch.thermal.regressors import SmallForest
from spanwatch.thermal.twin import regressor

RULED_OUT = {
    "check_methods_subset_invariance": "a row's temperature depends on the rows before it",
    "check_methods_sample_order_invariance": "to reorder an array is to change its rows' times",
    "check_n_features_in": "columns are known by name, not by their number",
    "check_n_features_in_after_fitting": "columns are known by name, not by their number",
}
NO_Y = {"check_supervised_y_no_nan": "it learns nothing, so a y of NaN is as good as any"}


@pytest.fixture(autouse=True)
def lenient(monkeypatch):
    """Most checks have too few rows for a twin, and one has a `y` that no conductor could have."""
    monkeypatch.setattr(regressor, "MIN_ROWS", 5)
    wide = replace(QUANTITIES["conductor_temp"], low=-1000, high=1000)
    monkeypatch.setitem(QUANTITIES, "conductor_temp", wide)


class Indexed:
    """Changes only `X`. The parameters, the fitted state, `y` and the tags are the model's."""

    def fit(self, X, y):
        return super().fit(self._frame(X), y)

    def predict(self, X):
        check_is_fitted(self)
        return super().predict(self._frame(X))

    def score(self, X, y):
        return super().score(self._frame(X), y)

    def _frame(self, X):
        if isinstance(getattr(X, "index", None), pd.DatetimeIndex):
            return X
        X = check_array(X, ensure_all_finite="allow-nan", dtype=float)
        current, air, wind = np.sin(X[:, [0, 4 % X.shape[1], -1]] / 2).T
        columns = {"current_a": 50 + 20 * current, "air_temp_c": air / 4}
        columns |= {"wind_speed_ms": 3 + 2 * wind, "irradiance_wm2": 0.0}
        columns |= dict.fromkeys(FLAG_COLUMNS.values())
        return pd.DataFrame(columns, pd.date_range("2024", periods=len(X), freq="D", tz="UTC"))


class IndexedIEEE738(Indexed, IEEE738): ...


class IndexedBlackBox(Indexed, BlackBox): ...


class IndexedGreyBox(Indexed, GreyBox): ...


class IndexedTwin(Indexed, Twin): ...


@parametrize_with_checks(
    [
        IndexedIEEE738(conductor="Drake"),
        IndexedBlackBox(SmallForest(5)),
        IndexedGreyBox(SmallForest(5), conductor="Drake"),
        IndexedTwin(conductor="Drake", quick=True),
    ],
    expected_failed_checks=lambda model: RULED_OUT | (NO_Y if isinstance(model, IEEE738) else {}),
)
def test_a_model_passes(estimator, check):
    check(estimator)


def test_with_nothing_added_a_check_fails_only_for_want_of_times():
    for result in check_estimator(GreyBox(conductor="Drake"), on_fail=None, on_skip=None):
        if result["status"] == "failed":
            said = f"{result['exception']} {result['exception'].__cause__}"
            assert "indexed by time" in said or "no column time" in said, result["check_name"]
