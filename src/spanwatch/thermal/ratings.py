"""A span's ratings: fitted physics less a margin where its record allows, and else still air."""

import numpy as np
import pandas as pd

from spanwatch.artifacts import Artifact
from spanwatch.outcome import Outcome
from spanwatch.settings.thermal import StationSettings
from spanwatch.tables.ratings import CAPABILITY, CAPACITY, FORECAST_RATINGS, RATINGS
from spanwatch.thermal import capacity, cautious
from spanwatch.thermal.baseline import column, seconds
from spanwatch.thermal.credit import Credit, FittedCredit
from spanwatch.thermal.estimates import in_training
from spanwatch.thermal.faults import trusted, usable
from spanwatch.thermal.forecast_ratings import rate_forecast
from spanwatch.thermal.margins import ANOTHER_LINE, EMERGENCY_MINUTES, Margins
from spanwatch.thermal.rating_columns import basis_column, rating_columns
from spanwatch.thermal.textbook import textbook_ratings
from spanwatch.thermal.twin import fitted_under, unpack
from spanwatch.thermal.twin_parameters import physical
from spanwatch.thermal.twin_physics import Inputs


def rate(
    station: str,
    frame: pd.DataFrame,
    estimates: pd.DataFrame,
    site: StationSettings,
    twin: Artifact | None = None,
    forecast: pd.DataFrame | None = None,
    zone_known: bool = True,
) -> Outcome:
    """Ratings for every row of `frame` and each hour of `forecast`, and what they gain."""
    if unset := [key for key in ("conductor", "max_temp_c") if getattr(site, key) is None]:
        return Outcome(notes=[f"No rating: set {' and '.join(unset)} under [stations.{station}]."])
    outcome = Outcome()
    shortfall = "no twin has been fitted to a measured conductor temperature"
    if twin is not None and not fitted_under(twin, site):
        twin, shortfall = None, "the twin was fitted under other settings"
    if twin is not None:
        margins = Margins.from_meta(twin.meta)
        shortfall = margins.shortfall or ""
        if margins.unexplained > ANOTHER_LINE:
            return Outcome(notes=[f"No rating: {shortfall}."])
    explanation = (
        f"Ratings assume still air, since {shortfall}."
        if shortfall
        else "Ratings rest on the twin's fitted physics, less a margin from its held-out errors."
    )
    if shortfall:
        outcome.notes.append(explanation)
    if len(frame):
        ratings, expected = _rate_rows(frame, estimates, site, twin)
        outcome.tables |= {
            RATINGS.name: ratings,
            CAPACITY.name: capacity.summary(ratings, expected, explanation),
            CAPABILITY.name: capacity.capability(ratings),
        }
    if forecast is not None and len(forecast):
        ahead = rate_forecast(forecast, frame, site, twin, zone_known)
        outcome.tables[FORECAST_RATINGS.name] = ahead
        if ahead.empty:
            outcome.notes.append("The weather forecast has no hour within 240 hours of its issue.")
    for table in (RATINGS, CAPACITY, CAPABILITY, FORECAST_RATINGS):
        if (rows := outcome.tables.get(table.name)) is not None:
            outcome.tables[table.name] = rows.assign(station=station).reindex(columns=table.names)
    return outcome


