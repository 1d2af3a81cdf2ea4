"""Ice that an operator took off: the melts in the log, and falls that look like one."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from spanwatch.icing.cleaning.sampling import step_hours
from spanwatch.settings.periods import Logged

HOUR_US = 3.6e9
LATE_LOG_HOURS = 3.0  # a melt is often written down when it is over
# Ice neither thaws nor sublimes this fast in such air, though wind can shake it off.
HARD_FROST_C = -2.0
# A melt takes most of the ice within hours. A fall of thin ice may be noise.
FALL_HOURS = 4.0
FALL_SHARE = 0.7
LEAST_FALL_MM = 3.0


def flag_melts(
    terminal: str,
    events: Sequence[dict[str, Any]],
    times_us: np.ndarray,
    mm: np.ndarray,
    air_c: np.ndarray,
    log: Sequence[Logged],
    zone: str,
) -> list[str]:
    """Flag the rows of `icing_events` that were melted or may have been. Returns what to check.

    `events` are in order of time, and are changed in place. The arrays hold the terminal's usable
    readings: their times in microseconds since 1970, thicknesses in mm and air temperatures in °C.
    """
    notes, unmatched = [], []
    for melt in (row for row in log if row.action == "deiced"):
        start, end = melt.start * 1e6, melt.end * 1e6
        begun = [event for event in events if event["start_time"] <= end]
        hit = [event for event in begun if event["end_time"] >= start]
        hit = hit or [e for e in begun[-1:] if e["end_time"] >= start - LATE_LOG_HOURS * HOUR_US]
        for event in hit:
            _flag_deiced(event, _onset(times_us, mm, min(start, event["end_time"])), melt, zone)
        if not hit and len(times_us) and times_us[0] <= start <= times_us[-1]:
            unmatched.append(melt.start)
    if unmatched:
        notes.append(
            f"Terminal {terminal} shows no ice at {_times(unmatched, zone)}, when the log has it "
            "de-iced. Check the log's times and zone."
        )
    falls = []
    for event in events:
        own = slice(*np.searchsorted(times_us, [event["start_time"], event["end_time"] + 1]))
        fall = None if "deiced_time" in event else _frost_fall(times_us[own], mm[own], air_c[own])
        event["maybe_melted"] = fall is not None
        falls += [fall] if fall else []
    if falls:
        notes.append(
            f"Terminal {terminal} lost its ice in hard frost at {_times(falls, zone)}, so it may "
            "have been melted. If it was, add a deiced row to register/log.csv."
        )
    return notes


def _flag_deiced(event: dict[str, Any], onset_us: int, melt: Logged, zone: str) -> None:
    onset_us = max(onset_us, event["start_time"])
    event["deiced_time"] = min(onset_us, event.get("deiced_time", onset_us))
    event["at_least"] = True
    if event["status"] not in ("in_progress", "deiced"):
        note = f" ({melt.note})" if melt.note else ""
        event["status"] = "deiced"
        event["reason"] = f"The operator de-iced the line at {_times([melt.start], zone)}{note}."


def _onset(times_us: np.ndarray, mm: np.ndarray, logged_us: float) -> int:
    """The last reading, up to the logged time, at which the ice had not begun to come off."""
    first = np.searchsorted(times_us, logged_us - 2 * LATE_LOG_HOURS * HOUR_US)
    rows = slice(first, np.searchsorted(times_us, logged_us, "right"))
    whole = times_us[rows][mm[rows] >= 0.95 * mm[rows].max(initial=0)]
    return int(whole[-1] if len(whole) else logged_us)


def _frost_fall(times_us: np.ndarray, mm: np.ndarray, air_c: np.ndarray) -> float | None:
    """When most of the ice went within hours in hard frost, in seconds since 1970."""
    if mm.max(initial=0) < LEAST_FALL_MM or not step_hours(times_us / HOUR_US) <= FALL_HOURS:
        return None
    later = np.searchsorted(times_us, times_us + FALL_HOURS * HOUR_US, "right") - 1
    enough = np.maximum(FALL_SHARE * np.maximum.accumulate(mm), LEAST_FALL_MM)
    for row in np.flatnonzero(mm - mm[later] >= enough):
        if np.fmax.reduce(air_c[row : later[row] + 1]) <= HARD_FROST_C:
            return _onset(times_us, mm, times_us[later[row]]) / 1e6
    return None


def _times(seconds: Sequence[float], zone: str) -> str:
    first = f"{datetime.fromtimestamp(seconds[0], ZoneInfo(zone)):%Y-%m-%d %H:%M %Z}"
    others = len(seconds) - 1
    return f"{first} and {others} more time{'s' * (others > 1)}" if others else first
