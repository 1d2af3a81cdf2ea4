"""The twin as a scikit-learn regressor, which also rates its line."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from spanwatch.arrays import column
from spanwatch.artifacts import Artifact
from spanwatch.language import tr
from spanwatch.outcome import Mapper
from spanwatch.thermal import accuracy, cautious, folds, frames, twin
from spanwatch.thermal.estimator import StationRegressor, TooFewRows
from spanwatch.thermal.folds import Fold
from spanwatch.thermal.readings.faults import MEASURED, Rows
from spanwatch.thermal.twin import correction, physics, transfer
from spanwatch.thermal.twin.fitting import MIN_ROWS, fit_physics, measured_days
from spanwatch.thermal.twin.margins import Margins, rating_errors, unexplained_heat
from spanwatch.thermal.twin.parameters import NAMES, PARAMETERS, physical
from spanwatch.thermal.twin.physics import Inputs

NO_TWIN = tr(
    "No twin: it needs a conductor, and {rows} valid measurements of its temperature beside "
    "current, air temperature and wind speed.",
    rows=MIN_ROWS,
)
# The description and unit of what thermal_parameters has besides the parameters.
_FIGURES = {
    "correction_weight": (tr("How much of the learned correction is used"), "share"),
    "axis": (tr("The line's bearing, found from its cooling"), "°"),
    "heated_hours": (tr("Held-out dry hours heated 3 °C or more by current"), "h"),
    "rating_margin": (tr("Mean margin on current for held-out errors alone"), "%"),
}

Measurements = tuple[Inputs, np.ndarray]  # The temperatures are NaN where they teach nothing.


class Tested(NamedTuple):
    """Out-of-fold estimates, °C, and rating errors, by row; and each fold's parameter scores."""

    held_out: np.ndarray
    errors: np.ndarray
    scores: np.ndarray


