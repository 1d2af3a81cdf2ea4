"""Each station's priors, folds, out-of-fold predictions, metrics, models and studies.

They are made while new readings arrive. Each gives way, storing nothing, if the rows that it reads
or the results that it builds on are no longer those that its fingerprint names.
"""

from functools import partial

import dagster as dg
import pandas as pd

from spanwatch.artifacts import Artifact
from spanwatch.assets import jobs
from spanwatch.assets.declare import stored
from spanwatch.assets.thermal.readings import (
    MODELS,
    READINGS,
    STATION_ROWS,
    STUDIES,
    last_site,
    learning_settings,
    reading_settings,
)
from spanwatch.clocks.zones import DAY_S
from spanwatch.errors import SpanwatchError
from spanwatch.fingerprints import digest, frame_digest
from spanwatch.outcome import Outcome
from spanwatch.resources.materializations import Events
from spanwatch.resources.models import ModelStore
from spanwatch.resources.pool import Pool
from spanwatch.resources.results import Result, Superseded
from spanwatch.resources.staleness import NEW, RULES, Need, plan
from spanwatch.resources.state import State
from spanwatch.resources.stretches import load_stretches
from spanwatch.resources.update import Update, WarehouseResource
from spanwatch.tables import studies

PRIORS, FOLDS, PREDICTIONS = "thermal_lessons", "thermal_folds", "thermal_predictions"
METRICS = "thermal_metrics"
_learned = partial(stored, job=jobs.TRAIN_STATIONS, wrong_site="keep")


def _span_needs(which: str, state: State) -> dict[str, Need]:
    return {
        station: Need(
            (done.facts.get(which) or {}).get("fingerprint", ""), learning_settings(state, station)
        )
        for station, done in state.done[READINGS].items()
    }


def _load_span(update: Update, station: str, which: str = "training") -> pd.DataFrame:
    """The readings and baseline of the span that was planned, if they are still the same."""
    from spanwatch.thermal.readings import cuts, training_span

    state, done = update.state, update.state.done[READINGS][station]
    if (done.settings, done.code) != (
        reading_settings(state, station),
        RULES[READINGS].code_version,
    ):
        _require(state, READINGS, station)
    span = done.facts[which] or {"since": 0, "until": -1}
    with update.read() as session:
        days = load_stretches(session, READINGS, [station])[station]
        frame = session.frame(
            """FROM thermal_readings JOIN thermal_baseline USING (station, time) WHERE station = ?
               AND time BETWEEN to_timestamp(?) AND to_timestamp(?) ORDER BY time""",
            [station, span["since"], span["until"]],
        )
    if done.facts[which] and not cuts.Span(**span).is_in(days):
        raise Superseded
    return training_span(frame)


def _require(state: State, step: str, station: str) -> None:
    """Fail if an earlier step failed, and give way if it has yet to catch up."""
    if failed := state.failed[step].get(station):
        raise SpanwatchError(failed.error)
    if station in plan(step, state).stale:
        raise Superseded


def _donors(state: State, station: str) -> dict[str, str]:
    """The fingerprints of other stations' priors, if this one is short of measurements.

    Priors count from the cut after their own, so that all of a day's new ones count at once: at
    this station's cut or, if it has fallen silent, at the newest of any station.
    """
    if not state.fact(READINGS, station, "needs_donors"):
        return {}
    own = state.fact(READINGS, station, "cut")
    newest = max(done.facts.get("cut", own) for done in state.done[READINGS].values())
    end = (own if own >= newest - DAY_S else newest) - DAY_S
    facts = {other: done.facts for other, done in state.done[PRIORS].items() if other != station}
    return {other: f["prior"] for other, f in facts.items() if f.get("until", end) < end}


def _load_donors(update: Update, station: str) -> pd.DataFrame | None:
    if not (donors := _donors(update.state, station)):
        return None
    with update.read() as session:
        return session.table(PRIORS, station=list(donors))


def _needs(after: str | None, state: State) -> dict[str, Need]:
    """A result depends on the station's span, and on what the asset `after` made of that span."""
    needs, protocol = {}, state.settings.thermal.protocol
    for station, span in _span_needs("training", state).items():
        before = after and (state.fingerprint(after, station), _donors(state, station))
        inputs = digest(span.inputs, _waiting(state, station), before)
        needs[station] = Need(inputs, digest(span.settings, protocol))
    return needs


