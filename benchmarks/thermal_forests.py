"""Accuracy and cost of the thermal models on a project's stations.

    python benchmarks/thermal_forests.py FOLDER [--default-folds 10] [--study]

Prints each model's pooled error on blocked folds, then the forests' fold fits beside
scikit-learn's default forest on the same rows and columns. Times are CPU seconds on one thread.
"""

import argparse
import tempfile
import time
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from spanwatch import BlockedFolds, artifacts, read
from spanwatch.settings.project import Settings
from spanwatch.settings.thermal import StationSettings, ThermalSettings
from spanwatch.thermal import metrics, readings, studies, training
from spanwatch.thermal.regressors import DefaultForest, boxes


def load_span(folder: Path, station: str, settings: Settings) -> pd.DataFrame:
    raw = read(folder / "thermal" / station)
    prepared = readings.prepare(station, raw, settings.stations[station], zone_known=True)
    return readings.training_span(readings.joined(prepared))


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def report_training(
    station: str, span: pd.DataFrame, site: StationSettings, thermal: ThermalSettings
) -> None:
    outcome, seconds = timed(training.train, station, span, site, thermal)
    table = outcome.tables["thermal_metrics"]
    columns = ["model", "rows", "mse", "rmse", "amse", "max_error"]
    print(table.loc[table["fold"].isna(), columns].round(2).to_string(index=False))
    print(outcome.tables["thermal_verdicts"]["verdict"].item())
    with tempfile.TemporaryDirectory() as scratch:
        for name, artifact in outcome.models.items():
            artifacts.save(artifact, Path(scratch) / name)
        size = sum(path.stat().st_size for path in Path(scratch).iterdir())
    print(f"Training: {seconds:.0f} s; artifacts: {size / 1e6:.1f} MB")


def compare_forests(span: pd.DataFrame, site: StationSettings, count: int) -> None:
    blocks = BlockedFolds().of(span)
    chosen = [blocks[int((k + 0.5) * len(blocks) / count)] for k in range(count)]
    rows = np.concatenate([fold.test for fold in chosen])
    measured = span["conductor_temp_c"].to_numpy()
    cost = {}
    for name, regressor in {"spanwatch": None, "default": DefaultForest()}.items():
        models = boxes(span, site, regressor)
        estimates, cost[name] = timed(dict, ((m.name, m.out_of_fold(span, chosen)) for m in models))
        errors = ", ".join(
            f"{model} {metrics.score((values - measured)[rows])['rmse']:.2f} °C"
            for model, values in estimates.items()
        )
        print(f"{name}: {count * len(models)} fold fits in {cost[name]:.1f} s; RMSE {errors}")
    print(f"Share of the default forest's time: {cost['spanwatch'] / cost['default']:.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="a project folder with times in a known zone")
    parser.add_argument("--station", help="only this station")
    parser.add_argument(
        "--default-folds",
        type=int,
        choices=range(11),
        default=1,
        help="folds on which to compare with the default forest, at about two minutes each",
    )
    parser.add_argument("--study", action="store_true", help="time the studies too")
    arguments = parser.parse_args()
    text = (arguments.folder / "spanwatch.toml").read_text(encoding="utf-8")
    settings = Settings(**tomllib.loads(text))
    for station in [arguments.station] if arguments.station else settings.stations:
        print(f"\n{station}")
        span, site = load_span(arguments.folder, station, settings), settings.stations[station]
        report_training(station, span, site, settings.thermal)
        if arguments.default_folds:
            compare_forests(span, site, arguments.default_folds)
        if arguments.study:
            outcome, seconds = timed(studies.study, station, span, site, settings.thermal)
            print(outcome.tables["thermal_leakage"].round(2).to_string(index=False))
            print(*outcome.tables["thermal_sensor_days"]["answer"], sep="\n")
            print(f"Studies: {seconds:.0f} s")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
