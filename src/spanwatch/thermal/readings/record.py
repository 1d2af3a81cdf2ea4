"""Bring a station's tables up to date, with a checkpoint at the end of each day that has readings.

Times are seconds since 1970.
"""

import base64
import json
import math
import zlib
from bisect import bisect_left
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from spanwatch.arrays import Columns, take
from spanwatch.checkpoints import Checkpoint, joined, last_midnight, replay
from spanwatch.checksums import day_checksums
from spanwatch.clocks.readings import Screened
from spanwatch.clocks.zones import DAY_S, HOUR_S
from spanwatch.fingerprints import digest
from spanwatch.language import tr
from spanwatch.outcome import Outcome
from spanwatch.settings.periods import Logged, changes, fingerprints, in_force
from spanwatch.settings.thermal import RATING_ONLY_KEYS, StationSettings
from spanwatch.tables.thermal import BASELINE, FAULTS, FLAG_COLUMNS, READINGS
from spanwatch.thermal.equipment import Periods
from spanwatch.thermal.readings.day import StationLogs, clean_day
from spanwatch.thermal.readings.faults import EXCLUDED, FINE, INPUTS, MEASURED
from spanwatch.thermal.readings.flow import in_amperes
from spanwatch.thermal.readings.ieee738_baseline import DRIVERS, assumptions
from spanwatch.thermal.readings.input_faults import SensorMemory
from spanwatch.thermal.readings.status import DayState, checksum, station_status, summarise

_FAULTS = pa.array(FAULTS)
_PART_S = 6 * HOUR_S  # A day seldom reads further into the next, and is then spared its news.


def update_station(
    station: str,
    raw: Screened,
    periods: Periods,
    log: Sequence[Logged],
    zone_known: bool,
    stored: Sequence[Checkpoint],
) -> Outcome:
    """The rows of thermal_readings and thermal_baseline that have changed, and the status row.

    zone_known: whether the times are known to be true, so that they can place the sun.
    stored: the checkpoints of the last update. With none, every row is replaced.
    """
    raw, unset = in_amperes(raw, periods)
    outcome, days = clean(station, raw.columns, periods, log, zone_known, stored)
    since = record_start(periods, raw.clock.last)
    status, notes = station_status(
        station, raw.clock, zone_known, since, days, _unpack(days[-1].memory)
    )
    outcome.tables["station_status"] = [status]
    outcome.notes += notes + unset
    outcome.problems = raw.problems
    return outcome


def day_hashes(checkpoints: Sequence[Checkpoint]) -> dict[float, str]:
    """A hash of each day's cleaned rows, by the day's start."""
    days = (checkpoint.load(DayState) for checkpoint in checkpoints)
    return {day.start: day.whole.hash for day in days}


def record_start(periods: Periods, time: float) -> float:
    """When the hardware that is up at `time` was put up."""
    return max(start for start, _ in changes(periods, RATING_ONLY_KEYS) if start <= time)


