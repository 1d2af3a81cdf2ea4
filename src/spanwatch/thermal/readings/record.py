"""A station's record as a chain of days, of which an update cleans only those that can change."""

import base64
import hashlib
import json
import math
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from spanwatch.outcome import Outcome
from spanwatch.settings.periods import Logged, Period, changes, fingerprints, in_force
from spanwatch.settings.thermal import RATING_ONLY_KEYS, StationSettings
from spanwatch.stretches import Stretch, joined, to_redo
from spanwatch.tables.thermal import BASELINE, FLAG_COLUMNS, READINGS
from spanwatch.thermal.readings.alignment import DAY, seconds, usual_step
from spanwatch.thermal.readings.day import (
    MEASURED_FLAG,
    Columns,
    Day,
    Station,
    clean_day,
    recent_times,
)
from spanwatch.thermal.readings.faults import EXCLUDED, FINE, INPUTS, MEASURED, NAMES
from spanwatch.thermal.readings.ieee738_baseline import DRIVERS, assumptions, column
from spanwatch.thermal.readings.input_faults import Memory

Between = Callable[[float, float], pd.DataFrame]


class Cleaned(NamedTuple):
    outcome: Outcome  # the rows of the times in `changed`, and notes on the whole record
    redone: list[Stretch]
    changed: list[tuple[float, float]]  # the times of `redone` whose rows are not those stored
    days: list[Stretch]  # all of them, redone or not
    memory: Memory  # after the last

    @property
    def step_s(self) -> float:
        """The usual spacing of the newest rows."""
        return usual_step(recent_times(self.memory))


def clean(
    station: str,
    checksums: Mapping[float, str],
    between: Between,
    periods: Sequence[Period[StationSettings]],
    zone_known: bool,
    log: Sequence[Logged] = (),
    stored: Sequence[Stretch] = (),
) -> Cleaned:
    """The rows of thermal_readings and thermal_baseline that are not `stored` as they should be.

    checksums: of each day's raw readings, by the day's start in seconds since 1970.
    between: gives the raw readings from one such time until just before another.
    stored: the `days` of the last call.

    Each day's facts hold the `checksum` of its rows, and the `memory` that it leaves to the next.
    """
    hardware = changes(periods, RATING_ONLY_KEYS)
    source = Station(_Reader(between), hardware, zone_known, log)
    sites = [(start, digest(site)) for start, site in fingerprints(periods, RATING_ONLY_KEYS)]
    starts, known = sorted(checksums), {day.start: day for day in stored}

    def fingerprint(start: float, reach_s: float, *before: object) -> str:
        since, until = start - reach_s, start + DAY + reach_s
        near = starts[bisect_right(starts, since - DAY) : bisect_left(starts, until)]
        excluded = [
            (max(row.start, since), min(row.end, until))
            for row in log
            if row.action == "exclude" and row.start < until and row.end >= since
        ]
        ours = [site for site in sites if site[0] < until]
        return digest([(s, checksums[s]) for s in near], excluded, ours, zone_known, before)

    days, parts, same, packed, zeros = [], [], set(), _pack({}), 0
    for start in starts:
        before, day = (packed, _rounded_down(zeros)), known.get(start)
        if not day or day.fingerprint != fingerprint(start, day.facts["reach_s"], *before):
            cleaned = clean_day(source, start, memory := _unpack(packed), before[1])
            facts = _facts(cleaned) | {"memory": _pack(memory)}
            if day and day.facts["checksum"] == facts["checksum"]:
                same.add(start)
            else:
                parts.append(cleaned.rows)
            day = Stretch(start, start + DAY, fingerprint(start, cleaned.reach_s, *before), facts)
        days.append(day)
        packed, zeros = day.facts["memory"], zeros + day.facts["zeros"]
    memory = _unpack(packed)
    notes = _notes(memory, in_force(hardware, memory.get("last", math.inf)), zone_known)
    redone = to_redo(stored, days)
    changed = joined([day for day in redone if day.start not in same])
    return Cleaned(Outcome(_tables(station, parts), notes=notes), redone, changed, days, memory)


def digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, default=str).encode()).hexdigest()[:20]


