"""A window of one terminal's raw readings: its thickness, its events and their measures."""

import hashlib
from dataclasses import dataclass

import numpy as np

from spanwatch.arrays import Columns, as_datetime
from spanwatch.clocks.zones import DAY_S
from spanwatch.icing.cleaning import Series, faults
from spanwatch.icing.cleaning.dated import clean_dated, unused_sightings
from spanwatch.icing.cleaning.melts import flag_melts
from spanwatch.icing.cleaning.sampling import BREAK_HOURS, BREAK_STEPS, breaks, noise, step_hours
from spanwatch.icing.cleaning.weather import iced_anemometer, too_warm_or_dry
from spanwatch.icing.cleaning.zero import Zero, find_zero
from spanwatch.icing.events import Cut, Measured, bridge, cut, is_listed, judge, part_storms
from spanwatch.icing.frames import DAY_US, HOUR_US, Row
from spanwatch.icing.segments import Curve, weather_around
from spanwatch.icing.smoothing import fill, resolution, smooth
from spanwatch.language import tr
from spanwatch.seasons import season_of
from spanwatch.settings.icing import Terminal
from spanwatch.tables.base import WEATHER

# The zero is learned from whole days alone once they hold this share of the readings.
WHOLE_DAYS_SHARE = 0.75
_WEATHER = (*(column.name for column in WEATHER), "precipitation_type")
QUANTITIES = ("thickness_mm", "tension_n", "ice_load_kgm", "swing_deg", "tilt_deg", *_WEATHER)
_WIND_ICED = tr("The anemometer has stopped under ice, so its wind is not used.")


@dataclass(frozen=True)
class Window:
    """Cleaned readings. Times are in microseconds since 1970, and thicknesses in mm."""

    times: np.ndarray
    hours: np.ndarray  # since the first row
    series: Series
    readings: Columns  # those of `icing_readings`, with codes for flags and kinds of precipitation
    step_hours: float
    good: np.ndarray  # the usable rows, which the fields below count through
    ice_mm: np.ndarray
    sure_mm: np.ndarray  # less what may be wind, and 0 in air that is both warm and dry
    broken: np.ndarray
    bridged: np.ndarray  # breaks that could hide little, which `broken` leaves out
    zero: Zero
    events: list[Cut]

    def rows(self, start: float, end: float) -> slice:
        """The rows from `start` until just before `end`, in seconds since 1970."""
        return slice(*self.times.searchsorted([start * 1e6, end * 1e6]).tolist())


def clean_window(terminal: Terminal, read: Columns, bare_until: float) -> Window:
    """Flag faults, take off the zero or the tare, and cut out the events.

    `read` is sorted by `time`, with no time twice. The day before `bare_until`, in seconds since
    1970, is known to have had no ice, so no event can reach across that time.
    """
    times = read["time"]
    hours = (times - times[:1]) / HOUR_US
    lacking = dict.fromkeys(QUANTITIES, np.full(len(times), np.nan))
    raw = lacking | read | {"hours": hours, "seconds": times / 1e6}
    series, without_log_mm = clean_dated(terminal, raw)
    logged = hours[series.flags != faults.MISSING]
    good = np.flatnonzero(np.isfinite(series.mm))
    good_hours, good_times, mm = hours[good], times[good], series.mm[good]
    zero = _zero(good_times, good_hours, mm, weighed=series.source != "thickness")
    over = series.flags[good] == faults.OUT_OF_RANGE
    mm = np.where(over, mm, np.maximum(mm - zero.offset_mm, 0))
    mm[slice(*good_times.searchsorted([(bare_until - DAY_S) * 1e6, bare_until * 1e6]))] = 0
    broken = breaks(good_hours, logged)
    bridged = bridge(good_hours, mm, broken, zero)
    broken &= ~bridged
    if series.source == "load":
        mm = part_storms(good_hours, mm, broken, zero)
    events = cut(good_hours, mm, broken, zero, terminal.icing.bridge_hours)
    ice = np.zeros(len(good))
    for event in events:
        part = slice(event.first, event.last + 1)
        ice[part] = np.where(mm[part] > zero.floor_mm, mm[part], 0)
    thickness = _filled(hours, good, ice, broken)
    thickness[series.flags == faults.EXCLUDED] = np.nan
    stopped = iced_anemometer(hours, raw["wind_speed_ms"], thickness > zero.band_mm)
    series.mark(stopped & (series.flags == faults.GOOD), faults.WIND_ICED, _WIND_ICED)
    readings = {name: raw[name] for name in _WEATHER} | {
        "time": times,
        "raw_mm": series.raw_mm,
        "thickness_mm": thickness,
        "flag": series.flags,
        "flag_reason": series.causes,
        "load_n": series.load_n,
        "tare_n": series.tare_n,
        "without_log_mm": without_log_mm,
        "wind_speed_ms": np.where(stopped, np.nan, raw["wind_speed_ms"]),
    }
    warm, dry = too_warm_or_dry(raw)
    return Window(
        times=times,
        hours=hours,
        series=series,
        readings=readings,
        step_hours=step_hours(times[series.flags != faults.MISSING]) / HOUR_US,
        good=good,
        ice_mm=ice,
        sure_mm=np.where((warm & dry)[good], 0, ice - series.wind_mm[good]),
        broken=broken,
        bridged=bridged,
        zero=zero,
        events=events,
    )