def clean(
    station: str,
    raw: Columns,
    periods: Periods,
    log: Sequence[Logged],
    zone_known: bool,
    stored: Sequence[Checkpoint] = (),
) -> tuple[Outcome, list[DayState]]:
    """The rows that differ from those `stored`, and the state of every day.

    `raw` are the readings, in order of `time`, which is in microseconds.
    """
    hardware = changes(periods, RATING_ONLY_KEYS)
    logs = StationLogs(raw, hardware, zone_known, log)
    sites = [(start, digest(site)) for start, site in fingerprints(periods, RATING_ONLY_KEYS)]
    checksums = day_checksums(raw, _PART_S)
    parts, dates = list(checksums.items()), sorted({*map(last_midnight, checksums)})
    # The wind's zeros are summed over the days so far. If each state held that sum, one late row
    # would change every later state.
    zeros = 0

    def advance(start: float, before: DayState) -> tuple[float, DayState, Columns]:
        day, memory = dates[bisect_left(dates, start)], _unpack(before.memory)
        cleaned = clean_day(logs, day, memory, _rounded_down(zeros))
        return day + DAY_S, summarise(day, cleaned, _pack(memory)), cleaned.rows

    def fingerprint(start: float, end: float, before: DayState, after: DayState) -> str:
        since, until = after.start - after.reach_s, end + after.reach_s
        first = bisect_left(parts, (min(start, since // _PART_S * _PART_S),))
        read = parts[first : bisect_left(parts, (until,))]
        excluded = [
            (max(row.start, since), min(row.end, until))
            for row in log
            if row.action == "exclude" and row.start < until and row.end >= since
        ]
        so_far = [site for site in sites if site[0] < until]
        return digest(read, excluded, so_far, zone_known, before.memory, _rounded_down(zeros))

    steps = []
    end = max(dates, default=-math.inf) + DAY_S
    for step in replay(stored, DayState(_pack({})), advance, fingerprint, end):
        steps.append(step)
        zeros += step.state.zeros

    checkpoints = [step.checkpoint for step in steps]
    old = {day.start: day for day in (c.load(DayState) for c in set(stored) - set(checkpoints))}
    rows, replaced = [], []
    for _, day, cleaned in steps:
        before = old.get(day.start)
        if cleaned and before and checksum(cleaned, before.rows) == before.whole.hash:  # It grew.
            del old[day.start]
            rows.append(take(cleaned, slice(before.rows, None)))
        elif cleaned:
            rows.append(cleaned)
            replaced.append(day.start)
    memory = _unpack(steps[-1].state.memory) if steps else {}
    site = in_force(hardware, max(memory.get("times", [math.inf])))
    notes = _notes(memory, site, zone_known)
    outcome = Outcome(_tables(station, rows), notes=notes, checkpoints=checkpoints)
    if stored:
        ranges = joined((day, day + DAY_S) for day in {*old, *replaced})
        outcome.replaced = dict.fromkeys(outcome.tables, ranges)
    return outcome, [step.state for step in steps]


def _pack(memory: SensorMemory) -> str:
    return base64.b64encode(zlib.compress(json.dumps(memory, sort_keys=True).encode())).decode()


def _unpack(packed: str) -> SensorMemory:
    return json.loads(zlib.decompress(base64.b64decode(packed)))


def _rounded_down(count: int) -> int:
    """To five binary digits, so that a late row leaves nearly all later days alone."""
    dropped = max(count.bit_length() - 5, 0)
    return count >> dropped << dropped


def _notes(memory: SensorMemory, site: StationSettings, zone_known: bool) -> list[str]:
    baseline = memory.get("baseline", {})
    latest = {name: baseline[name][1] for name in DRIVERS if name in baseline}
    notes = assumptions(latest, site, zone_known)
    if lead := baseline.get("lead"):
        notes.append(
            tr(
                "The logged values look like averages rather than spot readings, so each "
                "measurement is compared with IEEE 738's temperature {lead:g} of the way to the "
                "next row.",
                lead=lead,
            )
        )
    return notes


def _tables(station: str, days: list[Columns]) -> dict[str, pa.Table]:
    def whole(name: str, kind: type = float) -> np.ndarray:
        return np.concatenate([np.empty(0, kind), *(day[name] for day in days)])

    codes = {name: whole(flag, np.int8) for name, flag in FLAG_COLUMNS.items()}
    source, numbers = whole("wind_source", object), (*FLAG_COLUMNS, *BASELINE.names[2:])
    columns = {
        "station": pa.repeat(station, len(source)),
        "time": pa.array(whole("time", np.int64), pa.timestamp("us", "UTC")),
        **{name: pa.array(whole(name), from_pandas=True) for name in numbers},
        **{FLAG_COLUMNS[name]: _FAULTS.take(code) for name, code in codes.items()},
        "flag": _summary(codes, whole("excluded", bool)),
        "wind_source": pa.array(source, pa.string(), mask=source == ""),
    }
    both = pa.table(columns)
    return {table.name: both.select(table.names) for table in (READINGS, BASELINE)}


def _summary(codes: Columns, excluded: np.ndarray) -> pa.Array:
    """Text such as "air_temp dropout; wind_speed stuck", built once for each combination."""
    names = (*INPUTS, MEASURED)
    shape = (len(FAULTS),) * len(names)
    combined = np.ravel_multi_index([codes[name] for name in names], shape)
    combinations, which = np.unique(combined, return_inverse=True)
    texts = [
        "; ".join(
            f"{FLAG_COLUMNS[name].removesuffix('_flag')} {FAULTS[code]}"
            for name, code in zip(names, np.unravel_index(combination, shape), strict=True)
            if code != FINE
        )
        or None
        for combination in combinations
    ]
    return pa.array([*texts, FAULTS[EXCLUDED]]).take(np.where(excluded, len(texts), which))
