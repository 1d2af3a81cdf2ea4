"""Each station's priors, folds, out-of-fold predictions, metrics, models and studies."""

import json
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING

from spanwatch.assets.declare import asset
from spanwatch.assets.thermal import last_site
from spanwatch.clocks.zones import DAY_S
from spanwatch.fingerprints import digest
from spanwatch.outcome import Outcome
from spanwatch.resources.models import by_name, load_models, save_models
from spanwatch.resources.run import Run
from spanwatch.resources.state import State
from spanwatch.resources.steps import NEW, STEPS, Dep, plan
from spanwatch.settings.thermal import RATING_ONLY_KEYS
from spanwatch.tables import studies

if TYPE_CHECKING:
    import pandas as pd

    from spanwatch.artifacts import Artifact

_PRIORS = "thermal_lessons"


def _hardware(state: State, station: str) -> str:
    """The settings that a model depends on, which leaves out those that only ratings use."""
    site = last_site(state, station).model_dump(exclude=set(RATING_ONLY_KEYS))
    return digest(site, str(state.stations[station].hardware_since))


def _model_settings(state: State, station: str) -> object:
    return _hardware(state, station), state.settings.thermal.protocol


def models_in_hand(state: State, station: str) -> list[str]:
    """The paths of the station's models, unless they are of other hardware or training failed."""
    done = state.done["thermal_models"].get(station)
    if not done or done.settings != digest(_hardware(state, station)):
        return []
    training = "thermal_folds", "thermal_predictions", "thermal_models"
    if any(station in state.failed[step] for step in training):
        return []
    return done.files if all(map(state.project.has, done.files)) else []


def _training_rows(state: State, station: str) -> object:
    status = state.stations[station]
    return status.training_hash, status.waiting


def _donors(state: State, station: str) -> dict[str, int]:
    """A hash of each other station's priors, if this one is short of measurements.

    Priors count from the day after their own, so that all of a day's new ones count at once: at
    this station's cutoff or, if it has fallen silent, at the newest of any station.
    """
    if not state.stations[station].needs_donors:
        return {}
    own = state.stations[station].cutoff
    newest = max(status.cutoff for status in state.stations.values())
    end = (own if own >= newest - DAY_S else newest) - DAY_S
    ends = {name: status.prior_until for name, status in state.stations.items() if name != station}
    priors = state.hash_rows(f"FROM {_PRIORS}", by="station")
    return {name: priors[name] for name in sorted(priors) if (ends.get(name) or end) < end}


_TRAINING_ROWS = Dep("thermal_readings", _training_rows)
_DONORS = Dep("thermal_priors", _donors)
_learned = partial(
    asset,
    group="thermal",
    per="station",
    partitioned=True,
    settings=_model_settings,
    wrong_site="keep",
    background=True,
)


def _span(run: Run, station: str, for_priors: bool = False) -> "pd.DataFrame":
    """The rows that the station's models learn from, or those that its priors come from."""
    from spanwatch.thermal.readings import training_span

    status = run.state.stations[station]
    ends = status.training_since, status.training_until
    with run.read() as session:
        frame = session.frame(
            """FROM thermal_readings JOIN thermal_baseline USING (station, time) WHERE station = ?
               AND time BETWEEN to_timestamp(?::DOUBLE) AND to_timestamp(?::DOUBLE)
               ORDER BY time""",
            [station, *((status.prior_since, status.prior_until) if for_priors else ends)],
        )
    return training_span(frame)


def _table(run: Run, name: str, *stations: str) -> "pd.DataFrame":
    with run.read() as session:
        return session.table(name, station=stations)


def _priors(run: Run, station: str) -> "pd.DataFrame | None":
    donors = _donors(run.state, station)
    return _table(run, _PRIORS, *donors) if donors else None


def _held_out(run: Run, station: str) -> "Artifact":
    """What the cross-validation kept of its errors."""
    files = run.state.done["thermal_predictions"][station].files
    (errors,) = load_models(run.project, files).values()
    return errors


@_learned(
    deps=[Dep("thermal_readings", lambda state, name: state.stations[name].prior_hash)],
    tables=[_PRIORS],
    settings=_hardware,
    priority=1,
)
def thermal_priors(run: Run, station: str) -> Outcome:
    """Fitting priors for other stations."""
    from spanwatch.thermal.training import shared_prior

    return shared_prior(
        station, _span(run, station, for_priors=True), last_site(run.state, station)
    )


@_learned(deps=[_TRAINING_ROWS], tables=["thermal_folds"])
def thermal_folds(run: Run, station: str) -> Outcome:
    """Dividing records into folds."""
    from spanwatch.thermal.training import divide

    protocol, waiting = run.settings.thermal.protocol, run.state.stations[station].waiting
    return divide(station, _span(run, station), protocol, waiting)


@_learned(deps=["thermal_folds", _DONORS], tables=["thermal_predictions"], on_cluster=True)
def thermal_predictions(run: Run, station: str) -> Outcome:
    """Testing temperature models."""
    from spanwatch.thermal.training import cross_validate

    span, site = _span(run, station), last_site(run.state, station)
    folds = _table(run, "thermal_folds", station)
    outcome = cross_validate(station, span, site, folds, _priors(run, station), run.map)
    return Outcome(outcome.tables, files=save_models(run.project, station, outcome.models))


@_learned(deps=["thermal_predictions"], tables=["thermal_metrics", "thermal_verdicts"])
def thermal_metrics(run: Run, station: str) -> Outcome:
    """Scoring temperature models."""
    from spanwatch.thermal.training import score

    span, waiting = _span(run, station), run.state.stations[station].waiting
    folds = _table(run, "thermal_folds", station)
    predictions = _table(run, "thermal_predictions", station)
    return score(station, span, folds, predictions, _held_out(run, station), waiting)


@_learned(
    deps=["thermal_predictions", "thermal_folds"],
    tables=["thermal_models", "thermal_parameters"],
    settings=_hardware,
    on_cluster=True,
)
def thermal_models(run: Run, station: str) -> Outcome:
    """Training temperature models."""
    from spanwatch.thermal.training import fit

    span, site = _span(run, station), last_site(run.state, station)
    outcome = fit(station, span, site, _held_out(run, station), _priors(run, station), run.map)
    files = save_models(run.project, station, outcome.models)
    described = []
    for name, path in by_name(files).items():
        meta = outcome.models[name].meta
        trained = (datetime.fromisoformat(meta[end]) for end in ("trained_from", "trained_to"))
        lists = (json.dumps(meta[key]) for key in ("inputs", "versions"))
        described.append((station, name, path, *trained, meta["rows"], *lists))
    return Outcome(outcome.tables | {"thermal_models": described}, notes=outcome.notes, files=files)


@_learned(
    group="studies",
    deps=[_TRAINING_ROWS, _DONORS],
    tables=[table.name for table in studies.TABLES],
    settings=lambda state, name: (_model_settings(state, name), state.settings.zone),
    on_cluster=True,
)
def thermal_studies(run: Run, station: str) -> Outcome:
    """Running the studies."""
    from spanwatch.thermal.studies import study

    span, site = _span(run, station), last_site(run.state, station)
    thermal, zone = run.settings.thermal, run.settings.zone
    return study(station, span, site, thermal, _priors(run, station), run.map, zone)


def studies_outdated(state: State, station: str) -> bool:
    """Whether a station's studies were made from earlier data, settings or code."""
    return plan(STEPS["thermal_studies"], state).stale.get(station, NEW) != NEW