def _rate_rows(
    frame: pd.DataFrame, estimates: pd.DataFrame, site: StationSettings, twin: Artifact | None
) -> tuple[pd.DataFrame, np.ndarray]:
    """The ratings, and the best estimate of the span's ampacity, with no margin."""
    sound, bounds = trusted(frame), cautious.Bounds.of(frame, site)
    textbook = textbook_ratings(usable(frame), site)
    no_wind = np.isnan(column(sound, "wind_speed_ms"))
    by_twin = unseen = np.zeros(len(frame), bool)
    still = Credit.still_air(site, bounds.air_c, bounds.sun_wm2)
    credit, held = still, dict.fromkeys(EMERGENCY_MINUTES, still)
    expected, capacity_share = textbook["ieee738_a"], cautious.HEAT_CAPACITY_SHARE

    if twin is not None:
        inputs, margins = Inputs.of(sound, site), Margins.from_meta(twin.meta)
        fitted = FittedCredit.of(twin, site, inputs, bounds)
        credit, held = fitted.still, dict.fromkeys(EMERGENCY_MINUTES, fitted.still)
        capacity_share *= np.exp(-margins.unexplained)
        if margins.shortfall is None:
            if "wind_dir_deg" in twin.meta["inputs"]:
                no_wind |= np.isnan(column(sound, "wind_dir_deg"))
            no_wind |= margins.frozen(inputs)
            unseen = ~fitted.covered & ~no_wind
            by_twin = fitted.covered & ~no_wind & ~bounds.air_doubted
            # A rating holds until the next row, which may be further off than in the record.
            spacing = pd.Series(np.diff(inputs.time, prepend=-np.inf)).rolling(3, 1).min()
            credit = fitted.held(margins.lull(spacing.fillna(np.inf).to_numpy()), by_twin)
            held = {m: fitted.held(margins.lull(60.0 * m), by_twin).lower(credit) for m in held}
            values = physical(unpack(twin)[1].scores, site)
            capacity_share *= min(values["heat_capacity"] / values["resistance"], 1)
            expected = np.where(by_twin, fitted.expected.current(), np.nan)

    flags = {
        "air temperature missing or faulty": bounds.air_doubted,
        "wind missing or faulty": no_wind & _logged_yet(frame, "wind_speed_ms"),
        "sun missing or faulty": bounds.sun_doubted & _logged_yet(frame, "irradiance_wm2"),
        "wind unlike any in the sensor's record": unseen,
    }
    fallback = bounds.air_doubted | flags["wind missing or faulty"]
    table = pd.DataFrame(rating_columns(credit, site, flags) | textbook)
    # Even a flagged reading counts if it is higher: the fault may be the current's.
    measured = np.nan_to_num(column(frame, "conductor_temp_c"), nan=-np.inf)
    # With no estimate of its temperature, the line may be at its limit already.
    start = np.maximum(_at(frame, estimates, "upper_c"), measured)
    start[np.isnan(start)] = site.max_temp_c
    longer = np.zeros(len(frame))
    for minutes in sorted(EMERGENCY_MINUTES, reverse=True):
        current = held[minutes].emergency(start, minutes, capacity_share)
        # Up to 15 minutes, the conductor's own heat capacity makes up for a lull at rating_a.
        steady = (credit if minutes <= 15 else held[minutes]).current()
        longer = np.clip(current, np.maximum(longer, steady), site.equipment_limit_a or np.inf)
        table[f"emergency_{minutes}min_a"] = longer
    table = table.assign(
        time=frame["time"].array,
        basis=basis_column(by_twin, fallback),
        in_training=in_training(frame, [twin] if twin else [])
        | (_at(frame, estimates, "in_training") > 0),
        wind_speed_ms=column(sound, "wind_speed_ms"),
        wind_dir_deg=column(sound, "wind_dir_deg"),
        irradiance_wm2=np.where(bounds.sun_doubted, bounds.sun_wm2, column(frame, "sun_wm2")),
        start_temp_c=start,
    )
    return table, expected


def _at(frame: pd.DataFrame, estimates: pd.DataFrame, name: str) -> np.ndarray:
    """A column of the estimates at each row of the frame; NaN where there is none."""
    if estimates.empty:
        return np.full(len(frame), np.nan)
    return pd.Series(column(estimates, name), seconds(estimates)).reindex(seconds(frame)).to_numpy()


def _logged_yet(frame: pd.DataFrame, name: str) -> np.ndarray:
    """A sensor that the station does not have is not at fault."""
    return np.logical_or.accumulate(np.isfinite(column(frame, name)))
