"""One UTC day of a station's rows: joined by time, flagged, and set beside IEEE 738.

A day is a pure function of the raw readings within its reach, the settings, and the memory that
the day before left. So an update gives the same rows as one pass over the whole record.

Among the columns, `clock` is the time in seconds since 1970, and a flag is its fault code.
"""

import copy
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from spanwatch.arrays import Columns, take
from spanwatch.clocks.zones import DAY_S
from spanwatch.settings.periods import Logged, logged_rows, split_by_period
from spanwatch.settings.thermal import StationSettings
from spanwatch.tables.thermal import FLAG_COLUMNS
from spanwatch.thermal.equipment import Periods
from spanwatch.thermal.readings import conductor_faults, ieee738_baseline, input_faults
from spanwatch.thermal.readings.alignment import PACE_STEPS, latest_reading, usual_step
from spanwatch.thermal.readings.conductor_faults import IDLE_REACH_S
from spanwatch.thermal.readings.faults import (
    DROPOUT,
    EXCLUDED,
    FINE,
    HOT,
    MEASURED,
    MISSING,
    STUCK,
    Rows,
    bridged,
    implausible,
)
from spanwatch.thermal.readings.ieee738_baseline import AVERAGED_FROM_S, DRIVERS, FIRST_ROWS, LEADS
from spanwatch.thermal.readings.input_faults import SENSORS, SensorMemory

VANE_TURNS_FROM_MS = 1.0
DAYLIGHT_FROM_DEG = 10.0
LEAD_SETTLES_S = 14 * DAY_S  # After this much measurement, the baseline's lead is chosen for good.
MEASURED_FLAG = FLAG_COLUMNS[MEASURED]


class StationLogs(NamedTuple):
    """What cleaning knows of a station."""

    raw: Columns  # in order of `time`, which is in microseconds
    periods: Periods
    zone_known: bool
    log: Sequence[Logged]


class Day(NamedTuple):
    rows: Columns
    reach_s: float  # how far outside the day a raw reading can bear on it
    final_before: float  # the time before which no later day's reading changes a row
    step_s: float  # of the measurements
    zeros: int  # the sum of the wind's `zero_surplus`


def clean_day(station: StationLogs, start: float, memory: SensorMemory, spare_zeros: int) -> Day:
    """The day that begins at `start` and has readings. `memory` moves on to its end."""
    end, reach_s = start + DAY_S, conductor_faults.reach_s(0)
    own = _between(raw := _window(station, start, reach_s), start, end)
    clock, temp_c = _kept(own, MEASURED)
    step_s = usual_step(_remember(memory.setdefault(MEASURED, {}), clock))
    if len(clock) and conductor_faults.reach_s(step_s) > reach_s:
        raw = _window(station, start, reach_s := conductor_faults.reach_s(step_s))
    raw[MEASURED_FLAG] = np.zeros(len(raw["clock"]), np.int8)
    if (logged := np.isfinite(raw[MEASURED]) & ~raw["excluded"]).any():
        raw[MEASURED_FLAG][logged] = conductor_faults.find(*_kept(raw, MEASURED), step_s)
    final_before = conductor_faults.final_before(clock, temp_c, step_s, end)
    raw["following"] = np.append(raw["clock"][1:], np.inf)

    def advance(since: float, until: float, memory: SensorMemory) -> tuple[Columns, np.ndarray]:
        """The rows between two times, and the time and excess heat of those that are idle."""
        own = _between(raw, since, until)
        rows = _align(own, memory, spare_zeros)
        rows |= _baseline(station, rows, own["following"], memory, final_before)
        idle = np.array([rows["clock"], rows.pop("idle_excess_c")])
        return rows, idle[:, np.isfinite(idle[1])]

    rows, idle = advance(start, end, memory)
    _remember(memory, rows["clock"])
    series = [np.reshape(memory.get("idle", ()), (2, -1)), idle]
    memory["idle"] = (late := idle[:, idle[0] > end - IDLE_REACH_S]).tolist()
    if late.size and len(_between(raw, end, end + IDLE_REACH_S)["clock"]):
        series.append(advance(end, end + IDLE_REACH_S, copy.deepcopy(memory))[1])
    if idle.size:
        hot = conductor_faults.hot_while_idle(*np.hstack(series))
        rows[MEASURED_FLAG][np.isin(rows["clock"], hot)] = HOT
    zeros = input_faults.zero_surplus(_kept(own, "wind_speed_ms")[1]).sum()
    return Day(rows, reach_s, final_before, step_s, int(zeros))


