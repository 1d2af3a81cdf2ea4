"""A twin's ratings for a caller's frame, by the same steps as a run's."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

from spanwatch.artifacts import Artifact
from spanwatch.settings.thermal import StationSettings
from spanwatch.tables.ratings import ESTIMATES, RATINGS
from spanwatch.thermal import cautious, estimates, frames, ratings
from spanwatch.thermal.ratings.basis import Basis, choose_basis, ladder
from spanwatch.thermal.ratings.budget import Sky
from spanwatch.thermal.ratings.columns import cap, to_frame
from spanwatch.thermal.ratings.live import EXPIRED, UNSEEN_WIND
from spanwatch.thermal.ratings.margins import TwinBudget
from spanwatch.thermal.ratings.steady import steady_rating
from spanwatch.thermal.readings.faults import Rows
from spanwatch.thermal.twin.margins import EXPIRES_YEARS, Margins
from spanwatch.thermal.twin.physics import Inputs

STATION = "NAME"  # as notes call it


def rate(
    frame: pd.DataFrame, site: StationSettings, twin: Artifact, steady: bool
) -> tuple[pd.DataFrame, list[str]]:
    """The ratings of `frames.checked` rows, and notes on them. `Twin.rate` has the meanings."""
    basis = choose_basis(STATION, site, twin)
    if basis.withheld:
        raise ValueError(f"No rating: {basis.reason}.")
    if steady:
        rated = _steady(Rows.of(frames.with_baseline(frame, site)).trusted(), site, basis, twin)
        notes = [f"Ratings assume still air, since {basis.reason}."] if basis.reason else []
    else:
        span = frames.screened(frame, site)
        estimated = estimates.estimate(STATION, span, site, {"twin": twin}).tables[ESTIMATES.name]
        outcome = ratings.rate(STATION, span, estimated, site, twin)
        rated, notes = outcome.tables[RATINGS.name], outcome.notes
        if (rated["basis"] == "fallback").mean() > 0.5:
            warnings.warn(
                "Most rows got no credit for wind, as their sensors seem faulty: see `flag`. "
                "If you made this weather up, pass steady=True.",
                stacklevel=3,
            )
    return rated.drop(columns="station"), notes


def _steady(span: Rows, site: StationSettings, basis: Basis, twin: Artifact) -> pd.DataFrame:
    span = span[~np.isnan(span["air_temp_c"])]
    inputs, never = Inputs.of(span, site), np.zeros(len(span), bool)
    sun_wm2 = cautious.GROUND_REFLECTION * np.maximum(span["sun_wm2"], inputs.round_sun)
    bounds = cautious.Bounds(inputs.air, sun_wm2, never, sun_suspect=~never, wrong_night=never)
    fitted = TwinBudget(replace(basis, twin=twin), site, span, bounds, apart=True)
    uncovered = ~fitted.covered & (basis.reason is None)
    expired = Margins.from_meta(twin.meta).years_old(inputs.time) > EXPIRES_YEARS
    flags = {UNSEEN_WIND: uncovered & ~expired, EXPIRED: uncovered & expired}
    sky, budget = Sky(inputs.air, sun_wm2), fitted.steady(basis.wind_margins is not None)
    columns = steady_rating(site, basis, sky, False, by_twin=lambda _: budget)
    columns = cap(site, columns, (), list(flags.values()), inputs.air)
    columns |= {"time": inputs.time, "basis": ladder(fitted.covered, never, never)}
    return to_frame({STATION: columns}, list(flags))