class _Reader:
    """Raw readings as arrays. It reads further ahead each time, since days are cleaned in order."""

    def __init__(self, between: Between) -> None:
        self._between, self._ahead_s = between, 2 * DAY
        self._since = self._until = math.inf

    def __call__(self, since: float, until: float) -> Columns:
        if not self._since <= since <= until <= self._until:
            self._ahead_s = min(4 * self._ahead_s, 128 * DAY)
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


def _pack(memory: Memory) -> str:
    return base64.b64encode(zlib.compress(json.dumps(memory, sort_keys=True).encode())).decode()


def _unpack(packed: str) -> Memory:
    return json.loads(zlib.decompress(base64.b64decode(packed)))


def _rounded_down(count: int) -> int:
    """To five binary digits, so that a late row leaves nearly all later days alone."""
    dropped = max(count.bit_length() - 5, 0)
    return count >> dropped << dropped


def _facts(day: Day) -> dict[str, Any]:
    """What later days and steps need to know of a day, without its rows.

    `measured` is the time of its last valid measurement, the checksum of the rows up to that one,
    and the seconds that those with a baseline cover. `final` has the checksum and the same three
    for the rows that no later day can change.
    """
    rows, clock = day.rows, day.rows["clock"]
    valid = np.isfinite(rows[MEASURED]) & (rows[MEASURED_FLAG] == FINE)

    @cache
    def checksum(count: int) -> str:
        hashed = hashlib.sha256("\n".join(rows["wind_source"][:count]).encode())
        for name in sorted(rows.keys() - {"wind_source"}):
            hashed.update(rows[name][:count].tobytes())
        return hashed.hexdigest()[:20]

    def up_to(count: int) -> dict[str, Any]:
        if not len(at := np.flatnonzero(valid[:count])):
            return {"checksum": checksum(count), "measured": None}
        covered_s = float(np.isfinite(rows["ieee738_c"][at]).sum() * day.step_s)
        measured = [float(clock[at[-1]]), checksum(int(at[-1]) + 1), covered_s]
        return {"checksum": checksum(count), "measured": measured}

    final = up_to(int(clock.searchsorted(day.final_before)))
    return up_to(len(clock)) | {"final": final, "reach_s": day.reach_s, "zeros": day.zeros}


def _notes(memory: Memory, site: StationSettings, zone_known: bool) -> list[str]:
    baseline = memory.get("baseline", {})
    latest = pd.DataFrame({name: baseline[name][1:] for name in DRIVERS if name in baseline})
    notes = assumptions(latest, site, zone_known)
    if lead := baseline.get("lead"):
        notes.append(
            "The logged values look like averages rather than spot readings, so each measurement "
            f"is compared with IEEE 738's temperature {lead:g} of the way to the next row."
        )
    return notes


def _tables(station: str, days: list[Columns]) -> dict[str, pd.DataFrame]:
    def whole(name: str, kind: type = float) -> np.ndarray:
        return np.concatenate([np.empty(0, kind), *(day[name] for day in days)])

    names, source = pd.array(NAMES, dtype="str"), whole("wind_source", object)
    codes = {name: whole(flag, np.int8) for name, flag in FLAG_COLUMNS.items()}
    time = pd.DatetimeIndex(whole("time", np.int64).view("datetime64[us]"), tz="UTC")
    keys = {"station": station, "time": time}
    readings = {
        **{name: whole(name) for name in FLAG_COLUMNS},
        **{FLAG_COLUMNS[name]: names.take(code) for name, code in codes.items()},
        "flag": _summary(codes, whole("excluded", bool)),
        "wind_source": pd.Series(source, dtype="str").mask(source == ""),
    }
    return {
        READINGS.name: pd.DataFrame(
            keys | {n: readings[n] for n in READINGS.names[2:]}, copy=False
        ),
        BASELINE.name: pd.DataFrame(keys | {n: whole(n) for n in BASELINE.names[2:]}, copy=False),
    }


def _summary(codes: Columns, excluded: np.ndarray) -> pd.api.extensions.ExtensionArray:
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
    return pd.array([*texts, NAMES[EXCLUDED]], dtype="str").take(
        np.where(excluded, len(texts), which)
    )
