"""The twin: physics fitted to a station, a learned correction, and margins from held-out errors."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from spanwatch.artifacts import Artifact
from spanwatch.errors import Refused
from spanwatch.outcome import Mapper
from spanwatch.settings.thermal import RATING_ONLY_KEYS, StationSettings
from spanwatch.tables.ratings import PARAMETERS as PARAMETERS_TABLE
from spanwatch.thermal import cautious
from spanwatch.thermal.folds import Fold, extent
from spanwatch.thermal.readings.faults import trusted, usable
from spanwatch.thermal.readings.ieee738_baseline import column
from spanwatch.thermal.twin import correction, physics, transfer
from spanwatch.thermal.twin.fitting import FULL, QUICK, Effort, Fit, fit_physics
from spanwatch.thermal.twin.margins import Margins, rating_errors, unexplained_heat
from spanwatch.thermal.twin.measurements import MIN_ROWS, measured_days, training_data
from spanwatch.thermal.twin.parameters import NAMES, PARAMETERS, physical
from spanwatch.thermal.twin.physics import Inputs

_INPUTS = (
    *("current_a", "air_temp_c", "wind_speed_ms", "wind_dir_deg"),
    *("irradiance_wm2", "humidity_pct", "precipitation_mmh"),
)


@dataclass
class Trained:
    """`held_out` has the out-of-fold estimates, one per row of the span."""

    held_out: np.ndarray
    artifact: Artifact | None
    parameters: pd.DataFrame
    notes: list[str] = field(default_factory=list)


class Tested(NamedTuple):
    """Out-of-fold estimates, °C, and rating errors, by row; and each fold's parameter scores."""

    held_out: np.ndarray
    errors: np.ndarray
    scores: np.ndarray


def cross_validate(
    span: pd.DataFrame,
    site: StationSettings,
    folds: Sequence[Fold],
    donors: pd.DataFrame | None = None,
    mapper: Mapper = map,
) -> Tested:
    """Test each fold's rows with a twin that was fitted on its training rows alone.

    span: one station's thermal_readings with its thermal_baseline, in order of time.
    donors: what was fitted at other stations, which may serve as a prior.
    """
    held_out, errors = np.full((2, len(span)), np.nan)
    scores = []
    if found := training_data(span, site):
        results = mapper(partial(_try_fold, *found, donors), folds)
        for fold, (artifact, estimates, fold_errors) in zip(folds, results, strict=True):
            held_out[fold.test], errors[fold.test] = estimates, fold_errors
            scores += [artifact.arrays["scores"]] if artifact else []
    return Tested(held_out, errors, np.reshape(scores, (len(scores), len(NAMES))))


def train(
    station: str,
    span: pd.DataFrame,
    site: StationSettings,
    folds: Sequence[Fold],
    donors: pd.DataFrame | None = None,
    mapper: Mapper = map,
) -> Trained:
    """Cross-validate on blocked `folds`, and then `calibrate`."""
    return calibrate(
        station, span, site, cross_validate(span, site, folds, donors, mapper), donors, mapper
    )


def calibrate(
    station: str,
    span: pd.DataFrame,
    site: StationSettings,
    tested: Tested,
    donors: pd.DataFrame | None = None,
    mapper: Mapper = map,
) -> Trained:
    """Fit on every sound measurement, and set the margins from the errors on blocked folds."""
    held_out, errors, fold_scores = tested
    found = training_data(span, site)
    if found is None:
        note = (
            f"No twin: it needs a conductor, and {MIN_ROWS} valid measurements of its temperature "
            "beside current, air temperature and wind speed."
        )
        return Trained(held_out, None, pd.DataFrame(columns=PARAMETERS_TABLE.names), [note])
    inputs, measured = found
    everything = Fold(0, np.arange(len(span)), np.arange(0))
    ((artifact, _, _),) = mapper(partial(_try_fold, inputs, measured, donors), [everything])

    _, fitted = unpack(artifact)
    values = physical(fitted.scores, site)
    felt = physics.drive(inputs, values, fitted.axis_deg)
    days = measured_days(inputs.time, measured)
    weathered = site.model_copy(update={"emissivity": site.nominal_emissivity})
    still_air = cautious.temperature(span, weathered, cautious.Bounds.of(span, site))
    margins = replace(
        Margins.calibrate(inputs, errors, values, felt, days, trusted(span)),
        unexplained=unexplained_heat(measured, still_air, inputs.air),
    )
    artifact.meta |= extent(span, np.flatnonzero(np.isfinite(measured)))
    artifact.meta["margins"] = asdict(margins)
    artifact.meta["inputs"] = [name for name in _INPUTS if np.isfinite(column(span, name)).any()]
    notes = []
    if artifact.meta["transferred"]:
        notes.append(
            "The twin's fit starts from other stations' fitted parameters, because that lowered "
            "its error here."
        )
    return Trained(held_out, artifact, _describe(station, artifact, fold_scores, inputs), notes)


def fit(
    span: pd.DataFrame,
    site: StationSettings,
    rows: np.ndarray,
    donors: pd.DataFrame | None = None,
    quick: bool = False,
) -> Artifact | None:
    """A twin from the measurements at positions `rows`. With no margins, it uprates nothing."""
    found = training_data(span, site)
    return _fit(*found, rows, donors, QUICK if quick else FULL) if found else None