def _window(station: StationLogs, start: float, reach_s: float) -> Columns:
    """The readings within reach of a day, with every column."""
    ends_us = [math.ceil(1e6 * end) for end in (start - reach_s, start + DAY_S + reach_s)]
    raw = take(station.raw, slice(*station.raw["time"].searchsorted(ends_us)))
    clock = raw["time"] / 1e6
    source = raw.get("wind_source", np.full(len(clock), None))
    return {name: raw.get(name, clock * np.nan) for name in FLAG_COLUMNS} | {
        "time": raw["time"],
        "clock": clock,
        "wind_source": np.where(pd.isna(source), "", source.astype(object)),
        "excluded": logged_rows(station.log, "exclude", clock),
    }


def _between(columns: Columns, since: float, until: float) -> Columns:
    return take(columns, slice(*columns["clock"].searchsorted([since, until])))


def _kept(raw: Columns, quantity: str) -> tuple[np.ndarray, np.ndarray]:
    """The times and values of a quantity's own readings, less those that the log excludes."""
    logged = np.isfinite(raw[quantity]) & ~raw["excluded"]
    return raw["clock"][logged], raw[quantity][logged]


def _remember(memory: SensorMemory, clock: np.ndarray) -> np.ndarray:
    """Keep the latest of these times. Returns them all, after those that were kept before."""
    times = np.append(memory.get("times", ()), clock)
    memory["times"] = times[-PACE_STEPS - 1 :].tolist()
    return times


def _baseline(
    station: StationLogs,
    rows: Columns,
    following: np.ndarray,
    memory: SensorMemory,
    final_before: float,
) -> Columns:
    """The columns of thermal_baseline, and `idle_excess_c`. `following` is each next row's time."""
    pieces = []
    for which, site in split_by_period(station.periods, rows["clock"]):
        piece = take(rows, which)
        clock = piece["clock"]
        # New hardware starts a new baseline. A sensor that failed before it is still at fault.
        began = max(start for start, _ in station.periods if start <= clock[0])
        if memory.get("baseline", {}).get("began") != began:
            memory["baseline"] = {"began": began}
        where = ieee738_baseline.sun_position(clock, site, station.zone_known)
        _judge_darkness(piece, where.altitude_deg)
        usable = {name: _usable(name, piece, memory["baseline"]) for name in DRIVERS}
        inputs = Rows({"time": clock, **usable})
        exposed = ieee738_baseline.sun_and_wind(where, inputs, site)
        valid_c = np.where(piece[MEASURED_FLAG] == FINE, piece[MEASURED], np.nan)
        final_c = np.where(clock < final_before, valid_c, np.nan)
        inputs, next_s = inputs.assign(**exposed), following[which][-1]
        ieee738_c = _ieee738(site, inputs, final_c, next_s, memory["baseline"])
        excess_c = conductor_faults.idle_excess_c(valid_c, usable, ieee738_c)
        pieces.append({"ieee738_c": ieee738_c, **exposed, "idle_excess_c": excess_c})
    return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}


def _align(raw: Columns, memory: SensorMemory, spare_zeros: int) -> Columns:
    """Every quantity at every logged moment, each with its flag.

    Excluded values stay as they were read, but are flagged, and bear on no other reading's flag.
    """
    clock, excluded = raw["clock"], raw["excluded"]
    rows = {"time": raw["time"], "clock": clock, "excluded": excluded}
    rows["wind_source"], as_read = np.full(len(clock), "", object), {}
    for name in SENSORS:
        sensor, flag = memory.setdefault(name, {}), FLAG_COLUMNS[name]
        values, codes = raw[name], np.zeros(len(clock), np.int8)
        logged = np.isfinite(values)
        rows[name], rows[flag] = np.full(len(clock), np.nan), codes
        if not (sensor or logged.any()):
            continue
        values = values % 360 if name == "wind_dir_deg" else values
        if (kept := logged & ~excluded).any():
            codes[kept] = input_faults.find(name, clock[kept], values[kept], sensor, spare_zeros)
        yet = np.logical_or.accumulate(logged) | ("held" in sensor)
        held = sensor.setdefault("held", {})
        if excluded.any() or "as read" in sensor:
            unmasked = sensor.setdefault("as read", copy.deepcopy(held))
            as_read[name] = yet, *_hold(clock, logged, unmasked, [(values, np.nan)])
        fields: list[tuple[np.ndarray, object]] = [(values, np.nan), (codes, MISSING)]
        if name == "wind_speed_ms":
            fields.append((raw["wind_source"], ""))
        rows[name], codes, *source = _hold(clock, kept, held, fields)
        rows[flag] = np.where(yet, codes, FINE).astype(np.int8)
        if source:
            rows["wind_source"] = source[0]
        if sensor.get("as read", {}).get("times") == held.get("times"):
            sensor.pop("as read", None)
    _cross_check(rows)
    rows[MEASURED], rows[MEASURED_FLAG] = raw[MEASURED], raw[MEASURED_FLAG].copy()
    air_c = np.where(rows["air_temp_flag"] == FINE, rows["air_temp_c"], np.nan)
    rows[MEASURED_FLAG][conductor_faults.zero_in_warm_air(rows[MEASURED], air_c)] = DROPOUT
    rows[MEASURED_FLAG][excluded & np.isfinite(rows[MEASURED])] = EXCLUDED
    for name, (yet, values) in as_read.items():
        rows[name] = np.where(excluded, values, rows[name])
        rows[FLAG_COLUMNS[name]][excluded & yet] = EXCLUDED
    return rows


