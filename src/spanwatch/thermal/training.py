"""A station's models: tested fold by fold, scored beside IEEE 738, then fitted to every row."""

from collections.abc import Sequence
from operator import methodcaller
from typing import Any

import numpy as np
import pandas as pd

from spanwatch.artifacts import Artifact, library_versions
from spanwatch.clocks.zones import HOUR_S
from spanwatch.language import tr
from spanwatch.outcome import Mapper, Outcome
from spanwatch.settings.thermal import StationSettings, ThermalSettings
from spanwatch.tables.ratings import PARAMETERS
from spanwatch.tables.thermal import FOLDS, METRICS, PREDICTIONS, VERDICTS
from spanwatch.thermal import accuracy, folds, metrics, verdict
from spanwatch.thermal.estimates import predict as predict
from spanwatch.thermal.estimator import TooFewRows
from spanwatch.thermal.folds import BlockedFolds, Fold
from spanwatch.thermal.readings.faults import MEASURED
from spanwatch.thermal.regressors import DefaultForest, boxes
from spanwatch.thermal.twin.regressor import Tested, Twin
from spanwatch.thermal.twin.transfer import shared_scores

EVIDENCE = "evidence"
OPTIMISTIC = tr(
    'protocol = "paper" shuffles the folds, so its predictions and metrics are optimistic. '
    "The verdict, the estimates and the ratings still use blocked folds."
)
WAITING = tr(
    "Too few rows for {folds} folds: models learn only from days that have ended, in UTC, "
    "and none of those has a valid conductor temperature yet.",
    folds=folds.FOLDS,
)
TRANSFERRED = tr(
    "The twin's fit starts from other stations' fitted parameters, because that lowered its error "
    "here."
)


def train(
    station: str,
    span: pd.DataFrame,
    site: StationSettings,
    thermal: ThermalSettings,
    donors: pd.DataFrame | None = None,
    mapper: Mapper = map,
) -> Outcome:
    """Folds, out-of-fold predictions, metrics, the verdict, and the models to keep.

    `span` is a station's readings beside their baseline, as `readings.training_span` gives them,
    and `donors` the rows of thermal_lessons from other stations. Temperatures are in °C.
    """
    tested = evaluate(station, span, site, thermal.protocol, donors, mapper)
    outcome = fit(station, span, site, tested.models[EVIDENCE], donors, mapper)
    outcome.tables |= tested.tables
    outcome.notes[:0] = tested.notes
    return outcome


def evaluate(
    station: str,
    span: pd.DataFrame,
    site: StationSettings,
    protocol: str,
    donors: pd.DataFrame | None = None,
    mapper: Mapper = map,
    regressor: Any = None,
) -> Outcome:
    """`divide`, `cross_validate` and `score`, which the assets take one at a time."""
    division = divide(station, span, protocol)
    table = division.tables.get(FOLDS.name, pd.DataFrame(columns=FOLDS.names))
    tested = cross_validate(station, span, site, table, donors, mapper, regressor)
    predictions, evidence = tested.tables.get(PREDICTIONS.name), tested.models[EVIDENCE]
    tested.tables |= division.tables | score(station, span, table, predictions, evidence).tables
    tested.notes += division.notes
    return tested


def divide(station: str, span: pd.DataFrame, protocol: str, waiting: bool = False) -> Outcome:
    """thermal_folds: ten blocks in time, or under `protocol = "paper"` ten shuffled folds.

    `waiting` says that temperatures have been measured, but that none is in `span` yet.
    """
    if not (blocks := BlockedFolds().of(span)):
        return Outcome(notes=[WAITING if waiting else folds.why_none(span)])
    shuffled = folds.shuffled(span) if protocol == "paper" else []
    how = (0.0, "paper") if shuffled else (BlockedFolds().purge_s(span) / HOUR_S, "blocked")
    rows = [
        (station, number, *span["time"].iloc[list(edges)], len(test), len(train), *how)
        for number, train, test, edges in shuffled or blocks
    ]
    table = pd.DataFrame(rows, columns=FOLDS.names)
    notes = [OPTIMISTIC if shuffled else None, folds.left_out(span)]
    return Outcome({FOLDS.name: table}, notes=[note for note in notes if note])


