"""The thermal paper's experiments on one station, each as a table."""

import pandas as pd

from spanwatch.language import tr
from spanwatch.outcome import Mapper, Outcome
from spanwatch.settings.thermal import StationSettings, ThermalSettings
from spanwatch.tables.studies import TABLES
from spanwatch.thermal import folds
from spanwatch.thermal.studies import critical_days
from spanwatch.thermal.studies.bench import Bench
from spanwatch.thermal.studies.inputs import rank_inputs
from spanwatch.thermal.studies.other_learners import leakage, learners
from spanwatch.thermal.studies.training_length import learning_curve, sensor_days


def study(
    station: str,
    span: pd.DataFrame,
    site: StationSettings,
    thermal: ThermalSettings,
    donors: pd.DataFrame | None = None,
    mapper: Mapper = map,
    timezone: str = "UTC",
) -> Outcome:
    """Every study that the record allows. Folds are blocked whatever `thermal.protocol` says."""
    tables: dict[str, pd.DataFrame] = {}
    notes = []
    if folds.has_baseline(span):
        tables |= critical_days.find(station, span, timezone)
    elif len(span):
        notes.append(tr("With no IEEE 738 estimate, only the black box is studied."))

    if blocks := folds.BlockedFolds().of(span):
        bench = Bench(span, site, blocks, mapper)
        ranked, input_curve, forest_scores = rank_inputs(bench)
        curve = learning_curve(bench, donors)
        tables |= {
            "thermal_importance": ranked,
            "thermal_input_curve": input_curve,
            "thermal_learning_curve": curve,
            "thermal_sensor_days": sensor_days(curve),
            "thermal_learners": learners(bench, forest_scores),
            "thermal_leakage": leakage(bench, forest_scores),
        }
    else:
        notes = [folds.why_none(span)]

    declared = {
        table.name: tables[table.name].assign(station=station).reindex(columns=table.names)
        for table in TABLES
        if table.name in tables
    }
    return Outcome(declared, notes=notes)