def _waiting(state: State, station: str) -> bool:
    return bool(state.fact(READINGS, station, "waiting"))


def _read(update: Update, table: str, station: str) -> pd.DataFrame:
    _require(update.state, table, station)
    with update.read() as session:
        return session.table(table, station=[station])


def _evidence(models: ModelStore, update: Update, station: str) -> Artifact:
    _require(update.state, PREDICTIONS, station)
    (evidence,) = models.load(update.state.fact(PREDICTIONS, station, "models")).values()
    return evidence


@dg.multi_asset(**_learned(PRIORS, deps=STATION_ROWS, needs=partial(_span_needs, "prior")))
def thermal_lessons(context: dg.AssetExecutionContext, warehouse: WarehouseResource) -> Events:
    """Fitting priors for other stations."""

    def fit(update: Update, station: str) -> Result:
        from spanwatch.thermal.twin.transfer import shared_prior

        span, site = _load_span(update, station, "prior"), last_site(update.state, station)
        outcome = shared_prior(station, span, site)
        if (priors := outcome.tables[PRIORS]).empty:
            return Result(outcome)
        until = update.state.fact(READINGS, station, "prior")["until"]
        return Result(outcome, {"prior": frame_digest(priors), "until": until})

    yield from warehouse.update_each(context, fit)


@dg.multi_asset(**_learned(FOLDS, deps=STATION_ROWS, needs=partial(_needs, None)))
def thermal_folds(context: dg.AssetExecutionContext, warehouse: WarehouseResource) -> Events:
    """Dividing records into folds."""

    def divide(update: Update, station: str) -> Result:
        from spanwatch.thermal import training

        span, protocol = _load_span(update, station), update.settings.thermal.protocol
        return Result(training.divide(station, span, protocol, _waiting(update.state, station)))

    yield from warehouse.update_each(context, divide)


@dg.multi_asset(
    **_learned(PREDICTIONS, deps=[*STATION_ROWS, PRIORS, FOLDS], needs=partial(_needs, FOLDS))
)
def thermal_predictions(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource, models: ModelStore, pool: Pool
) -> Events:
    """Testing temperature models."""

    def cross_validate(update: Update, station: str) -> Result:
        from spanwatch.thermal import training

        span, site = _load_span(update, station), last_site(update.state, station)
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
        span, waiting = _load_span(update, station), _waiting(update.state, station)
        outcome = training.score(station, span, folds, predictions, evidence, waiting)
        scores = outcome.tables.get(METRICS, pd.DataFrame()).itertuples()
        shown = {f"RMSE of {s.model}, °C": round(s.rmse, 3) for s in scores if pd.isna(s.fold)}
        return Result(outcome, shown=shown)

    yield from warehouse.update_each(context, score)


@dg.multi_asset(
    **_learned(
        MODELS,
        then=["thermal_parameters"],
        deps=[*STATION_ROWS, PRIORS, PREDICTIONS],
        needs=partial(_needs, PREDICTIONS),
    )
)
def thermal_models(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource, models: ModelStore, pool: Pool
) -> Events:
    """Training temperature models."""

    def fit(update: Update, station: str) -> Result:
        from spanwatch.thermal import training

        span, site = _load_span(update, station), last_site(update.state, station)
        evidence, donors = _evidence(models, update, station), _load_donors(update, station)
        outcome = training.fit(station, span, site, evidence, donors, update.map)
        paths = models.save(station, outcome.models)
        outcome.tables[MODELS] = training.describe_models(station, outcome.models, paths)
        outcome.models.clear()
        facts = {"models": paths, "trained_for": learning_settings(update.state, station)}
        return Result(outcome, facts, list(paths.values()))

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
        deps=[*STATION_ROWS, PRIORS],
        needs=_study_needs,
    )
)
def thermal_studies(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource, pool: Pool
) -> Events:
    """Running the studies."""

    def run(update: Update, station: str) -> Result:
        from spanwatch.thermal.studies import study

        span, donors = _load_span(update, station), _load_donors(update, station)
        site, settings = last_site(update.state, station), update.settings
        return Result(
            study(station, span, site, settings.thermal, donors, update.map, settings.zone)
        )

    yield from warehouse.update_each(context, run, pool)


def studies_outdated(state: State, station: str) -> bool:
    """Whether a station's studies were made from earlier data, settings or code."""
    return plan(STUDIES, state).stale.get(station, NEW) != NEW