def cross_validate(
    station: str,
    span: pd.DataFrame,
    site: StationSettings,
    fold_table: pd.DataFrame,
    donors: pd.DataFrame | None = None,
    mapper: Mapper = map,
    regressor: Any = None,
) -> Outcome:
    """thermal_predictions: each model's estimates on the folds of `fold_table`, out of fold.

    Verdicts and margins never use shuffled folds, so the estimates on blocked ones come with
    it whatever the protocol, as the artifact `EVIDENCE`. `regressor` takes the forests' place.
    """
    shuffled = (fold_table["protocol"] == "paper").any()
    if not (blocks := BlockedFolds().of(span, None if shuffled else fold_table)):
        return Outcome(models={EVIDENCE: Artifact()})

    def held_out(splits: Sequence[Fold], learner: Any) -> tuple[pd.DataFrame, Tested]:
        """The test rows for which every model has an estimate, and the twin's test."""
        twin = Twin.of(site, donors=donors).cross_validate(span, splits, mapper)
        estimates = {"twin_c": twin.held_out}
        for box in boxes(span, site, learner):
            estimates[f"{box.name}_c"] = box.out_of_fold(span, splits, mapper)
        if folds.has_baseline(span):
            estimates["ieee738_c"] = span["ieee738_c"].to_numpy(float)
        number = folds.by_row(span, splits, (fold.number for fold in splits))
        table = span[["time"]].assign(fold=number, measured_c=span[MEASURED], **estimates)
        table = table.dropna(subset="fold").astype({"fold": int}).assign(station=station)
        table = table.loc[:, table.notna().mean() >= folds.MIN_COVERAGE].dropna(ignore_index=True)
        return table.reindex(columns=PREDICTIONS.names), twin

    predictions, twin = held_out(blocks, regressor)
    arrays = {name: predictions[name].to_numpy() for name in PREDICTIONS.names[2:]}
    arrays |= {"errors": twin.errors, "scores": twin.scores}
    arrays["time"] = predictions["time"].to_numpy("datetime64[us]")
    if shuffled:
        learner = DefaultForest() if regressor is None else regressor
        predictions, _ = held_out(folds.shuffled(span), learner)
    return Outcome(
        {PREDICTIONS.name: predictions}, {EVIDENCE: Artifact({"station": station}, arrays)}
    )


def fit(
    station: str,
    span: pd.DataFrame,
    site: StationSettings,
    evidence: Artifact,
    donors: pd.DataFrame | None = None,
    mapper: Mapper = map,
) -> Outcome:
    """The models, fitted to every valid row of `span`, and thermal_parameters.

    `evidence` is the artifact that `cross_validate` made of the same span. It sets their margins.
    """
    if not span[MEASURED].notna().any():
        return Outcome()
    outcome = Outcome({PARAMETERS.name: pd.DataFrame(columns=PARAMETERS.names)})
    learn = methodcaller("fit_span", span)
    try:
        (twin,) = mapper(learn, [Twin.of(site, donors=donors)])
    except TooFewRows as why:
        outcome.notes.append(str(why))
    else:
        twin.set_margins(evidence.arrays.get("errors", np.full(len(span), np.nan)))
        parameters = twin.describe(evidence.arrays.get("scores", ())).assign(station=station)
        outcome.tables[PARAMETERS.name] = parameters[PARAMETERS.names]
        outcome.models[twin.name] = twin.artifact_
        if twin.artifact_.meta["transferred"]:
            outcome.notes.append(TRANSFERRED)
    if evidence.arrays:
        extent = folds.extent(span, folds.learnable(span))
        for box in mapper(learn, boxes(span, site)):
            outcome.models[box.name] = box.artifact()
            outcome.models[box.name].meta |= extent
        for model, artifact in outcome.models.items():
            artifact.meta["accuracy"] = accuracy.summary(span, _blocked(evidence), model)
    for model, artifact in outcome.models.items():
        artifact.meta |= {"station": station, "model": model, "versions": library_versions()}
    return outcome


def score(
    station: str,
    span: pd.DataFrame,
    fold_table: pd.DataFrame,
    predictions: pd.DataFrame | None,
    evidence: Artifact,
    waiting: bool = False,
) -> Outcome:
    """thermal_metrics of the `predictions`, and thermal_verdicts from the blocked `evidence`."""
    if not fold_table.empty:
        scores = metrics.tabulate(predictions, fold_table["protocol"].iloc[0])
        judged = verdict.judge(station, _blocked(evidence))
        return Outcome({METRICS.name: scores, VERDICTS.name: judged})
    why = WAITING if waiting else folds.why_none(span)
    tables = {VERDICTS.name: verdict.untested(station, why)}
    if span[MEASURED].notna().any():
        # IEEE 738 learns nothing, so it can be scored without folds.
        sound = span[span["flag"].isna()].dropna(subset=[MEASURED, "ieee738_c"])
        sound = sound.assign(station=station, measured_c=sound[MEASURED])
        tables[METRICS.name] = metrics.tabulate(sound.reindex(columns=PREDICTIONS.names), "blocked")
    return Outcome(tables)


def shared_prior(station: str, span: pd.DataFrame, site: StationSettings) -> Outcome:
    """thermal_lessons: the twin's parameters that other stations can start from, as scores."""
    try:
        scores = shared_scores(*Twin.of(site).arrays(span))
    except TooFewRows:
        scores = {}
    rows = [(station, *pair) for pair in scores.items()]
    table = pd.DataFrame(rows, columns=["station", "parameter", "value"])
    return Outcome({"thermal_lessons": table})


def _blocked(evidence: Artifact) -> pd.DataFrame:
    """thermal_predictions as it is on blocked folds, whatever the protocol."""
    return pd.DataFrame({name: evidence.arrays[name] for name in PREDICTIONS.names[1:]})
