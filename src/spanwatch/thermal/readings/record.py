"""Bring a station's tables up to date, with a checkpoint at the end of each day that has readings.

Times are seconds since 1970.
"""

import base64
import json
import math
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from spanwatch.checkpoints import Checkpoint, changed_times, joined, replay
from spanwatch.clocks.readings import Screened
from spanwatch.clocks.zones import DAY_S
from spanwatch.fingerprints import digest
from spanwatch.language import tr
from spanwatch.outcome import Outcome
from spanwatch.settings.periods import Logged, Period, changes, fingerprints, in_force
from spanwatch.settings.thermal import RATING_ONLY_KEYS, StationSettings
from spanwatch.tables.thermal import BASELINE, FLAG_COLUMNS, READINGS
from spanwatch.thermal.readings.alignment import column, seconds
from spanwatch.thermal.readings.day import Columns, StationLogs, clean_day
from spanwatch.thermal.readings.faults import EXCLUDED, FINE, INPUTS, MEASURED, NAMES
from spanwatch.thermal.readings.ieee738_baseline import DRIVERS, assumptions
from spanwatch.thermal.readings.input_faults import SensorMemory
from spanwatch.thermal.readings.status import DayState, station_status, summarise

Between = Callable[[float, float], pd.DataFrame]
Periods = Sequence[Period[StationSettings]]
_NAMES = pa.array(NAMES)


def update_station(
    station: str,
    raw: Screened,
    periods: Periods,
    log: Sequence[Logged],
    zone_known: bool,
    stored: Sequence[Checkpoint],
) -> Outcome:
    """The days of thermal_readings and thermal_baseline that have changed, and the status row.

    zone_known: whether the times are known to be true, so that they can place the sun.
    stored: the checkpoints of the last update. With none, every row is replaced.
    """
    outcome, days = clean(station, raw.days, raw.between, periods, log, zone_known, stored)
    since = record_start(periods, raw.clock.last)
    status, notes = station_status(
        station, raw.clock, zone_known, since, days, _unpack(days[-1].memory)
    )
    outcome.tables["station_status"] = [status]
    outcome.notes += notes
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
    days: Mapping[float, str],
    between: Between,
    periods: Periods,
    log: Sequence[Logged],
    zone_known: bool,
    stored: Sequence[Checkpoint] = (),
) -> tuple[Outcome, list[DayState]]:
    """The rows of the days that differ from those `stored`, and the state of every day.

    days: a checksum of each day's raw readings, by the day's start.
    between: gives the raw readings from one time until just before another.
    """
    hardware = changes(periods, RATING_ONLY_KEYS)
    logs = StationLogs(_Reader(between), hardware, zone_known, log)
    sites = [(start, digest(site)) for start, site in fingerprints(periods, RATING_ONLY_KEYS)]
    dates = sorted(days)
    # The wind's zeros are summed over the days so far. If each state held that sum, one late row
    # would change every later state.
    zeros = 0

    def advance(start: float, before: DayState) -> tuple[float, DayState, Columns]:
        day, memory = dates[bisect_left(dates, start)], _unpack(before.memory)
        cleaned = clean_day(logs, day, memory, _rounded_down(zeros))
        return day + DAY_S, summarise(day, cleaned, _pack(memory)), cleaned.rows

    def fingerprint(start: float, end: float, before: DayState, after: DayState) -> str:
        since, until = after.start - after.reach_s, end + after.reach_s
        first = min(bisect_left(dates, start), bisect_right(dates, since - DAY_S))
        read = [(day, days[day]) for day in dates[first : bisect_left(dates, until)]]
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
    old = day_hashes(list(set(stored) - set(checkpoints)))
    new = {step.state.start: step.state.whole.hash for step in steps if step.rows}
    changed = changed_times([old], [new])
    rows = [step.rows for step in steps if step.rows and step.state.start in changed]
    memory = _unpack(steps[-1].state.memory) if steps else {}
    site = in_force(hardware, max(memory.get("times", [math.inf])))
    notes = _notes(memory, site, zone_known)
    outcome = Outcome(_tables(station, rows), notes=notes, checkpoints=checkpoints)
    if stored:
        outcome.replaced = dict.fromkeys(outcome.tables, joined((d, d + DAY_S) for d in changed))
    return outcome, [step.state for step in steps]


class _Reader:
    """Raw readings as arrays. It reads further ahead each time, since days are cleaned in order."""

    def __init__(self, between: Between) -> None:
        self._between, self._ahead_s = between, 2 * DAY_S
        self._since = self._until = math.inf

    def __call__(self, since: float, until: float) -> Columns:
        if not self._since <= since <= until <= self._until:
            self._ahead_s = min(4 * self._ahead_s, 128 * DAY_S)
            self._since, self._until = since, until + self._ahead_s
            frame = self._between(self._since, self._until)
            source = frame["wind_source"] if "wind_source" in frame else pd.Series("", frame.index)
            self._columns = {
                "time": frame["time"].to_numpy("datetime64[us]").view(np.int64),
                "clock": seconds(frame["time"]),
                "wind_source": source.astype("str").to_numpy(object, na_value=""),
                **{name: column(frame, name) for name in FLAG_COLUMNS},
            }
        first, after = self._columns["clock"].searchsorted([since, until])
        return {name: values[first:after] for name, values in self._columns.items()}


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
        **{FLAG_COLUMNS[name]: _NAMES.take(code) for name, code in codes.items()},
        "flag": _summary(codes, whole("excluded", bool)),
        "wind_source": pa.array(source, pa.string(), mask=source == ""),
    }
    return {table.name: pa.table(columns).select(table.names) for table in (READINGS, BASELINE)}


def _summary(codes: Columns, excluded: np.ndarray) -> pa.Array:
    """Text such as "air_temp dropout; wind_speed stuck", built once for each combination."""
    names = (*INPUTS, MEASURED)
    shape = (len(NAMES),) * len(names)
    combined = np.ravel_multi_index([codes[name] for name in names], shape)
    combinations, which = np.unique(combined, return_inverse=True)
    texts = [
        "; ".join(
            f"{FLAG_COLUMNS[name].removesuffix('_flag')} {NAMES[code]}"
            for name, code in zip(names, np.unravel_index(combination, shape), strict=True)
            if code != FINE
        )
        or None
        for combination in combinations
    ]
    return pa.array([*texts, NAMES[EXCLUDED]]).take(np.where(excluded, len(texts), which))
