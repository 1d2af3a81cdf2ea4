"""What is wrong at a station by its newest readings: the rows of thermal_conditions."""

from datetime import datetime
from typing import NamedTuple

import numpy as np
import pandas as pd

from spanwatch.clocks.zones import HOUR_S, utc
from spanwatch.language import tr
from spanwatch.settings.thermal import StationSettings
from spanwatch.thermal.ratings import live, screening
from spanwatch.thermal.ratings.loading import loading
from spanwatch.thermal.readings.alignment import MINUTE
from spanwatch.thermal.readings.faults import DROPOUT, IDLE_A, MEASURED, STUCK, Rows, run_starts

# A trouble stands for this long after its last reading, so that none slips between two runs.
RECENT_S = HOUR_S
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


def run_out(kind: str, end_s: float, fallback_a: float | None, circuit: str | None) -> Condition:
    """The condition of a "feed" or "forecast" that ran out at this time, in seconds since 1970."""
    time = utc(end_s)
    if kind == "forecast":
        reason = tr("Its weather forecast, and the ratings from it, have run out.")
        return Condition(kind, "fault", time, reason)
    said = [tr("Its feed has stopped.")]
    if fallback_a is not None:
        said.append(tr("Its rating has expired."))
        if circuit:  # Another of its spans may be the lower.
            said.append(tr("Use the fallback rating of its circuit, {circuit}.", circuit=circuit))
        else:
            said.append(tr("Use the fallback rating of {amperes:,} A.", amperes=int(fallback_a)))
    return Condition(kind, "silent", time, " ".join(said))


def conditions(rows: Rows, site: StationSettings) -> list[Condition]:
    """From the last few hours of readings, with `estimate_c`, `rating_a` and `rating_flag`."""
    time, found = rows.time, []
    recent = time > time[-1] - RECENT_S

    def report(kind: str, level: str, where: np.ndarray, reason: str) -> None:
        if (where & recent).any():
            found.append(Condition(kind, level, utc(time[where][-1]), reason))

    def lasting(where: np.ndarray) -> np.ndarray:
        since = np.maximum(run_starts(where.astype(float)) - 1, 0)
        return where & (time - time[since] >= FAILED_AFTER_S)

    worked = loading(rows, site)
    current, allowed = worked["current_a"], worked["allowed_a"]
    surface, hottest, measured = worked["surface_c"], worked["hottest_c"], worked["measured"]
    if site.max_temp_c is not None:
        worst = np.argmax(np.where(recent, np.nan_to_num(hottest, nan=-np.inf), -np.inf))
        if measured[worst]:
            how = tr("the conductor measured {temp:.0f} °C", temp=surface[worst])
        else:
            how = tr("the conductor is estimated at {temp:.0f} °C", temp=surface[worst])
        if hottest[worst] > surface[worst] + 0.5:
            how = tr("{how}, and about {core:.0f} °C in its core", how=how, core=hottest[worst])
        reason = tr(
            "Over its limit of {limit:g} °C: {how}. Lower the current.",
            limit=site.max_temp_c,
            how=how,
        )
        report("over_limit", "danger", hottest > site.max_temp_c, reason)

    worst = np.argmax(np.where(recent, np.nan_to_num(current - allowed), 0))
    reason = tr(
        "The current is {current:,.0f} A, above the rating of {rating:,.0f} A that this span had "
        "at that time.",
        current=current[worst],
        rating=np.floor(allowed[worst]),
    )
    report("over_rating", "warning", current > allowed, reason)

    which, flags = pd.factorize(rows["rating_flag"], use_na_sentinel=False)
    for kind, texts in _RATING_FLAGS.items():
        having = {text: np.array([text in str(flag) for flag in flags])[which] for text in texts}
        named = "; ".join(text for text, where in having.items() if (where & recent).any())
        failed = lasting(np.logical_or.reduce(list(having.values())))
        report(kind, "fault", failed, tr("Its rating is lowered: {causes}.", causes=named))

    unmetered = rows.flagged("current_a") | ((current <= IDLE_A) & ~measured)
    reason = tr("Its current is missing, faulty or zero: the line is out, or its meter has failed.")
    report("current", "fault", lasting(unmetered), reason)
    broken = rows.flagged(MEASURED, STUCK) | rows.flagged(MEASURED, DROPOUT)
    broken = pd.Series(broken, dtype=float).mask(np.isnan(rows[MEASURED])).ffill().to_numpy() == 1
    report(
        "sensor", "fault", lasting(broken), tr("Its conductor temperature is stuck or reads zero.")
    )

    if site.can_be_rated and np.isnan(rows["rating_a"]).all():
        reason = tr(
            "No rating is given, because the conductor is far hotter than its settings can "
            "explain. Check the sensor, conductor, bundle and the current's unit."
        )
        report("withheld", "fault", recent, reason)
    return found
