"""Backtest the model on an archive, and fit the one that live forecasts use."""

from collections.abc import Mapping, Sequence
from operator import lt

import numpy as np
import pandas as pd

from spanwatch.forecast.archive import Archive, build
from spanwatch.forecast.backtest import Backtest, run_backtest, scores
from spanwatch.forecast.backtest.folds import storm_folds
from spanwatch.forecast.causal import ICED_MM
from spanwatch.forecast.models.event_types import type_shares
from spanwatch.forecast.models.model import fit_model
from spanwatch.forecast.models.shipped import Shipped
from spanwatch.forecast.weather import HORIZON, MEASURED, QUANTITIES, TEMP
from spanwatch.icing.archive import event_types
from spanwatch.language import tr
from spanwatch.outcome import Mapper, Outcome
from spanwatch.settings.icing import IcingSettings
from spanwatch.tables.forecast import BACKTEST, BACKTEST_METRICS, BACKTEST_VERDICTS

MODEL_NAME = "icing_forecast"
MIN_EVENTS = 5
FOLDS = 6


def train_on(
    terminals: Sequence[Mapping[str, pd.DataFrame]], icing: IcingSettings, mapper: Mapper = map
) -> Outcome:
    """`train` on the tables that `analyse` gives for each of these terminals.

    Their events are classified among themselves, so no event elsewhere can change the model.
    """
    if not terminals:
        return _untrained(tr("it needs more days of readings"))
    readings, events, features, segments = (
        pd.concat([tables[f"icing_{name}"] for tables in terminals], ignore_index=True)
        for name in ("readings", "events", "features", "segments")
    )
    return train(readings, events, event_types(features, icing), segments, mapper)


def train(
    readings: pd.DataFrame,
    events: pd.DataFrame,
    clusters: pd.DataFrame,
    segments: pd.DataFrame,
    mapper: Mapper = map,
) -> Outcome:
    """Backtest the model with whole storms held out, and then fit it to all the storms.

    The frames are the icing tables of the same names, for one terminal or many, with thicknesses
    in mm. `mapper` may spread the folds over workers. Returns the model `icing_forecast`, and
    `icing_backtest` with its metrics and verdicts; with too little ice, only a verdict.
    """
    archive = build(readings, events, clusters, segments)
    count = len(archive.events["start"]) if archive else 0
    if archive is None or count < MIN_EVENTS:
        return _untrained(
            tr(
                "it needs {least} events over {mm:g} mm, and there were {count} until the "
                "midnight up to which it learns",
                least=MIN_EVENTS,
                mm=ICED_MM,
                count=count,
            )
        )
    if archive.step_hours > HORIZON:
        return _untrained(tr("the readings are more than {hours} hours apart", hours=HORIZON))
    backtests = run_backtest(archive, storm_folds(archive, FOLDS), mapper)
    model = fit_model(archive, np.arange(len(archive.cases))) if False in backtests else None
    if model is None:
        return _untrained(tr("too little ice is left to learn from once a storm is held out"))

    shipped = Shipped(
        model,
        {key: backtest.band for key, backtest in backtests.items()},
        {
            key: lt(*scores.brier_scores(archive, backtest, key))
            for key, backtest in backtests.items()
        },
        type_shares(archive.type, archive.event),
        _quantities(archive) if True in backtests else np.zeros(len(QUANTITIES), dtype=bool),
        archive.states_kinds,
        archive.thickest_mm,
    )
    metrics = scores.metrics_table(archive, backtests)
    tables = {
        BACKTEST.name: scores.backtest_table(archive, backtests),
        BACKTEST_METRICS.name: metrics,
        BACKTEST_VERDICTS.name: scores.verdicts_table(archive, backtests, metrics),
    }
    return Outcome(tables, {MODEL_NAME: shipped.to_artifact()}, _notes(archive, backtests))


def _untrained(cause: str) -> Outcome:
    sentence = tr("No icing forecast model was trained or backtested: {cause}.", cause=cause)
    verdict = pd.DataFrame({"position": [1], "topic": ["skill"], "verdict": [sentence]})
    return Outcome({BACKTEST_VERDICTS.name: verdict}, notes=[sentence])


def _quantities(archive: Archive) -> np.ndarray:
    """Which quantities were logged in at least a fifth of the hours that have a temperature."""
    known = np.isfinite(archive.cases.weather[:, MEASURED])
    return known[known[:, TEMP]].mean(axis=0) >= 0.2


def _notes(archive: Archive, backtests: dict[bool, Backtest]) -> list[str]:
    notes = []
    if True not in backtests:
        notes.append(
            tr(
                "The archive has too little ice with an air temperature at least every 6 hours, so "
                "the forecast model learned from thickness alone."
            )
        )
    if left_out := len(archive.cases) - len(backtests[False].rows):
        notes.append(
            tr(
                "{some} of {all} past forecasts were left out of the backtest, "
                "because the other storms hold too little ice to train on.",
                some=left_out,
                all=len(archive.cases),
            )
        )
    return notes
