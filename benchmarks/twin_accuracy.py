"""The twin on a project's stations: blocked folds, a month's training, ratings and transfer.

python benchmarks/twin_accuracy.py FOLDER
"""

import sys
import tomllib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from thermal_forests import load_span, timed

from spanwatch import BlockedFolds, Twin
from spanwatch.settings.project import Settings
from spanwatch.settings.thermal import StationSettings
from spanwatch.thermal import folds, training
from spanwatch.thermal.readings.status import DONOR_DAYS

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from thermal.rating_trials import estimate_and_rate, twin_of


def rmse(span: pd.DataFrame, estimate: Any, rows: Any) -> float:
    return np.sqrt(np.nanmean(np.asarray(estimate - span["conductor_temp_c"])[rows] ** 2))


def accuracy(span: pd.DataFrame, site: StationSettings) -> dict[str, Any]:
    sound = folds.learnable(span)
    trained, training_s = timed(Twin.of(site).cross_validate, span, BlockedFolds().of(span))
    month = (span["time"] < span["time"].iloc[0] + pd.Timedelta(days=30)).to_numpy()
    models, rest = twin_of(span[month], site), sound & ~month
    (estimated, rated), rating_s = timed(estimate_and_rate, span, site, models)
    estimated = span[["time"]].merge(estimated, how="left")
    return {
        "IEEE 738 RMSE": rmse(span, span["ieee738_c"], sound),
        "twin RMSE, blocked folds": rmse(span, trained.held_out, sound),
        "after the month: IEEE 738 RMSE": rmse(span, span["ieee738_c"], rest),
        "after the month: twin RMSE": rmse(span, estimated["estimate_c"], rest),
        "after the month: upper_c covers": (span["conductor_temp_c"] <= estimated["upper_c"])[
            rest
        ].mean(),
        "after the month: rating over static": (rated["rating_a"] / rated["static_a"])[
            ~month
        ].mean(),
        "after the month: rating over ambient-adjusted": (
            rated["rating_a"] / rated["ambient_adjusted_a"]
        )[~month].mean(),
        "all rows: rating over static": (rated["rating_a"] / rated["static_a"]).mean(),
        "CPU s: ten folds": training_s,
        "CPU s: estimates and ratings": rating_s,
    }


def own_priors(station: str, span: pd.DataFrame, site: StationSettings) -> pd.DataFrame:
    first = span["time"] < span["time"].iloc[0] + pd.Timedelta(days=DONOR_DAYS + 1)
    return training.shared_prior(station, span[first], site).tables["thermal_lessons"]


def with_transfer(span: pd.DataFrame, site: StationSettings, donors: pd.DataFrame) -> Any:
    """The mean RMSE on all other days, over six records of each length."""
    day = ((span["time"] - span["time"].iloc[0]) / pd.Timedelta(days=1)).to_numpy()
    sound, arrays, figures = folds.learnable(span), Twin.of(site).arrays(span), {}
    for days in (1, 3):
        for label, priors in (("alone", None), ("with transfer", donors)):
            errors = []
            for first in np.linspace(1, day[-1] - days, 6):
                known = (day >= first) & (day < first + days)
                twin = Twin.of(site, donors=priors, quick=True)
                twin.fit_rows(arrays, np.flatnonzero(known))
                errors.append(rmse(span, twin.predict_span(span), sound & ~known))
            figures[f"{days} days of sensor, {label}: RMSE"] = np.mean(errors)
    return figures


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    settings = Settings(**tomllib.loads((folder / "spanwatch.toml").read_text()))
    spans = {station: load_span(folder, station, settings) for station in settings.stations}
    priors = pd.concat(
        own_priors(station, span, settings.station(station)) for station, span in spans.items()
    )
    results = {
        station: accuracy(span, settings.station(station))
        | with_transfer(span, settings.station(station), priors[priors["station"] != station])
        for station, span in spans.items()
    }
    print(pd.DataFrame(results).round(3).to_string())