def _hold(
    clock: np.ndarray,
    logged: np.ndarray,
    memory: SensorMemory,
    fields: list[tuple[np.ndarray, object]],
) -> list[np.ndarray]:
    """Each field as the reading that holds in each row has it, or its blank where none holds."""
    before, earlier = memory.get("times", ()), memory.get("fields") or [b for _, b in fields]
    if logged.any():
        _remember(memory, clock[logged])
        memory["fields"] = [values[logged][-1:].tolist()[0] for values, _ in fields]
    if logged.all():
        return [values for values, _ in fields]
    latest = latest_reading(np.append(before, clock), np.append(np.ones(len(before), bool), logged))
    # After the rows come the last reading before them, and then the blank.
    latest = np.where(latest < 0, -1, np.where(latest < len(before), -2, latest - len(before)))
    return [
        np.append(values, np.array([last, blank], values.dtype))[latest[len(before) :]]
        for (values, blank), last in zip(fields, earlier, strict=False)
    ]


def _cross_check(rows: Columns) -> None:
    """What one sensor says about another."""
    vane = rows["wind_dir_flag"]
    vane[(rows["wind_speed_ms"] < VANE_TURNS_FROM_MS) & (vane == STUCK)] = FINE
    # Air never has no humidity or pressure, so zeros beside those come from a dead logger.
    dead = (rows["humidity_pct"] == 0) | (rows["pressure_hpa"] == 0)
    for name in ("air_temp_c", "wind_speed_ms"):
        rows[FLAG_COLUMNS[name]][dead & (rows[name] == 0)] = DROPOUT
    vane[(rows["wind_speed_flag"] == DROPOUT) & (rows["wind_dir_deg"] == 0)] = DROPOUT


def _judge_darkness(rows: Columns, altitude_deg: np.ndarray) -> None:
    """Where the sun's place is known, it settles whether darkness is a fault."""
    dark = (rows["irradiance_wm2"] <= 0) & np.isfinite(altitude_deg) & ~rows["excluded"]
    rows["irradiance_flag"][dark] = np.where(altitude_deg[dark] > DAYLIGHT_FROM_DEG, DROPOUT, FINE)


def _usable(quantity: str, rows: Columns, memory: SensorMemory) -> np.ndarray:
    """As `Rows.usable`, going on from the last good value before these rows."""
    clock, values, codes = rows["clock"], rows[quantity], rows[FLAG_COLUMNS[quantity]]
    wrong = implausible(quantity, codes)
    time, value = memory.get(quantity, (np.nan, np.nan))
    for last in np.flatnonzero(~wrong)[-1:]:
        memory[quantity] = [float(clock[last]), float(values[last])]
    if not wrong.any():
        return values
    return bridged(np.append(time, clock), np.append(value, values), np.append(False, wrong))[1:]


def _ieee738(
    site: StationSettings,
    inputs: Rows,
    measured_c: np.ndarray,
    following: float,
    memory: SensorMemory,
) -> np.ndarray:
    """The baseline, at the lead that has followed the measurements best, these included."""
    if site.conductor is None:
        return np.full(len(inputs), np.nan)
    if "step_s" in memory:
        step_s = memory["step_s"]
    else:
        first = np.append(memory.pop("first", []), inputs.time)
        step_s = ieee738_baseline.step_seconds(first)
        memory |= {"first": first.tolist()} if len(first) < FIRST_ROWS else {"step_s": step_s}
    line, start = ieee738_baseline.line_of(site, "ieee738"), memory.get("start")

    def run(lead: float) -> tuple[np.ndarray, list[float] | None]:
        return ieee738_baseline.transient(line, inputs, step_s, lead, following, start)

    if step_s >= AVERAGED_FROM_S and not memory.get("settled") and np.isfinite(measured_c).any():
        sums = ieee738_baseline.misfit_sums(np.array([run(x)[0] for x in LEADS]), measured_c)
        sums += memory.pop("misfit", 0)
        memory["lead"] = ieee738_baseline.fairest_lead(sums)
        settled = sums[0, 0] * step_s >= LEAD_SETTLES_S
        memory |= {"settled": True} if settled else {"misfit": sums.tolist()}
    ieee738_c, memory["start"] = run(memory.get("lead", 0))
    return ieee738_c
