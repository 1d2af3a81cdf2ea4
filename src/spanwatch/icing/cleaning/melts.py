"""Ice that went in frost: the melts in the log, and falls that may be a melt or a dead sensor."""

from collections.abc import Sequence

import numpy as np

from spanwatch.arrays import Columns
from spanwatch.clocks.zones import clock, utc
from spanwatch.icing.cleaning import Series, faults
from spanwatch.icing.cleaning.sampling import step_hours
from spanwatch.icing.cleaning.zero import MAX_OFFSET_MM
from spanwatch.icing.frames import HOUR_US, Row
from spanwatch.language import tr, trn
from spanwatch.settings.icing import Terminal
from spanwatch.settings.periods import Logged

LATE_LOG_HOURS = 3.0  # a melt is often written down when it is over
# Ice neither thaws nor sublimes this fast in such air, though wind can shake it off.
HARD_FROST_C = -2.0
# A melt takes most of the ice within hours. A fall of thin ice may be noise.
FALL_HOURS = 4.0
FALL_SHARE = 0.7
LEAST_FALL_MM = 3.0
# Ice has regrown if a melt took FALL_SHARE of it, and it then gained this share of its peak.
REGROWN_SHARE = 0.2
THAW_C, THAW_HOURS = 0.5, 1.0  # ice can fall off after so long in such air
LOAD_FALL_SHARE = 0.03  # of a tension: more than its noise, and about a millimetre of ice

_UNMATCHED = tr(
    "Terminal {terminal} shows no ice at {times}, when the log has it de-iced. Check the log's "
    "times and zone."
)
_FELL = tr(
    "Terminal {terminal} lost its ice in hard frost at {times}, so it may have been melted. If it "
    "was, add a deiced row to register/log.csv."
)


def unconfirmed_zeros(series: Series, raw: Columns, log: Sequence[Logged]) -> np.ndarray:
    """The rows of exact zeros that end the record straight after ice, if nothing bears them out.

    A sensor that reads exactly 0 on a bare line reads the same when it has died. A thaw, a fall in
    the load or the log shows that the ice has gone; any other reading, that the sensor lives.
    """
    usable = np.flatnonzero(np.isfinite(series.mm) & np.isnan(series.load_n))
    seconds, mm = raw["seconds"], series.mm[usable]
    first = np.flatnonzero(mm != 0)[-1:] + 1
    if not (len(first) and first[0] < len(mm) and faults.vanishes(mm, first, MAX_OFFSET_MM)[0]):
        return usable[:0]
    last_iced, zeros = usable[first[0] - 1], usable[first[0] :]
    since = seconds[last_iced] - 3600 * LATE_LOG_HOURS
    around = slice(np.searchsorted(seconds, since), None)
    step, air_c = step_hours(seconds[usable]) / 3600, raw["air_temp_c"][around]
    thawed = np.count_nonzero(air_c > THAW_C) * step >= THAW_HOURS
    if np.isnan(air_c).all():
        thawed = seconds[-1] - since > 3600 * faults.LONGEST_DROPOUT_HOURS
    tension_n = raw["tension_n"]
    loads = tension_n[zeros][tension_n[zeros] > 0]
    lighter = len(loads) and np.median(loads) < (1 - LOAD_FALL_SHARE) * tension_n[last_iced]
    seen = (row for row in log if row.action in ("deiced", "bare"))
    logged = any(row.end >= since and row.start <= seconds[-1] for row in seen)
    alive = np.ptp(series.raw_mm[zeros]) > 0
    # Between readings many hours apart, any amount of ice can go.
    return usable[:0] if thawed or lighter or logged or alive or step > 6 else zeros


