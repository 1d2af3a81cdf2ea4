"""What the temperature models share as scikit-learn regressors, and their test on folds.

`fit` and `predict` check a caller's frame, and the assets, which hold a checked span, begin one
step later. A model turns a span into its `arrays` once. Its `fit_rows` learns from the sound
measurements at some positions in those, and its `predict_rows` estimates others. That way a fold's
transient runs on through the inputs before it, as it does in service.
"""

from collections.abc import Callable, Sequence
from dataclasses import make_dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.metrics import r2_score
from sklearn.utils import RegressorTags, Tags
from sklearn.utils.validation import check_is_fitted

from spanwatch.outcome import Mapper
from spanwatch.settings.thermal import StationSettings
from spanwatch.thermal import frames
from spanwatch.thermal.folds import Fold, by_row, learnable
from spanwatch.thermal.readings import training_span
from spanwatch.thermal.readings.faults import MEASURED, Rows
from spanwatch.user_frames import checked

# scikit-learn finds a model's parameters in its signature, so each key is a field with its default.
_KEYS = [(key, Any, default) for key, default in StationSettings()]
_StationKeys: Any = make_dataclass("_StationKeys", _KEYS, kw_only=True, eq=False, repr=False)


class TooFewRows(ValueError):
    """There is too little to learn from."""


class StationRegressor(_StationKeys, RegressorMixin, BaseEstimator):
    """A model of one span's conductor temperature. Its parameters include the keys of a station.

    `X` is one station's frame, in any order. Its index, or a column `time`, has times with a zone.
    Its columns are those of thermal_readings, such as `current_a`, `air_temp_c`, `wind_speed_ms`,
    `wind_dir_deg` and `irradiance_wm2`. `y` is the measured temperature, °C. Either may have NaN.
    """

    name: ClassVar[str]  # in the tables
    has_physics: ClassVar[bool] = True

    @classmethod
    def of(cls, site: StationSettings, **parameters: Any) -> Self:
        """The model of a station with these settings."""
        return cls(**{key: getattr(site, key) for key in site.model_fields_set}, **parameters)

    def site(self) -> StationSettings:
        """Its parameters as a station's settings, checked as those in spanwatch.toml are."""
        return checked(StationSettings, {key: getattr(self, key) for key, *_ in _KEYS})

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from the rows whose measurement and inputs are sound.

        Faulty sensors are found as `spanwatch run` finds them, unless `X` has all its flag columns.
        """
        if y is None:
            raise ValueError("This model requires y to be passed, but the target y is None.")
        frame, _ = self._checked(X, y, self._needs())
        # A run may time its baseline by the measurements, which `predict` could not do.
        span = training_span(frames.with_baseline(frames.screened(frame, self.site()), self.site()))
        try:
            self.fit_span(span)
        except TooFewRows as why:
            counts = f"{learnable(span).sum():,} of {len(frame):,} samples are valid."
            raise TooFewRows(f"{why} {counts}") from None
        return self._note_columns(X)

    def predict(self, X: Any) -> np.ndarray:
        """The temperature in each row, °C, from its inputs and earlier ones; NaN if one is missing.

        Values are believed unless a flag column marks them, and no measured temperature is read.
        After a gap of over 15 minutes and 2.5 rows, physics starts again from the steady state.
        """
        check_is_fitted(self)
        frame, order = self._checked(X, None, getattr(self, "inputs_", self._needs()))
        estimate_c = np.empty(len(frame))
        estimate_c[order] = self.predict_span(frames.as_given(frame, self.site()))
        return estimate_c

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² over the rows that have an estimate, and a measurement that is not flagged."""
        estimate_c, (frame, order) = self.predict(X), frames.in_time_order(X, y)
        estimate_c, measured_c = estimate_c[order], frame[MEASURED].to_numpy()
        rows = np.isfinite(estimate_c + measured_c) & ~Rows.of(frame).flagged(MEASURED)
        weight = None if sample_weight is None else np.asarray(sample_weight)[order][rows]
        return float(r2_score(measured_c[rows], estimate_c[rows], sample_weight=weight))

    def fit_span(self, span: pd.DataFrame) -> Self:
        """Learn from every sound row of readings that stand beside their baseline."""
        return self.fit_rows(self.arrays(span), np.arange(len(span)))

    def on_folds(
        self, span: pd.DataFrame, folds: Sequence[Fold], mapper: Mapper = map, trial: Any = None
    ) -> list[Any]:
        """Each fold's estimates of its test rows, °C, by a copy fitted on its training rows.

        A fold with too few rows gives None. `trial` takes the place of `predict_rows`: it is given
        the fitted copy, the arrays and the fold.
        """
        return list(mapper(partial(clone(self)._on_fold, self.arrays(span), trial), folds))

    def out_of_fold(
        self, span: pd.DataFrame, folds: Sequence[Fold], mapper: Mapper = map
    ) -> np.ndarray:
        """`on_folds` for each row of the span; NaN in those that are not tested."""
        return by_row(span, folds, self.on_folds(span, folds, mapper))

    def _on_fold(self, arrays: Any, trial: Callable[..., Any] | None, fold: Fold) -> Any:
        try:
            model = clone(self).fit_rows(arrays, fold.train)
        except TooFewRows:
            return None
        return trial(model, arrays, fold) if trial else model.predict_rows(arrays, fold.test)

    def _needs(self) -> Sequence[str]:
        return frames.PHYSICS_NEEDS if self.has_physics else ()

    def _checked(self, X: Any, y: Any, needed: Sequence[str]) -> tuple[pd.DataFrame, np.ndarray]:
        if self.has_physics and self.conductor is None:
            raise ValueError(f"{type(self).__name__} needs a conductor, like conductor='Drake'.")
        return frames.checked(X, y, dict.fromkeys([*self._needs(), *needed]))

    def _note_columns(self, X: pd.DataFrame) -> Self:
        self.feature_names_in_, self.n_features_in_ = X.columns.to_numpy(object), X.shape[1]
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        # Only a box can follow numbers that come from no line, which is what this tag asks.
        tags.regressor_tags = RegressorTags(poor_score=not hasattr(self, "regressor"))
        return tags
