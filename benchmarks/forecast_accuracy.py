"""Backtest the icing forecasts on a project folder: python benchmarks/forecast_accuracy.py DIR

The figures are computed here from the rows of `icing_backtest`, not taken from its metrics. Where
the terminals state the kind of precipitation, the backtest is run again without it. Two terminals
are also each forecast by a model that was trained only on the other.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

from spanwatch.exports.convert import read
from spanwatch.exports.files import is_export, stem
from spanwatch.exports.options import options_for
from spanwatch.forecast.archive import build
from spanwatch.forecast.cases import KNOTS
from spanwatch.forecast.models.model import fit_model
from spanwatch.forecast.sample import Member, choose
from spanwatch.forecast.training import train
from spanwatch.icing.archive import classify
from spanwatch.icing.terminal import analyse
from spanwatch.register.load import load_settings

MODELS = ["physics", "forecast"]


def icing_tables(folder: Path) -> dict[str, pd.DataFrame]:
    settings = load_settings(folder / "spanwatch.toml")
    files = sorted(path for path in (folder / "icing").iterdir() if is_export(Path(path.name)))
    raw = pd.concat(read(path, options_for(settings, "icing", stem(path))) for path in files)
    outcomes = [
        analyse(name, rows, settings.icing, settings.terminal(name), settings.zone).tables
        for name, rows in raw.groupby("series", observed=True)
    ]
    tables = {name: pd.concat(each[name] for each in outcomes) for name in outcomes[0]}
    archive = (tables[f"icing_{name}"] for name in ("events", "features", "event_curves"))
    return tables | classify(*archive, settings.icing).tables


def errors(rows: pd.DataFrame) -> pd.Series:
    rows = rows[rows[["now_mm", "measured_mm"]].max(axis=1) > 1]
    persistence = (rows["now_mm"] - rows["measured_mm"]).abs().mean()
    error = {name: (rows[f"{name}_mm"] - rows["measured_mm"]).abs().mean() for name in MODELS}
    covered = rows["measured_mm"].between(rows["low_mm"], rows["high_mm"])
    return pd.Series(
        {"rows": len(rows), "persistence_mm": persistence}
        | {name: mm / persistence for name, mm in error.items()}
        | {"coverage_pct": 100 * covered.mean()}
    )


def growth(rows: pd.DataFrame) -> pd.Series:
    """`capped_pct` counts no more of a forecast than grew, as the report does."""
    grew, expected = (rows[name] - rows["now_mm"] for name in ("measured_mm", "forecast_mm"))
    storm, alarm = grew >= 2, expected >= 1
    return pd.Series(
        {
            "cases_of_2_mm": storm.sum(),
            "growth_forecast_pct": 100 * expected[storm].mean() / grew[storm].mean(),
            "capped_pct": 100 * expected.clip(0, grew)[storm].mean() / grew[storm].mean(),
            "forecasts_of_1_mm": alarm.sum(),
            "came_true_pct": 100 * (grew[alarm] >= 0.5).mean(),
        }
    )


def backtest(readings: pd.DataFrame, *others: pd.DataFrame) -> None:
    began = time.process_time()
    outcome = train(readings, *others)
    print(f"Trained and backtested in {time.process_time() - began:.1f} CPU-seconds")
    if (rows := outcome.tables.get("icing_backtest")) is not None:
        print("Mean absolute error as a share of persistence's:")
        print(rows.groupby("hours_ahead").apply(errors).round(3).to_string())
        print("Growth:")
        print(rows.groupby(["weather", "hours_ahead"]).apply(growth).round(1).to_string())
    print(*outcome.tables["icing_backtest_verdicts"]["verdict"], sep="\n")


def from_the_other_terminal(*tables: pd.DataFrame) -> pd.DataFrame:
    """Forecasts for 24 hours ahead, with observed weather."""
    archive, day = build(*tables), KNOTS.tolist().index(24)
    scored = archive.cases.has_weather() & np.isfinite(archive.measured[day])
    frames = []
    for code, name in enumerate(archive.terminals):
        model = fit_model(archive, np.flatnonzero(archive.terminal != code))
        rows = np.flatnonzero(scored & (archive.terminal == code))
        columns = {
            "terminal": name,
            "now_mm": archive.cases.now[rows],
            "measured_mm": archive.measured[day, rows],
            "forecast_mm": model.predict(archive.cases.take(rows), True, KNOTS).mm[day],
        }
        frames.append(pd.DataFrame(columns))
    return pd.concat(frames, ignore_index=True)


def main(folder: Path) -> None:
    tables = icing_tables(folder)
    readings = tables["icing_readings"]
    terminals = tables["icing_terminals"].itertuples()
    chosen = choose(Member(row.terminal, row.events > 0, row.readings) for row in terminals)
    sample = readings[readings["terminal"].isin([member.name for member in chosen])]
    others = [tables[f"icing_{name}"] for name in ("events", "clusters", "segments")]
    backtest(sample, *others)
    if sample["precipitation_type"].notna().any():
        print("\nWith no precipitation_type:")
        backtest(sample.drop(columns="precipitation_type"), *others)
    if len(chosen) == 2:
        rows = from_the_other_terminal(sample, *others)
        both = pd.concat([rows, rows.assign(terminal="both")], ignore_index=True)
        print("\nTrained only on the other terminal, 24 hours ahead:")
        print(both.groupby("terminal").apply(growth).round(1).to_string())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
