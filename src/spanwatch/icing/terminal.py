"""One terminal, from its raw readings to its events, their parameters and their segments."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from spanwatch.icing import quality
from spanwatch.icing.cleaning import column, faults
from spanwatch.icing.cleaning.dated import Periods, clean_dated, unused_sightings
from spanwatch.icing.cleaning.melts import flag_melts
from spanwatch.icing.cleaning.sampling import BREAK_HOURS, BREAK_STEPS, breaks, noise, step_hours
from spanwatch.icing.cleaning.zero import find_zero
from spanwatch.icing.events import Cut, cut, judge, part_storms
from spanwatch.icing.frames import from_columns, from_rows
from spanwatch.icing.outages import outages
from spanwatch.icing.segments import END_HOURS, Weather, split
from spanwatch.icing.shape import GRID, Shape, measure
from spanwatch.icing.smoothing import fill, smooth
from spanwatch.outcome import Outcome
from spanwatch.seasons import season_of
from spanwatch.settings.icing import IcingSettings, TerminalSettings
from spanwatch.settings.periods import Logged, as_periods
from spanwatch.tables import icing as tables
from spanwatch.tables.base import WEATHER
from spanwatch.tables.design_loads import OUTAGES

HOUR_US = 3.6e9
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
Rows = defaultdict[str, list[dict[str, Any]]]


def analyse(
    terminal: str,
    raw: pd.DataFrame,
    icing: IcingSettings,
    site: TerminalSettings | Periods,
    timezone: str = "UTC",
    season_start_month: int = 7,
    log: Sequence[Logged] = (),
) -> Outcome:
    """Clean a terminal's readings, and cut, measure and split its events.

    `raw` has a tz-aware `time`, `thickness_mm` or `tension_n`, and any weather columns. `site`
    is the terminal's settings, or their periods, and `log` what its operator logged.
    """
    times = raw["time"].to_numpy("datetime64[us]").view(np.int64)
    if (np.diff(times) <= 0).any():
        raw = raw.sort_values("time", kind="stable").drop_duplicates("time", keep="last")
        times = raw["time"].to_numpy("datetime64[us]").view(np.int64)
    hours = (times - times[:1]) / HOUR_US
    limit_mm = icing.max_thickness_mm
    series, without_log = clean_dated(terminal, raw, times, as_periods(site), log, limit_mm)
    logged = hours[series.flags != faults.MISSING]
    good = np.flatnonzero(np.isfinite(series.mm))
    good_hours, good_times = hours[good], times[good]
    zero = find_zero(good_hours, series.mm[good], weighed=series.source != "thickness")
    over = series.flags[good] == faults.OUT_OF_RANGE
    mm = np.where(over, series.mm[good], np.maximum(series.mm[good] - zero.offset_mm, 0))
    broken = breaks(good_hours, logged)
    if series.source == "load":
        mm = part_storms(good_hours, mm, broken, zero)
    patience = np.fmax(BREAK_HOURS, BREAK_STEPS * step_hours(logged))
    faulty = (series.flags != faults.GOOD) & (series.flags <= faults.TARE_STEP)
    flagged = np.concatenate(([0], np.cumsum(faulty)))

    rows: Rows = defaultdict(list)
    ice = np.zeros(len(good))
    for event in cut(good_hours, mm, broken, zero):
        part = slice(event.first, event.last + 1)
        ice[part] = np.where(mm[part] > zero.floor_mm, mm[part], 0)
        first, last = good[event.first], good[event.last]
        current = last == good[-1] and hours[-1] - hours[last] <= patience
        start = _EPOCH + timedelta(microseconds=int(times[first]))
        row = _add_event(
            rows, terminal, event, good_times[part], ice[part], current, over[part].any(), icing
        )
        row["season"] = season_of(start, timezone, season_start_month)
        row["readings"] = last - first + 1
        row["repaired"] = flagged[last + 1] - flagged[first]

    thickness = _filled(hours, good, ice, broken)
    thickness[series.flags == faults.EXCLUDED] = np.nan
    rows[OUTAGES.name] = outages(terminal, times, thickness)
    weather = {c.name: column(raw, c.name) for c in WEATHER}
    events, air_c = rows[tables.ICING_EVENTS.name], weather["air_temp_c"][good]
    notes = flag_melts(terminal, events, good_times, ice, air_c, log, timezone)
    _drop_deiced_shapes(rows)
    _add_weather(rows[tables.SEGMENTS.name], times, weather)
    if len(times):
        icy = sum(row["peak_mm"] > 1 for row in events)
        summary = quality.summarise(times, series, thickness, broken, zero)
        rows[tables.TERMINALS.name].append({"terminal": terminal, "events": icy, **summary})
    readings = {
        "terminal": pa.repeat(pa.scalar(terminal, pa.large_string()), len(times)),
        "time": times,
        "raw_mm": series.raw_mm,
        "thickness_mm": thickness,
        "flag": pa.array(faults.FLAGS, pa.large_string()).take(series.flags),
        "doubt": pa.array(series.causes, pa.large_string()),
        "load_n": series.load_n,
        "tare_n": series.tare_n,
        "without_log_mm": without_log,
    }
    notes[:0] = quality.notes(terminal, hours, series, without_log, limit_mm)
    notes += unused_sightings(terminal, times, series.load_n, log)
    short = tables.ICING_EVENTS, tables.FEATURES, tables.EVENT_CURVES, tables.SEGMENTS
    frames = {t.name: from_rows(t, rows[t.name]) for t in (*short, tables.TERMINALS, OUTAGES)}
    frames[tables.READINGS.name] = from_columns(tables.READINGS, readings | weather)
    return Outcome(frames, notes=notes)


def _add_event(
    rows: Rows,
    terminal: str,
    event: Cut,
    times: np.ndarray,
    mm: np.ndarray,
    current: bool,
    over: bool,
    icing: IcingSettings,
) -> dict[str, Any]:
    hours = (times - times[0]) / HOUR_US
    curve = smooth(hours, mm)
    # Smoothing must not lift the zeros that bound the event, nor those that it touches.
    curve[mm == 0] = 0
    content = hashlib.sha256(terminal.encode() + times.tobytes() + curve.round(6).tobytes())
    key = {"event_id": content.hexdigest()[:16], "terminal": terminal}
    # Smoothing blunts a sharp peak, and the highest reading is high by its noise.
    peak_mm = np.clip(curve.max(), mm.max() - 3 * noise(mm), mm.max())
    status, reason = judge(event, hours[-1], peak_mm, current, over, icing)
    row = key | {
        "start_time": times[0],
        "end_time": times[-1],
        "hours": hours[-1],
        "peak_mm": peak_mm,
        "peak_time": times[curve.argmax()],
        "at_least": over or event.gap_hours > 0 or not (event.start_seen and event.end_seen),
        "status": status,
        "reason": reason,
    }
    rows[tables.ICING_EVENTS.name].append(row)
    if len(mm) > 1:
        shape = measure(hours, curve)
        parts = split(times, curve, shape, event.end_seen)
        rows[tables.SEGMENTS.name] += [key | part for part in parts]
        if status == "accepted":
            rows[tables.FEATURES.name].append(key | shape.parameters)
            rows[tables.EVENT_CURVES.name].append(key | _curve_row(shape))
    return row


def _drop_deiced_shapes(rows: Rows) -> None:
    deiced = {e["event_id"] for e in rows[tables.ICING_EVENTS.name] if e["status"] == "deiced"}
    for table in (tables.FEATURES, tables.EVENT_CURVES):
        rows[table.name] = [row for row in rows[table.name] if row["event_id"] not in deiced]


def _curve_row(shape: Shape) -> dict[str, Any]:
    nodes, (start, end) = list(shape.nodes), shape.plateau
    return {
        "d": np.interp(GRID, shape.t, shape.d),
        "node_t": shape.t[nodes],
        "node_d": shape.d[nodes],
        "plateau_start_t": shape.t[start],
        "plateau_start_d": shape.d[start],
        "plateau_end_t": shape.t[end],
        "plateau_end_d": shape.d[end],
    }


def _filled(hours: np.ndarray, good: np.ndarray, ice: np.ndarray, broken: np.ndarray) -> np.ndarray:
    """The thickness of every row: interpolated between good readings, except in a break."""
    thickness = np.full(len(hours), np.nan)
    thickness[good] = ice
    holes = np.flatnonzero(np.isnan(thickness))
    holes = holes[np.concatenate(([False], ~broken, [False]))[np.searchsorted(good, holes)]]
    if len(holes):
        thickness[holes] = fill(hours[holes], hours[good], ice)
    return thickness


def _add_weather(
    segments: list[dict[str, Any]], times: np.ndarray, columns: dict[str, np.ndarray]
) -> None:
    if not segments:
        return
    weather = Weather(times, {c.name: columns[c.name] for c in tables.CONDITIONS})
    start, end = np.array([(row["start_time"], row["end_time"]) for row in segments]).T
    reach = int(END_HOURS * HOUR_US)
    for prefix, span in (("", (start, end)), ("end_", (end - reach, end + reach))):
        for name, means in weather.means(*span).items():
            for row, mean in zip(segments, means, strict=True):
                row[prefix + name] = mean
