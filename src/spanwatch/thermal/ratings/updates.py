"""Rating a record a part at a time, with the same result as one pass over all of it.

A part is rated from its own rows, those of the `LEAD_IN_DAYS` before it, and the `LookBack` at its
start, which stands for all that is older. The open part is short, since each new reading has it
rated again, though only the hours that then differ are stored. The closed ones are long, so that an
archive is not read many times over. Times are seconds since 1970.
"""

import hashlib
import json
import math
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from spanwatch.artifacts import Artifact
from spanwatch.checkpoints import Checkpoint, changed_times, replay
from spanwatch.clocks.zones import DAY_S, HOUR_S
from spanwatch.exports.series_rows import stacked
from spanwatch.fingerprints import digest
from spanwatch.outcome import Outcome
from spanwatch.settings.periods import in_force
from spanwatch.settings.thermal import ThermalSettings
from spanwatch.tables.ratings import ESTIMATES, RATING_TOTALS, RATINGS, RECORD, RatingStatus
from spanwatch.tables.thermal import FLAG_COLUMNS
from spanwatch.thermal.estimates import DISPROVED, SETTLING_S, estimate_rows
from spanwatch.thermal.ratings.columns import to_frame
from spanwatch.thermal.ratings.forecasts import compared_until
from spanwatch.thermal.ratings.live import rate_readings
from spanwatch.thermal.ratings.periods import (
    Periods,
    as_known,
    in_force_during,
    is_disproved,
    with_disproof,
)
from spanwatch.thermal.ratings.record import issue, made_with
from spanwatch.thermal.ratings.reference import (
    AIR,
    VANE,
    WIND,
    Overlap,
    ReferenceWeather,
    cross_check,
    with_confirmed_jumps,
)
from spanwatch.thermal.ratings.screening import stand_in_air
from spanwatch.thermal.readings import record_start
from spanwatch.thermal.readings.alignment import seconds
from spanwatch.thermal.readings.faults import FINE, IDLE_A, Rows

# Of days that have readings, so that a gap wipes out no evidence. The check of day against night
# looks back furthest: over two weeks of departures from the last day's mean.
LEAD_IN_DAYS = 16
LONGEST_S = 32 * DAY_S
_BY_HOUR = ESTIMATES.name, RATINGS.name

# A station's readings, and the weather to check them against.
Loaded = tuple[Rows, ReferenceWeather]


class LookBack(NamedTuple):
    """The state at `start`: what ratings take from before the lead-in, which begins at `lead_in`.

    `overlaps` go further, up to `start`.
    """

    start: float = -math.inf
    lead_in: float = -math.inf
    hottest_air_c: float | None = None
    last_current_a: float | None = None
    disproved: bool = False
    overlaps: dict[str, Overlap] = {}  # noqa: RUF012

    def lead(self, frame: Rows, reference: ReferenceWeather) -> Loaded:
        """What was loaded from `lead_in` on, with one row before it that stands for the past."""
        reference = replace(reference, overlaps=self.overlaps, since=self.start)
        if math.isinf(self.lead_in):
            return frame, reference
        past: dict[str, Any] = {"time": self.lead_in - 1, DISPROVED: self.disproved}
        past |= {"air_temp_c": self.hottest_air_c, "current_a": self.last_current_a}
        past |= dict.fromkeys(FLAG_COLUMNS.values(), FINE) | {"wind_source": None}
        columns = frame.columns | {DISPROVED: frame[DISPROVED]}
        led = {name: np.insert(each, 0, past.get(name, np.nan)) for name, each in columns.items()}
        return Rows(led), reference