def _zero(times: np.ndarray, hours: np.ndarray, mm: np.ndarray, weighed: bool) -> Zero:
    """Leave out the unfinished day, or each new row would move every recent event a little."""
    whole = int(times.searchsorted(times.max(initial=0) // DAY_US * DAY_US))
    if whole <= WHOLE_DAYS_SHARE * len(mm):
        return find_zero(hours, mm, weighed)
    zero = find_zero(hours[:whole], mm[:whole], weighed)
    return Zero(np.pad(zero.offset_mm, (0, len(mm) - whole), "edge"), zero.band_mm, zero.floor_mm)


def _filled(hours: np.ndarray, good: np.ndarray, ice: np.ndarray, broken: np.ndarray) -> np.ndarray:
    """The thickness of every row: interpolated between good readings, except in a break."""
    thickness = np.full(len(hours), np.nan)
    thickness[good] = ice
    holes = np.flatnonzero(np.isnan(thickness))
    holes = holes[np.concatenate(([False], ~broken, [False]))[np.searchsorted(good, holes)]]
    thickness[holes] = fill(hours[holes], hours[good], ice)
    return thickness


def outages(times: np.ndarray, thickness_mm: np.ndarray) -> list[Row]:
    """For `icing_outages`: each gap between known thicknesses that is too long to fill."""
    known = np.isfinite(thickness_mm)
    # The first row counts as known, so that a record that starts with unusable rows has an outage.
    known[:1] = True
    hours, mm, seen = times / HOUR_US, thickness_mm[known], times[known]
    return [
        {"start_time": seen[n], "end_time": seen[n + 1], "edge_mm": np.nanmax([0, *mm[n : n + 2]])}
        for n in np.flatnonzero(breaks(hours[known], hours))
    ]


def events_between(
    terminal: Terminal, window: Window, start: float, end: float
) -> tuple[list[Row], list[str]]:
    """The events that end from `start` until just before `end`, and notes on the operator's log.

    Each has the columns of `icing_events`, and its `curve`. The times are in seconds since 1970.
    """
    times, good, own = window.times, window.good, window.rows(start, end)
    events = [
        _measured(terminal, window, event)
        for event in window.events
        if own.start <= good[event.last] < own.stop
        and is_listed(window.ice_mm[event.first : event.last + 1], terminal.icing)
    ]
    usable = slice(*good.searchsorted([own.start, own.stop]))
    air_c = window.readings["air_temp_c"][good[usable]]
    notes = flag_melts(terminal, events, times[good[usable]], window.ice_mm[usable], air_c)
    sightings = [row for row in terminal.log if start <= row.start < end]
    notes += unused_sightings(terminal.name, times / 1e6, window.series.load_n, sightings)
    return events, notes


def _measured(terminal: Terminal, window: Window, event: Cut) -> Row:
    name, icing, _, _, zone, month = terminal
    part = slice(event.first, event.last + 1)
    usable, mm = window.good[part], window.ice_mm[part]
    times, flags = window.times[usable], window.series.flags
    hours = (times - times[0]) / HOUR_US
    resolution_mm, noise_mm = resolution(window.series.mm[usable]), noise(mm)
    curve = smooth(hours, mm, resolution_mm, noise_mm)
    # Smoothing must not lift the zeros that bound the event, nor those that it touches.
    curve[mm == 0] = 0
    content = hashlib.sha256(name.encode() + times.tobytes() + curve.round(6).tobytes())
    patience = np.fmax(BREAK_HOURS, BREAK_STEPS * window.step_hours)
    silence = window.hours[-1] - window.hours[usable[-1]]
    seen = Measured(
        hours=hours[-1],
        # Smoothing blunts a sharp peak, and the highest reading is high by its noise.
        peak_mm=np.clip(curve.max(), mm.max() - 3 * noise_mm, mm.max()),
        sure_mm=window.sure_mm[part].max(),
        resolution_mm=resolution_mm,
        current=usable[-1] == window.good[-1] and silence <= patience,
        over=(flags[usable] == faults.OUT_OF_RANGE).any(),
    )
    status, reason = judge(event, seen, icing)
    every = flags[usable[0] : usable[-1] + 1]
    late, weather = flags[usable] == faults.BACKLOG, weather_around(window.readings, times)
    return {
        "event_id": content.hexdigest()[:16],
        "terminal": name,
        "season": season_of(as_datetime(times[0]), zone, month),
        "start_time": times[0],
        "end_time": times[-1],
        "hours": hours[-1],
        "peak_mm": seen.peak_mm,
        "peak_time": times[curve.argmax()],
        "at_least": seen.over or event.gap_hours > 0 or not (event.start_seen and event.end_seen),
        "status": status,
        "reason": reason,
        "readings": len(every),
        "repaired": np.count_nonzero((every != faults.GOOD) & (every <= faults.TARE_STEP)),
        "bridged_hours": np.diff(hours)[window.bridged[event.first : event.last]].sum(),
        "curve": Curve(times, curve, resolution_mm, event.end_seen, late, *weather),
    }
