"""Each station's folds, out-of-fold predictions, metrics and models, and its studies."""

from functools import partial

import dagster as dg
import pandas as pd

from spanwatch.artifacts import Artifact
from spanwatch.assets import jobs
from spanwatch.assets.declare import stored
from spanwatch.assets.thermal import (
    LESSONS,
    MODELS,
    READINGS,
    STATION_ROWS,
    STUDIES,
    learning_site,
    load_span,
    span_needs,
)
from spanwatch.errors import SpanwatchError
from spanwatch.outcome import Outcome
from spanwatch.resources.fingerprints import digest
from spanwatch.resources.materializations import Events
from spanwatch.resources.models import ModelStore
from spanwatch.resources.pool import Pool
from spanwatch.resources.results import Result
from spanwatch.resources.staleness import NEW, Need, plan
from spanwatch.resources.state import State
from spanwatch.resources.update import Update, WarehouseResource
from spanwatch.tables import studies

FOLDS, PREDICTIONS, METRICS = "thermal_folds", "thermal_predictions", "thermal_metrics"
_TRAINING = ("spanwatch.thermal.training", "spanwatch.thermal.readings", "sklearn")
_learned = partial(stored, job=jobs.TRAIN_STATIONS, code=_TRAINING, wrong_site="keep")


def _donors(state: State, station: str) -> dict[str, str]:
    """The fingerprint of each other station's lesson, if this one is short of measurements."""
    if not state.fact(READINGS, station, "needs_donors"):
        return {}
    lessons = {other: done.facts["lesson"] for other, done in state.done[LESSONS].items()}
    return {other: lesson for other, lesson in lessons.items() if lesson and other != station}


def _load_donors(update: Update, station: str) -> pd.DataFrame | None:
    if not (donors := _donors(update.state, station)):
        return None
    with update.read() as session:
        return session.table(LESSONS, station=list(donors))


def _needs(after: str | None, state: State) -> dict[str, Need]:
    """A result rests on the station's span, and on what the asset `after` made of that span."""
    thermal = state.settings.thermal.model_dump(exclude={"columns"})
    needs = {}
    for station, span in span_needs(state).items():
        before = after and (state.fingerprint(after, station), _donors(state, station))
        needs[station] = Need(digest(span.inputs, before), digest(span.settings, thermal))
    return needs


def _read(update: Update, table: str, station: str) -> pd.DataFrame:
    """What an earlier asset made of the present span. If it failed, so does this one."""
    if failed := update.state.failed[table].get(station):
        raise SpanwatchError(failed.error)
    with update.read() as session:
        return session.table(table, station=[station])


def _evidence(models: ModelStore, update: Update, station: str) -> Artifact:
    if failed := update.state.failed[PREDICTIONS].get(station):
        raise SpanwatchError(failed.error)
    (evidence,) = models.load(update.state.fact(PREDICTIONS, station, "models")).values()
    return evidence


@dg.multi_asset(**_learned(FOLDS, deps=STATION_ROWS, needs=partial(_needs, None)))
def thermal_folds(context: dg.AssetExecutionContext, warehouse: WarehouseResource) -> Events:
    """Dividing records into folds."""

    def divide(update: Update, station: str) -> Result:
        from spanwatch.thermal import training

        protocol = update.settings.thermal.protocol
        return Result(training.divide(station, load_span(update, station), protocol))

    yield from warehouse.update_each(context, divide)


@dg.multi_asset(
    **_learned(PREDICTIONS, deps=[*STATION_ROWS, LESSONS, FOLDS], needs=partial(_needs, FOLDS))
)
def thermal_predictions(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource, models: ModelStore, pool: Pool
) -> Events:
    """Testing temperature models."""

    def cross_validate(update: Update, station: str) -> Result:
        from spanwatch.thermal import training

        span, site = load_span(update, station), learning_site(update.state, station)
        folds, donors = _read(update, FOLDS, station), _load_donors(update, station)
        outcome = training.cross_validate(station, span, site, folds, donors, update.map)
        paths = models.save(station, outcome.models)
        return Result(Outcome(outcome.tables), {"models": paths}, list(paths.values()))

    yield from warehouse.update_each(context, cross_validate, pool)


@dg.multi_asset(
    **_learned(
        METRICS,
        "thermal_verdicts",
        deps=[*STATION_ROWS, FOLDS, PREDICTIONS],
        needs=partial(_needs, PREDICTIONS),
    )
)
def thermal_metrics(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource, models: ModelStore
) -> Events:
    """Scoring temperature models."""

    def score(update: Update, station: str) -> Result:
        from spanwatch.thermal import training

        folds, predictions = (_read(update, table, station) for table in (FOLDS, PREDICTIONS))
        evidence = _evidence(models, update, station)
        outcome = training.score(station, load_span(update, station), folds, predictions, evidence)
        scores = outcome.tables.get(METRICS, pd.DataFrame()).itertuples()
        shown = {f"RMSE of {s.model}, °C": round(s.rmse, 3) for s in scores if pd.isna(s.fold)}
        return Result(outcome, shown=shown)

    yield from warehouse.update_each(context, score)


@dg.multi_asset(
    **_learned(
        MODELS,
        then=["thermal_parameters"],
        deps=[*STATION_ROWS, LESSONS, PREDICTIONS],
        needs=partial(_needs, PREDICTIONS),
    )
)
def thermal_models(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource, models: ModelStore, pool: Pool
) -> Events:
    """Training temperature models."""

    def fit(update: Update, station: str) -> Result:
        from spanwatch.thermal import training

        span, site = load_span(update, station), learning_site(update.state, station)
        evidence, donors = _evidence(models, update, station), _load_donors(update, station)
        outcome = training.fit(station, span, site, evidence, donors, update.map)
        paths = models.save(station, outcome.models)
        outcome.tables[MODELS] = training.describe_models(station, outcome.models, paths)
        outcome.models.clear()
        return Result(outcome, {"models": paths}, list(paths.values()))

    yield from warehouse.update_each(context, fit, pool)


def _study_needs(state: State) -> dict[str, Need]:
    return {
        name: Need(
            digest(need.inputs, _donors(state, name)), digest(need.settings, state.settings.zone)
        )
        for name, need in _needs(None, state).items()
    }


@dg.multi_asset(
    **_learned(
        *(table.name for table in studies.TABLES),
        name=STUDIES,
        job=jobs.STUDY_STATIONS,
        deps=[*STATION_ROWS, LESSONS],
        needs=_study_needs,
        code=["spanwatch.thermal.studies", *_TRAINING],
    )
)
def thermal_studies(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource, pool: Pool
) -> Events:
    """Running the studies."""

    def run(update: Update, station: str) -> Result:
        from spanwatch.thermal.studies import study

        span, donors, settings = (
            load_span(update, station),
            _load_donors(update, station),
            update.settings,
        )
        site = learning_site(update.state, station)
        return Result(
            study(station, span, site, settings.thermal, donors, update.map, settings.zone)
        )

    yield from warehouse.update_each(context, run, pool)


def studies_outdated(state: State, station: str) -> bool:
    """Whether a station's studies were made from earlier data, settings or code."""
    return plan(STUDIES, state).stale.get(station, NEW) != NEW