@dataclass(kw_only=True, eq=False, repr=False)
class Twin(StationRegressor):
    """A heat balance that is fitted to the span, and a learned correction of what that leaves.

    It needs what `IEEE738` needs, and also uses the wind's direction, sun, rain and humidity.
    `parameters_` has the fitted values. It keeps its training rows, from which margins are set.

    donors: rows of thermal_lessons from other stations. A record of under a week starts from them,
        if that lowers its error.
    quick: fit on fewer rows, in fewer steps.
    """

    donors: pd.DataFrame | None = None
    quick: bool = False

    name = "twin"

    def rate(self, X: Any, steady: bool = False) -> pd.DataFrame:
        """The current that the line may carry, as `rating_a` in A per phase, at each time of `X`.

        It needs `max_temp_c`. Every rating is the fitted heat balance less margins for the twin's
        held-out errors, its parameters' uncertainty and its age. Rain and the learned correction
        never count. `basis` is "twin" where the record supports credit for the wind. Elsewhere the
        rating is far lower, and `flag` or `attrs["notes"]` says why.

        By default `X` is the station's readings, and the result is thermal_ratings: the sensors are
        checked, and the rating stays safe for `valid_minutes` if the wind drops or cloud clears.
        Weather that never changes looks like stuck sensors, and gets no credit for wind.

        With `steady`, each row is any weather that you choose, believed and rated by itself. There
        is then no margin for a change in the weather, so do not operate a line on it. The sun is
        raised by a fifth for the ground's reflection, and `assumed_wind_ms` plays no part.

        The first call sets the margins with `calibrate`, whose ten fits share the cores.
        """
        from spanwatch.thermal.twin.rating import rate

        check_is_fitted(self)
        if self.max_temp_c is None:
            raise ValueError("A rating needs the conductor's limit, like max_temp_c=80.")
        if not twin.fitted_under(self.artifact_, self.site()):
            raise ValueError("The twin was fitted under other parameters. Fit it again.")
        measured = X.get(MEASURED) if isinstance(X, pd.DataFrame) else None
        frame, _ = frames.checked(X, measured, ("air_temp_c", "wind_speed_ms"))
        if "accuracy" not in self.artifact_.meta:
            self.calibrate()
        rated, notes = rate(frame, self.site(), self.artifact_, steady)
        times = frames.times_of(X).tz_convert("UTC")
        rated = rated.set_index("time").reindex(times).set_axis(X.index)
        rated.attrs["notes"] = notes
        return rated

    def calibrate(self) -> Self:
        """Set the margins of ratings, from the errors of ten more fits on blocked folds."""
        check_is_fitted(self)
        span, blocks = self.span_, folds.BlockedFolds().of(self.span_)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            tested = self.cross_validate(span, blocks, pool.map)
        self.set_margins(tested.errors)
        number = folds.by_row(span, blocks, (block.number for block in blocks))
        held_out = span.assign(measured_c=span[MEASURED], twin_c=tested.held_out, fold=number)
        summary = accuracy.summary(span, held_out.dropna(subset="twin_c"), self.name)
        self.artifact_.meta["accuracy"] = summary
        return self

    def arrays(self, span: pd.DataFrame) -> Measurements:
        if self.conductor is not None and folds.has_baseline(span):
            inputs = Inputs.of(Rows.of(span).usable(), self.site())
            if (sound := folds.learnable(span) & inputs.complete).sum() >= MIN_ROWS:
                return inputs, np.where(sound, column(span, MEASURED), np.nan)
        raise TooFewRows(NO_TWIN)

    def fit_span(self, span: pd.DataFrame) -> Self:
        super().fit_span(span)
        self.span_ = span
        self.inputs_ = [n for n in frames.TWIN_INPUTS if np.isfinite(column(span, n)).any()]
        return self

    def fit_rows(self, arrays: Measurements, rows: np.ndarray) -> Self:
        (inputs, measured), known = arrays, np.full(len(arrays[1]), np.nan)
        known[rows] = measured[rows]
        if np.isfinite(known).sum() < MIN_ROWS:
            raise TooFewRows(NO_TWIN)
        prior = transfer.helpful_prior(inputs, known, self.donors)
        fitted = fit_physics(inputs, known, self.quick, prior)
        meta = {
            "model": self.name,
            "site": twin.learning_settings(inputs.site),
            "parameters": list(NAMES),
            "axis_deg": fitted.axis_deg,
            "transferred": prior is not None,
            # Until its margins are set, it uprates nothing.
            "margins": asdict(Margins(measured_days(inputs.time, known), 0.0)),
        }
        learned = correction.learn(inputs, fitted.simulate(inputs), known)
        saved = {"scores": fitted.scores, "doubt": fitted.deviations} | learned
        self.artifact_ = Artifact(meta, saved)
        self.parameters_ = physical(fitted.scores, inputs.site)
        return self

    def predict_rows(self, arrays: Measurements, rows: np.ndarray) -> np.ndarray:
        return twin.predict_rows(self.artifact_, arrays[0], rows)

    def predict_span(self, span: pd.DataFrame) -> np.ndarray:
        return twin.predict(self.artifact_, Rows.of(span))

    def cross_validate(
        self, span: pd.DataFrame, blocks: Sequence[Fold], mapper: Mapper = map
    ) -> Tested:
        """Test each fold's rows with a twin that was fitted on its training rows alone."""
        try:
            tested = self.on_folds(span, blocks, mapper, Twin._test)
        except TooFewRows:
            tested = [None] * len(blocks)
        return Tested(
            folds.by_row(span, blocks, (one and one.held_out for one in tested)),
            folds.by_row(span, blocks, (one and one.errors for one in tested)),
            np.reshape([one.scores for one in tested if one], (-1, len(NAMES))),
        )

    def _test(self, arrays: Measurements, fold: Fold) -> Tested:
        (inputs, measured), (_, fitted) = arrays, twin.unpack(self.artifact_)
        errors = rating_errors(inputs, self.parameters_, fitted.axis_deg, measured)
        return Tested(self.predict_rows(arrays, fold.test), errors[fold.test], fitted.scores)

    def set_margins(self, errors: np.ndarray) -> None:
        """Set the margins from the `Tested.errors` on its span's blocked folds."""
        span, meta, (inputs, measured) = self.span_, self.artifact_.meta, self.arrays(self.span_)
        site, days = inputs.site, measured_days(inputs.time, measured)
        felt = physics.drive(inputs, self.parameters_, meta["axis_deg"])
        weathered = site.model_copy(update={"emissivity": site.nominal_emissivity})
        rows = Rows.of(span)
        still_air = cautious.temperature(rows, weathered, cautious.Bounds.of(rows, site))
        margins = replace(
            Margins.calibrate(inputs, errors, self.parameters_, felt, days, rows.trusted()),
            unexplained=unexplained_heat(measured, still_air, inputs.air),
        )
        meta |= folds.extent(span, np.isfinite(measured))
        meta |= {"margins": asdict(margins), "inputs": self.inputs_}

    def describe(self, fold_scores: np.ndarray) -> pd.DataFrame:
        """The rows of thermal_parameters, once the margins are set."""
        artifact, (site, fitted) = self.artifact_, twin.unpack(self.artifact_)
        by_fold = pd.DataFrame([physical(scores, site) for scores in fold_scores], columns=NAMES)
        table = pd.DataFrame(
            {
                "parameter": NAMES,
                "description": [parameter.description for parameter in PARAMETERS],
                "unit": [parameter.unit for parameter in PARAMETERS],
                "value": self.parameters_.values(),
                "assumed": physical(np.zeros(len(NAMES)), site).values(),
                "fold_low": by_fold.min().to_numpy(float),
                "fold_high": by_fold.max().to_numpy(float),
            }
        )
        # A parameter that no input acts on was not fitted, and showing it would suggest it was.
        table = table[np.sum(fitted.deviations**2, axis=0) < 1 - 1e-6]
        weight = float(artifact.arrays.get("correction_weight", 0))
        margins = Margins.from_meta(artifact.meta)
        figures = {"correction_weight": weight}
        if site.azimuth_deg is None and "wind_dir_deg" in self.inputs_:
            figures["axis"] = fitted.axis_deg
        figures["heated_hours"] = margins.heated_hours
        if margins.shortfall is None:
            chance = margins.chance(self.arrays(self.span_)[0], np.array(60.0))
            figures["rating_margin"] = 100 * (1 - np.exp(-np.nanmean(chance) / 2))
        rest = [(name, *_FIGURES[name], value) for name, value in figures.items()]
        return pd.concat([table, pd.DataFrame(rest, columns=table.columns[:4])], ignore_index=True)