def closed_parts(
    days: Mapping[float, str],
    references: Mapping[str, Mapping[float, str]],
    until: float,
    periods: Periods,
    load: Callable[[float, float], Loaded],
    stored: Sequence[Checkpoint],
) -> list[Checkpoint]:
    """The checkpoints before the open part, which starts at `until`. Each holds a `LookBack`.

    days, references: a hash of each day of the station's readings, and of each reference's.
    load: gives what lies from one time until another.
    stored: those of the last update. Where they still hold, no rows are loaded.
    """
    past = sorted(day for day in days if day < until)
    grid = sorted({day // LONGEST_S * LONGEST_S for day in past})[1:]
    ends = dict(pairwise([-math.inf, *grid, until]))

    def lead_in(start: float) -> float:
        earlier = bisect_left(past, start) - LEAD_IN_DAYS
        return past[earlier] if earlier > 0 else -math.inf

    def advance(start: float, before: LookBack) -> tuple[float, LookBack, None]:
        end = ends[start]
        loaded = before.lead(*load(before.lead_in, end))
        return end, _carry(*loaded, periods, LookBack(end, lead_in(end))), None

    def fingerprint(start: float, _: float, before: LookBack, __: LookBack) -> str:
        end = ends[start]
        read = [
            (name, sorted(pair for pair in hashes.items() if before.lead_in <= pair[0] < end))
            for name, hashes in [("", days), *references.items()]
        ]
        return digest(before, end, lead_in(end), read, periods)

    return [step.checkpoint for step in replay(stored, LookBack(), advance, fingerprint, until)]


def estimate_and_rate(
    status: RatingStatus,
    frame: Rows,
    reference: ReferenceWeather,
    periods: Periods,
    models: Mapping[str, Artifact],
    hardware_since: float,
    thermal: ThermalSettings = ThermalSettings(),  # noqa: B008
) -> Outcome:
    """thermal_estimates, and the tables of `rate_readings`, of what `LookBack.lead` gives.

    `models` serve only the hardware that went up at `hardware_since`.
    """
    frame, own = with_disproof(frame, periods), frame.since(reference.since).time
    parts, twin = [], None
    for period in in_force_during(periods, own, own):
        ours = models if period.put_up == hardware_since else {}
        since, twin = max(period.start, reference.since), ours.get("twin")
        known, air_c = period.known(frame), None
        if np.isnan(known.since(since - SETTLING_S).sound("air_temp_c")).any():
            air_c, _ = stand_in_air(known, period.site, reference, thermal)
        parts.append(estimate_rows(known, period.site, ours, since, air_c))
    if not parts:
        return Outcome()
    estimates = stacked(parts)
    outcome = rate_readings(status, frame, Rows(estimates), periods, twin, reference, thermal)
    outcome.tables[ESTIMATES.name] = to_frame({status.station: estimates}, ())
    return outcome


def rate_open_part(
    status: RatingStatus,
    closed: list[Checkpoint],
    opened: Checkpoint,
    models: Mapping[str, Artifact],
    loaded: Loaded,
    periods: Periods,
    thermal: ThermalSettings,
) -> Outcome:
    """`estimate_and_rate` after the `closed` parts, and the newest rating for the record.

    The state of `opened` has a hash of each stored hour. Rows are replaced from the first that
    differs, or from the part's start if no hour is known to be stored.
    """
    frame, reference = closed[-1].load(LookBack).lead(*loaded)
    # These show how far out a forecast was.
    ended = frame[slice(*frame.time.searchsorted([status.since, compared_until(frame.time[-1])]))]
    weather = np.array([ended.time, ended.sound(AIR.quantity), ended.sound(WIND.quantity)])
    status = status._replace(weather=hashlib.sha256(weather.tobytes()).hexdigest()[:20])
    put_up, site = record_start(periods, frame.time[-1]), in_force(periods, frame.time[-1])
    outcome = estimate_and_rate(status, frame, reference, periods, models, put_up, thermal)

    tables = {name: rows for name, rows in outcome.tables.items() if name in _BY_HOUR}
    stored, hashes = opened.load(list[dict[float, str]]), [*map(_hour_hashes, tables.values())]
    changed = min(changed_times(stored, hashes), default=math.inf) if stored else status.since
    for name, rows in tables.items():
        outcome.tables[name] = rows[seconds(rows["time"]).searchsorted(changed) :].copy()
    outcome.replaced = {name: [(changed, math.inf)] for name in _BY_HOUR}
    outcome.replaced[RATING_TOTALS.name] = [(status.since, math.inf)]
    outcome.checkpoints = [*closed, opened._replace(state=json.dumps(hashes))]
    outcome.files = [status.twin] if status.twin else []
    if RATINGS.name in tables:
        newest, twin = tables[RATINGS.name].tail(1), models.get("twin")
        outcome.tables[RECORD] = issue("latest", newest, **made_with(status, site, twin))
    return outcome


def _hour_hashes(rows: pd.DataFrame) -> dict[float, str]:
    hours = seconds(rows["time"]) // HOUR_S * HOUR_S
    return pd.util.hash_pandas_object(rows, index=False).groupby(hours).sum().map(hex).to_dict()


def _carry(frame: Rows, reference: ReferenceWeather, periods: Periods, after: LookBack) -> LookBack:
    """The look-back `after` a part, filled in from that part's rows."""
    if not len(frame):
        return after
    put_up = record_start(periods, after.start - 1)
    known, reference = as_known(frame, put_up), reference.for_hardware(put_up)
    checks = (cross_check(known, reference, rule, len(known)) for rule in (AIR, WIND, VANE))
    overlaps = {key: each for check in checks for key, each in check.overlaps.items()}
    time, earlier_put_up = frame.time, record_start(periods, after.lead_in - 1)
    old = with_confirmed_jumps(known, reference)[time < after.lead_in]
    air, current = old.sound("air_temp_c"), old.sound("current_a")
    air, current = air[np.isfinite(air)], current[np.abs(current) > IDLE_A]
    # A day more, since the rows that begin a lead-in are too early in it to disprove anything.
    judged = with_disproof(frame, periods)[time < after.lead_in + DAY_S]
    return after._replace(
        hottest_air_c=float(air.max()) if len(air) else None,
        last_current_a=float(current[-1]) if len(current) else None,
        disproved=is_disproved(as_known(judged, earlier_put_up)),
        overlaps={**reference.overlaps, **overlaps},
    )
