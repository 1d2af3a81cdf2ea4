"""A station's models: tested fold by fold, scored beside IEEE 738, then fitted to every row."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pandas as pd

from spanwatch.artifacts import Artifact, library_versions
from spanwatch.outcome import Mapper, Outcome
from spanwatch.settings.thermal import StationSettings, ThermalSettings
from spanwatch.tables.thermal import FOLDS, PREDICTIONS
from spanwatch.thermal import folds, forests, held_out, metrics, twin
from spanwatch.thermal.align import HOUR
from spanwatch.thermal.faults import MEASURED
from spanwatch.thermal.folds import Fold

OPTIMISTIC = (
    'protocol = "paper" shuffles the folds, so its predictions and metrics are optimistic. '
    "The verdict, the estimates and the ratings still rest on blocked folds."
)


def train(
    station: str,
    span: pd.DataFrame,
    site: StationSettings,
    thermal: ThermalSettings,
    donors: pd.DataFrame | None = None,
    mapper: Mapper = map,
) -> Outcome:
    """Folds, out-of-fold predictions, metrics, the verdict, and the models to keep."""
    from spanwatch.thermal import verdict  # statsmodels is slow to import, and predict needs none

    if not span[MEASURED].notna().any():
        reason = folds.why_none(span)
        return Outcome({"thermal_verdicts": verdict.untested(station, reason)}, notes=[reason])

    blocks = folds.blocked(span)
    fitted = twin.train(station, span, site, blocks, donors, mapper)
    outcome = Outcome({"thermal_parameters": fitted.parameters}, notes=list(fitted.notes))
    if fitted.artifact is not None:
        outcome.models["twin"] = fitted.artifact

    if blocks:
        problems = forests.problems(span, site.azimuth_deg)
        estimates = out_of_fold(forests.held_out, problems, blocks, mapper)
        blocked = _predictions(station, span, blocks, estimates | {"twin": fitted.held_out})
        rows = np.flatnonzero(folds.learnable(span))
        fit = partial(forests.fit, rows=rows, azimuth_deg=site.azimuth_deg)
        for problem, artifact in zip(problems, mapper(fit, problems), strict=True):
            artifact.meta |= _extent(span, rows)
            outcome.models[problem.model] = artifact
        for model, artifact in outcome.models.items():
            artifact.arrays |= held_out.record(blocked, model)

        shown, predictions = blocks, blocked
        if thermal.protocol == "paper" and (shuffled := folds.shuffled(span)):
            estimates = out_of_fold(forests.held_out_by_default_forest, problems, shuffled, mapper)
            if fitted.artifact is not None:
                estimates["twin"] = twin.cross_validate(span, site, shuffled, donors, mapper)
            shown, predictions = shuffled, _predictions(station, span, shuffled, estimates)
            outcome.notes.append(OPTIMISTIC)
        protocol = "blocked" if shown is blocks else "paper"
        outcome.tables |= {
            "thermal_folds": _describe(station, span, shown, protocol),
            "thermal_predictions": predictions,
            "thermal_metrics": metrics.tabulate(predictions, protocol),
            "thermal_verdicts": verdict.judge(station, blocked),
        }
        if left_out := folds.left_out(span):
            outcome.notes.append(left_out)
    else:
        outcome.notes.insert(0, folds.why_none(span))
        outcome.tables["thermal_verdicts"] = verdict.untested(station, outcome.notes[0])
        outcome.tables["thermal_metrics"] = _baseline_alone(station, span)

    for model, artifact in outcome.models.items():
        artifact.meta |= {"station": station, "model": model, "versions": library_versions()}
    return outcome


def predict(artifact: Artifact, frame: pd.DataFrame) -> np.ndarray:
    """Any saved model's temperature at each row of thermal_readings joined with the baseline."""
    return (twin if artifact.meta["model"] == "twin" else forests).predict(artifact, frame)


def out_of_fold(
    learner: Callable[[tuple[forests.Problem, Fold]], np.ndarray],
    problems: Sequence[forests.Problem],
    splits: Sequence[Fold],
    mapper: Mapper,
) -> dict[str, np.ndarray]:
    """Each model's estimate of every test row, and NaN in the other rows."""
    jobs = [(problem, fold) for problem in problems for fold in splits if len(fold.test)]
    estimates = {problem.model: np.full(len(problem.X), np.nan) for problem in problems}
    for (problem, fold), values in zip(jobs, mapper(learner, jobs), strict=True):
        estimates[problem.model][fold.test] = values
    return estimates


def _predictions(
    station: str, span: pd.DataFrame, splits: Sequence[Fold], estimates: dict[str, np.ndarray]
) -> pd.DataFrame:
    """The test rows for which every model has an estimate."""
    number = np.zeros(len(span), np.int64)
    for fold in splits:
        number[fold.test] = fold.number
    if folds.has_baseline(span):
        estimates = estimates | {"ieee738": span["ieee738_c"].to_numpy(float)}
    present = {
        f"{model}_c": values
        for model, values in estimates.items()
        if np.isfinite(values[number > 0]).mean() >= folds.MIN_COVERAGE
    }
    table = pd.DataFrame(
        {"time": span["time"], "fold": number, "measured_c": span[MEASURED], **present}
    )
    table = table[number > 0].dropna().reset_index(drop=True)
    return table.assign(station=station).reindex(columns=PREDICTIONS.names)


def _baseline_alone(station: str, span: pd.DataFrame) -> pd.DataFrame:
    """IEEE 738 learns nothing, so it can be scored without folds."""
    sound = span[span["flag"].isna()].dropna(subset=[MEASURED, "ieee738_c"])
    table = sound.assign(station=station, measured_c=sound[MEASURED])
    return metrics.tabulate(table.reindex(columns=PREDICTIONS.names), "blocked")


def _describe(
    station: str, span: pd.DataFrame, splits: Sequence[Fold], protocol: str
) -> pd.DataFrame:
    purge_hours = folds.purge_s(span) / HOUR if protocol == "blocked" else 0.0
    time = span["time"]
    rows = [
        (station, fold.number, time.iloc[fold.edges[0]], time.iloc[fold.edges[1]])
        + (len(fold.test), len(fold.train), purge_hours, protocol)
        for fold in splits
    ]
    return pd.DataFrame(rows, columns=FOLDS.names)


def _extent(span: pd.DataFrame, rows: np.ndarray) -> dict[str, object]:
    return {
        "trained_from": span["time"].iloc[rows[0]].isoformat(),
        "trained_to": span["time"].iloc[rows[-1]].isoformat(),
        "rows": len(rows),
    }
