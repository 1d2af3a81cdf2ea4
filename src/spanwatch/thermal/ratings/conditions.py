"""What is wrong at a station by its newest readings: the rows of thermal_conditions."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np
import pandas as pd

from spanwatch.settings.thermal import StationSettings
from spanwatch.thermal.ratings import live, screening
from spanwatch.thermal.ratings.loading import loading
from spanwatch.thermal.readings.alignment import MINUTE, seconds
from spanwatch.thermal.readings.faults import DROPOUT, IDLE_A, MEASURED, STUCK, flagged, run_starts
from spanwatch.thermal.readings.ieee738_baseline import column

# A trouble stands for this long after its last reading, so that none slips between two runs.
RECENT = timedelta(hours=1)
FAILED_AFTER_S = 10 * MINUTE

_RATING_FLAGS = {
    "air": (screening.AIR_FAILED, screening.AIR_REFUTED),
    "wind": (screening.WIND_FAILED, screening.WIND_REFUTED, screening.WIND_UNIT),
    "sun": (screening.SUN_FAILED, screening.WRONG_NIGHT),
    "twin": (live.CONTRADICTED, live.EXPIRED),
}


class Condition(NamedTuple):
    """A row of thermal_conditions, less the station's name."""

    kind: str
    level: str
    time: datetime
    reason: str


def run_out(kind: str, end_s: float, fallback_a: float | None) -> Condition:
    """The condition of a "feed" or "forecast" that ran out at this time, in seconds since 1970."""
    time = datetime.fromtimestamp(end_s, UTC)
    if kind == "forecast":
        reason = "Its weather forecast, and the ratings from it, have run out."
        return Condition(kind, "fault", time, reason)
    reason = "Its feed has stopped."
    if fallback_a is not None:
        reason += f" Its rating has expired. Use the fallback rating of {int(fallback_a):,} A."
    return Condition(kind, "silent", time, reason)


def conditions(rows: pd.DataFrame, site: StationSettings) -> list[Condition]:
    """From the last few hours of readings, with `estimate_c`, `rating_a` and `rating_flag`."""
    recent = (rows["time"] > rows["time"].iloc[-1] - RECENT).to_numpy()
    time, found = seconds(rows["time"]), []

    def report(kind: str, level: str, where: np.ndarray, reason: str) -> None:
        if (where & recent).any():
            found.append(Condition(kind, level, rows["time"][where].iloc[-1], reason))

    def lasting(where: np.ndarray) -> np.ndarray:
        since = np.maximum(run_starts(where.astype(float)) - 1, 0)
        return where & (time - time[since] >= FAILED_AFTER_S)

    worked = loading(rows, site)
    current, allowed, surface, hottest = (
        column(worked, name) for name in ("current_a", "allowed_a", "surface_c", "hottest_c")
    )
    measured = worked["measured"].to_numpy()
    if site.max_temp_c is not None:
        worst = np.argmax(np.where(recent, np.nan_to_num(hottest, nan=-np.inf), -np.inf))
        how = "measured" if measured[worst] else "is estimated at"
        core = ""
        if hottest[worst] > surface[worst] + 0.5:
            core = f", and about {hottest[worst]:.0f} °C in its core"
        report(
            "over_limit",
            "danger",
            hottest > site.max_temp_c,
            f"Over its limit of {site.max_temp_c:g} °C: the conductor {how} "
            f"{surface[worst]:.0f} °C{core}. Lower the current.",
        )

    worst = np.argmax(np.where(recent, np.nan_to_num(current - allowed), 0))
    reason = f"The current is {current[worst]:,.0f} A, above the rating of {allowed[worst]:,.0f} A."
    report("over_rating", "warning", current > allowed, reason)

    which, flags = pd.factorize(rows["rating_flag"], use_na_sentinel=False)
    for kind, texts in _RATING_FLAGS.items():
        having = {text: np.array([text in str(flag) for flag in flags])[which] for text in texts}
        named = "; ".join(text for text, where in having.items() if (where & recent).any())
        failed = lasting(np.logical_or.reduce(list(having.values())))
        report(kind, "fault", failed, f"Its rating is lowered: {named}.")

    unmetered = flagged(rows, "current_a") | ((current <= IDLE_A) & ~measured)
    reason = "Its current is missing, faulty or zero: the line is out, or its meter has failed."
    report("current", "fault", lasting(unmetered), reason)
    broken = flagged(rows, MEASURED, STUCK) | flagged(rows, MEASURED, DROPOUT)
    broken = pd.Series(broken).where(rows[MEASURED].notna().to_numpy()).ffill().eq(True).to_numpy()
    report("sensor", "fault", lasting(broken), "Its conductor temperature is stuck or reads zero.")

    if site.can_be_rated and rows["rating_a"].isna().all():
        reason = (
            "No rating is given, because the conductor is far hotter than its settings can "
            "explain. Check the sensor, conductor, bundle and the current's unit."
        )
        report("withheld", "fault", recent, reason)
    return found
