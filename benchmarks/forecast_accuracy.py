"""Backtest the icing forecasts on a project folder: python benchmarks/forecast_accuracy.py DIR

The figures are computed here from the rows of `icing_backtest`, not taken from its metrics.
"""

import sys
import time
from pathlib import Path

import pandas as pd

from spanwatch.exports.convert import read
from spanwatch.exports.files import is_export, stem
from spanwatch.exports.options import options_for
from spanwatch.forecast.sample import Member, choose
from spanwatch.forecast.training import train
from spanwatch.icing.archive import classify
from spanwatch.icing.terminal import analyse
from spanwatch.settings.project import load_settings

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


def scores(rows: pd.DataFrame) -> pd.Series:
    persistence = (rows["now_mm"] - rows["measured_mm"]).abs().mean()
    errors = {name: (rows[f"{name}_mm"] - rows["measured_mm"]).abs().mean() for name in MODELS}
    covered = rows["measured_mm"].between(rows["low_mm"], rows["high_mm"])
    return pd.Series(
        {"rows": len(rows), "persistence_mm": persistence}
        | {name: error / persistence for name, error in errors.items()}
        | {"coverage_pct": 100 * covered.mean()}
    )


def main(folder: Path) -> None:
    tables = icing_tables(folder)
    readings = tables["icing_readings"]
    terminals = tables["icing_terminals"].itertuples()
    chosen = choose(Member(row.terminal, row.events > 0, row.readings) for row in terminals)
    sample = readings[readings["terminal"].isin([member.name for member in chosen])]
    began = time.process_time()
    outcome = train(
        sample, *(tables[f"icing_{name}"] for name in ("events", "clusters", "segments"))
    )
    print(f"Trained and backtested in {time.process_time() - began:.1f} CPU-seconds")
    if (backtest := outcome.tables.get("icing_backtest")) is not None:
        scored = backtest[backtest[["now_mm", "measured_mm"]].max(axis=1) > 1]
        print("Mean absolute error as a share of persistence's:")
        print(scored.groupby("hours_ahead").apply(scores).round(3).to_string())
    print(*outcome.tables["icing_backtest_verdicts"]["verdict"], sep="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
