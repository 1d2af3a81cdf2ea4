"""What a station's checkpoints keep, and from that, which rows its models may learn from.

Times are seconds since 1970.
"""

import hashlib
import math
from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from spanwatch.arrays import Columns
from spanwatch.checkpoints import last_midnight
from spanwatch.clocks.readings import Clock
from spanwatch.clocks.zones import DAY_S, HOUR_S, utc
from spanwatch.fingerprints import digest
from spanwatch.language import tr
from spanwatch.tables.status import StationStatus
from spanwatch.tables.thermal import FLAG_COLUMNS
from spanwatch.thermal.readings.alignment import LONGEST_STEP_S, usual_step
from spanwatch.thermal.readings.day import MEASURED_FLAG, Day
from spanwatch.thermal.readings.faults import FINE, MEASURED
from spanwatch.thermal.readings.input_faults import SensorMemory

MIN_DAYS = 7.0  # Fewer see too few kinds of weather.
DONOR_DAYS = 14.0  # A station's priors come from its first two weeks, and so never change again.
LAG_S = 12 * HOUR_S  # A logger that is further behind the others is down, and is not waited for.


class DaySummary(NamedTuple):
    """Some of a day's rows, from its start on."""

    hash: str = ""
    last_measured: float = -math.inf  # the time of their last valid conductor temperature
    measured_hash: str = ""  # of the rows up to that one
    measured_s: float = 0.0  # the time that the valid measurements with a baseline cover


class DayState(NamedTuple):
    """What a day leaves to the next, and to training."""

    memory: str  # the sensors' `SensorMemory`, compressed
    start: float = -math.inf
    reach_s: float = 0.0  # these two are those of `Day`
    zeros: int = 0
    rows: int = 0
    whole: DaySummary = DaySummary()
    final: DaySummary = DaySummary()  # of the rows that no later day can change


class TrainingRows(NamedTuple):
    """Rows to learn from. Both ends count. By default there are none."""

    since: float | None = None
    until: float | None = None
    measured_s: float = 0.0
    hash: str | None = None


def summarise(start: float, day: Day, memory: str) -> DayState:
    """The state of the day that begins at `start`."""
    rows, clock = day.rows, day.rows["clock"]
    valid = np.isfinite(rows[MEASURED]) & (rows[MEASURED_FLAG] == FINE)
    hashed = cache(partial(checksum, rows))

    def first(count: int) -> DaySummary:
        at = np.flatnonzero(valid[:count])
        if not len(at):
            return DaySummary(hashed(count))
        last, covered_s = int(at[-1]), np.isfinite(rows["ieee738_c"][at]).sum() * day.step_s
        return DaySummary(hashed(count), float(clock[last]), hashed(last + 1), float(covered_s))

    final = first(int(clock.searchsorted(day.final_before)))
    return DayState(memory, start, day.reach_s, day.zeros, len(clock), first(len(clock)), final)


def checksum(rows: Columns, count: int) -> str:
    """Of the first so many rows of a day."""
    hashed = hashlib.sha256("\n".join(rows["wind_source"][:count]).encode())
    for name in sorted(rows.keys() - {"wind_source"}):
        hashed.update(rows[name][:count].tobytes())
    return hashed.hexdigest()[:20]


def station_status(
    station: str,
    clock: Clock,
    zone_known: bool,
    since: float,
    days: Sequence[DayState],
    memory: SensorMemory,
) -> tuple[StationStatus, list[str]]:
    """The status row of a station whose hardware went up at `since`, and notes on its training.

    `memory` is that of the last of the `days`.
    """
    cutoff = _cutoff(memory)
    training, prior = training_rows(days, cutoff, since), _prior_rows(days, cutoff, since)
    status = StationStatus(
        station=station,
        last=clock.last,
        step_s=usual_step(memory["times"]),
        clock_problem=clock.problem,
        clock_lost=clock.lost,
        zone_known=zone_known,
        hardware_since=since,
        cutoff=cutoff,
        settled=digest([day.hash for _, day in _before(days, cutoff)]),
        training_since=training.since,
        training_until=training.until,
        training_hash=training.hash,
        prior_since=prior.since,
        prior_until=prior.until,
        prior_hash=prior.hash,
        needs_donors=needs_donors(training.measured_s / DAY_S),
        waiting=not training.hash and any(time >= since for time in memory[MEASURED]["times"]),
    )
    if training_rows(days, math.inf, since).until in (None, training.until):
        return status, []
    note = tr("The models have not learned from any conductor temperature yet.")
    if training.until is not None:
        time = f"{utc(training.until):%Y-%m-%d %H:%M} UTC"
        note = tr("The models have not learned from the readings after {time} yet.", time=time)
    when = tr("They are trained once a day, when the logs reach midnight UTC.")
    return status, [f"{note} {when}"]


def training_rows(days: Sequence[DayState], cutoff: float, since: float) -> TrainingRows:
    """The rows at a cutoff, for hardware that went up at `since`.

    They run from a day before the first valid measurement to the last one that no later reading
    can flag. So they stay as they are until the next cutoff, and for good once the sensor is down.
    """
    ours = {start: day for start, day in _before(days, cutoff) if start + DAY_S > since}
    measured = [start for start, day in ours.items() if day.last_measured >= max(since, start)]
    if not measured:
        return TrainingRows()
    first, last = measured[0] - DAY_S, ours[measured[-1]]
    whole_days = [day.hash for start, day in ours.items() if first <= start < measured[-1]]
    measured_s = sum(ours[start].measured_s for start in measured)
    since = max(since, first)
    hashed = digest(since, whole_days, last.measured_hash)
    return TrainingRows(since, last.last_measured, measured_s, hashed)


def _prior_rows(days: Sequence[DayState], cutoff: float, since: float) -> TrainingRows:
    """The rows at the first midnight, up to `cutoff`, by which they held a donor's measurements."""
    least_s, measured_s = DONOR_DAYS * DAY_S, 0.0
    for start, day in _before(days, cutoff):
        if start + DAY_S > since:
            measured_s += day.measured_s
        if measured_s >= least_s:
            rows = training_rows(days, start + DAY_S, since)
            if rows.measured_s >= least_s:
                return rows
    return TrainingRows()


def _cutoff(memory: SensorMemory) -> float:
    """The last midnight UTC before which none of the station's loggers has a reading still due."""
    last = memory["times"][-1]
    sensors = [memory[name].get("held", memory[name]).get("times") for name in FLAG_COLUMNS]
    due = [
        times[-1] + min(usual_step(times), LONGEST_STEP_S)
        for times in sensors
        if times and times[-1] > last - LAG_S
    ]
    return float(last_midnight(min(due, default=last)))


def _before(days: Sequence[DayState], cutoff: float) -> Iterator[tuple[float, DaySummary]]:
    """The start of each day before a cutoff, and those of its rows that are final by then."""
    for day in days:
        if day.start + DAY_S <= cutoff:
            yield day.start, day.final if day.start + DAY_S == cutoff else day.whole


def needs_donors(days: float) -> bool:
    """Whether so many days of measurements are few. Enough to uprate a line never borrow."""
    return 0 < days < MIN_DAYS