def predict(artifact: Artifact, frame: pd.DataFrame) -> np.ndarray:
    """The temperature that the sensor would read in each row, °C; NaN where an input is missing."""
    return _predict(artifact, Inputs.of(usable(frame), unpack(artifact)[0]), slice(None))


def unpack(artifact: Artifact) -> tuple[StationSettings, Fit]:
    """The settings that a twin was fitted under, and its fit."""
    if tuple(artifact.meta.get("parameters", ())) != NAMES:
        raise Refused("this is not a twin of this version of spanwatch; train it again")
    fitted = Fit(artifact.arrays["scores"], artifact.arrays["doubt"], artifact.meta["axis_deg"])
    return StationSettings(**artifact.meta["site"]), fitted


def fitted_under(artifact: Artifact, site: StationSettings) -> bool:
    """Whether the twin describes a line with these settings."""
    return bool(artifact.meta["site"] == _learning_settings(site))


def uncertainty(
    fitted: Fit, site: StationSettings, quantity: Callable[[physics.Values], np.ndarray]
) -> np.ndarray:
    """The standard deviation of `quantity`, in its unit, from the parameters' uncertainty.

    It is propagated to first order, by a small step along each of `fitted.deviations`.
    """
    share = 0.05
    best = quantity(physical(fitted.scores, site))
    variance = np.zeros(len(best))
    for direction in fitted.deviations:
        variance += (quantity(physical(fitted.scores + share * direction, site)) - best) ** 2
    return np.sqrt(variance) / share


def _learning_settings(site: StationSettings) -> dict[str, object]:
    return site.model_dump(mode="json", exclude=set(RATING_ONLY_KEYS))


def _fit(
    inputs: Inputs,
    measured: np.ndarray,
    rows: np.ndarray,
    donors: pd.DataFrame | None,
    effort: Effort,
) -> Artifact | None:
    known = np.full(len(measured), np.nan)
    known[rows] = measured[rows]
    if np.isfinite(known).sum() < MIN_ROWS:
        return None
    prior = transfer.helpful_prior(inputs, known, donors)
    fitted = fit_physics(inputs, known, effort, prior)
    simulated = fitted.simulate(inputs)
    meta = {
        "model": "twin",
        "site": _learning_settings(inputs.site),
        "parameters": list(NAMES),
        "axis_deg": fitted.axis_deg,
        "transferred": prior is not None,
        "margins": asdict(Margins(measured_days(inputs.time, known), 0.0)),
    }
    arrays = {"scores": fitted.scores, "doubt": fitted.deviations}
    return Artifact(meta, arrays | correction.learn(inputs, simulated, known))


def _predict(artifact: Artifact, inputs: Inputs, rows: np.ndarray | slice) -> np.ndarray:
    _, fitted = unpack(artifact)
    simulated = fitted.simulate(inputs)
    return simulated[rows] + correction.predict(artifact.arrays, inputs, simulated, rows)


def _try_fold(
    inputs: Inputs, measured: np.ndarray, donors: pd.DataFrame | None, fold: Fold
) -> tuple[Artifact | None, np.ndarray, np.ndarray]:
    """A fold's twin, and its estimates and rating errors on the fold's test rows."""
    artifact = _fit(inputs, measured, fold.train, donors, FULL)
    if artifact is None or not len(fold.test):
        return artifact, np.full(len(fold.test), np.nan), np.full(len(fold.test), np.nan)
    site, fitted = unpack(artifact)
    errors = rating_errors(inputs, physical(fitted.scores, site), fitted.axis_deg, measured)
    return artifact, _predict(artifact, inputs, fold.test), errors[fold.test]


def _describe(
    station: str, artifact: Artifact, fold_scores: np.ndarray, inputs: Inputs
) -> pd.DataFrame:
    site, fitted = unpack(artifact)
    by_fold = pd.DataFrame([physical(scores, site) for scores in fold_scores], columns=NAMES)
    table = pd.DataFrame(
        {
            "parameter": NAMES,
            "description": [parameter.description for parameter in PARAMETERS],
            "unit": [parameter.unit for parameter in PARAMETERS],
            "value": physical(fitted.scores, site).values(),
            "assumed": physical(np.zeros(len(NAMES)), site).values(),
            "fold_low": by_fold.min().to_numpy(float),
            "fold_high": by_fold.max().to_numpy(float),
        }
    )
    # A parameter that no input acts on was not fitted, and showing it would suggest that it was.
    table = table[np.sum(fitted.deviations**2, axis=0) < 1 - 1e-6]
    weight = float(artifact.arrays.get("correction_weight", 0))
    extras = [("correction_weight", "How much of the learned correction is used", "share", weight)]
    if site.azimuth_deg is None and "wind_dir_deg" in artifact.meta["inputs"]:
        extras.append(("axis", "The line's bearing, found from its cooling", "°", fitted.axis_deg))
    margins = Margins.from_meta(artifact.meta)
    hours = margins.heated_hours
    extras.append(("heated_hours", "Held-out dry hours heated 3 °C or more by current", "h", hours))
    if margins.shortfall is None:
        margin = 100 * (1 - np.exp(-np.nanmean(margins.chance(inputs, np.array(60.0))) / 2))
        extras.append(
            ("rating_margin", "Mean margin on current for held-out errors alone", "%", margin)
        )
    rest = pd.DataFrame(extras, columns=["parameter", "description", "unit", "value"])
    return pd.concat([table, rest], ignore_index=True).assign(station=station)[
        PARAMETERS_TABLE.names
    ]