def flag_melts(
    terminal: Terminal,
    events: Sequence[Row],
    times_us: np.ndarray,
    mm: np.ndarray,
    air_c: np.ndarray,
) -> list[str]:
    """Flag the rows of `icing_events` that were melted or may have been. Returns what to check.

    `events` are in order of time, and are changed in place. The arrays hold the terminal's usable
    readings: their times in microseconds since 1970, thicknesses in mm and air temperatures in °C.
    """
    zone, unmatched, falls = terminal.timezone, [], []
    for melt in (row for row in terminal.log if row.action == "deiced"):
        start, end = melt.start * 1e6, melt.end * 1e6
        begun = [event for event in events if event["start_time"] <= end]
        hit = [event for event in begun if event["end_time"] >= start]
        hit = hit or [e for e in begun[-1:] if e["end_time"] >= start - LATE_LOG_HOURS * HOUR_US]
        for event in hit:
            _flag_deiced(event, times_us, mm, melt, zone)
        if not hit and len(times_us) and times_us[0] <= start <= times_us[-1]:
            unmatched.append(melt.start)
    for event in events:
        own = slice(*np.searchsorted(times_us, [event["start_time"], event["end_time"] + 1]))
        fall = None if "deiced_time" in event else _frost_fall(times_us[own], mm[own], air_c[own])
        event["maybe_melted"] = fall is not None
        falls += [fall] if fall else []
    return [
        note.format(terminal=terminal.name, times=in_words(times, zone))
        for note, times in ((_UNMATCHED, unmatched), (_FELL, falls))
        if times
    ]


def _flag_deiced(event: Row, times_us: np.ndarray, mm: np.ndarray, melt: Logged, zone: str) -> None:
    """An event that was melted and grew again is the paper's type V. If not, it has no type."""
    onset = _onset(times_us, mm, min(melt.start * 1e6, event["end_time"]))
    onset = max(onset, event["start_time"])
    after = mm[slice(*np.searchsorted(times_us, [onset, event["end_time"] + 1]))]
    lowest = np.minimum.accumulate(after)
    regrown_mm = (after - lowest)[lowest <= (1 - FALL_SHARE) * after[:1]].max(initial=0)
    event["deiced_time"] = min(onset, event["deiced_time"]) if "deiced_time" in event else onset
    event["regrown_mm"] = event.get("regrown_mm", 0.0) + regrown_mm
    event["at_least"] = True
    ended = regrown_mm <= REGROWN_SHARE * event["peak_mm"]
    if ended and event["status"] not in ("in_progress", "deiced"):
        note = f" ({melt.note})" if melt.note else ""
        event["status"] = "deiced"
        event["reason"] = tr(
            "The operator de-iced the line at {time}.", time=in_words([melt.start], zone) + note
        )


def _onset(times_us: np.ndarray, mm: np.ndarray, logged_us: float) -> int:
    """The last reading, up to the logged time, at which the ice had not begun to come off."""
    first = np.searchsorted(times_us, logged_us - 2 * LATE_LOG_HOURS * HOUR_US)
    rows = slice(first, np.searchsorted(times_us, logged_us, "right"))
    whole = times_us[rows][mm[rows] >= 0.95 * mm[rows].max(initial=0)]
    return int(whole[-1] if len(whole) else logged_us)


def _frost_fall(times_us: np.ndarray, mm: np.ndarray, air_c: np.ndarray) -> float | None:
    """When most of the ice went within hours in hard frost, in seconds since 1970."""
    later = np.searchsorted(times_us, times_us + FALL_HOURS * HOUR_US, "right") - 1
    enough = np.maximum(FALL_SHARE * np.maximum.accumulate(mm), LEAST_FALL_MM)
    for row in np.flatnonzero(mm - mm[later] >= enough):
        in_frost = np.fmax.reduce(air_c[row : later[row] + 1]) <= HARD_FROST_C
        if in_frost and step_hours(times_us / HOUR_US) <= FALL_HOURS:
            return _onset(times_us, mm, times_us[later[row]]) / 1e6
    return None


def in_words(seconds: Sequence[float], zone: str) -> str:
    """The first of some times since 1970 on the clock of a zone, and how many follow."""
    first = clock(utc(seconds[0]), zone)
    others = len(seconds) - 1
    several = trn("{first} and {n} more time", "{first} and {n} more times", others, first=first)
    return several if others else first
