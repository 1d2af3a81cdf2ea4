"""Checking a station's air and wind against a weather forecast or a neighbouring station.

A reference can lower a rating or confirm a reading that jumped. Where there are several, the one
that agrees best counts, so one that fails harms nobody. A forecast also stands in for lost air.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from spanwatch.clocks.zones import DAY_S, HOUR_S
from spanwatch.tables.thermal import FLAG_COLUMNS
from spanwatch.thermal.ratings.allowances import Allowance
from spanwatch.thermal.ratings.forecast_hours import Forecast
from spanwatch.thermal.readings.alignment import interpolated, trailing
from spanwatch.thermal.readings.faults import FINE, JUMP, Rows

LEARNING_S = 7 * DAY_S  # Of overlap, from which a reference's usual difference is taken.
LEAST_HOURS = 48  # With readings from both, however long that takes.
SIGMAS = 3.0  # A sound sensor seldom differs from the usual by more.
STEERING_WIND_MS = 2.0  # In less, the direction is local.
LIGHT_WIND_MS = 1.0  # Added to both winds, so that their ratio means something in a calm.


class Rule(NamedTuple):
    """How a quantity is compared. Differences are in °C, degrees or the logarithm of speed."""

    quantity: str
    mean_s: float
    least: float  # The least difference that is allowed.
    unproven: float  # What is allowed from a forecast before its usual difference is known.
    widest_sd: float  # A reference that scatters more does not track the station.
    furthest: float  # A usual difference beyond this is a fault that was there from the start.


AIR = Rule("air_temp_c", HOUR_S, least=3, unproven=6, widest_sd=2.5, furthest=6)
WIND = Rule("wind_speed_ms", 3 * HOUR_S, least=0.2, unproven=0.55, widest_sd=0.25, furthest=0.5)
VANE = Rule("wind_dir_deg", 3 * HOUR_S, least=40, unproven=np.nan, widest_sd=25, furthest=180)


class Overlap(NamedTuple):
    """The differences from one reference so far, in the first week that both had readings."""

    start: float = math.inf
    end: float = math.inf  # From when they count; infinite while there are too few.
    hours: int = 0
    rows: int = 0
    total: float = 0.0
    squares: float = 0.0

    def extended(self, time: np.ndarray, gap: np.ndarray) -> "Overlap":
        """With later differences, which begin in a new hour."""
        paired = np.isfinite(gap) & (time < self.end)
        if not paired.any():
            return self
        time, gap = time[paired], gap[paired]
        start, end = min(self.start, float(time[0])), self.end
        firsts = np.flatnonzero(np.diff(time // HOUR_S, prepend=-np.inf))
        if self.hours <= LEAST_HOURS < self.hours + len(firsts):
            end = max(start + LEARNING_S, float(time[firsts[LEAST_HOURS - self.hours]]))
        gap, hours = gap[time < end], min(self.hours + len(firsts), LEAST_HOURS + 1)
        sums = self.total + float(gap.sum()), self.squares + float(np.square(gap).sum())
        return Overlap(start, end, hours, self.rows + len(gap), *sums)

    def tolerance(self, rule: Rule) -> tuple[float, float] | None:
        """The usual difference and what is allowed about it; None if the reference is no guide."""
        mean = self.total / max(self.rows, 1)
        sd = math.sqrt(max(self.squares / max(self.rows, 1) - mean**2, 0))
        usable = math.isfinite(self.end) and sd <= rule.widest_sd
        return (min(mean, rule.furthest), max(SIGMAS * sd, rule.least)) if usable else None


class CrossCheck(NamedTuple):
    """Of one quantity. NaN and False in the rows that no reference covers."""

    beyond: np.ndarray  # How far it lies past what any reference allows, in its `Rule`'s unit.
    confirmed: np.ndarray  # Whether a reference agrees.
    overlaps: dict[str, Overlap]  # Up to the last row.


@dataclass(frozen=True, eq=False)
class ReferenceWeather:
    """Rows of past weather forecasts, and neighbours' readings.

    `overlaps` are those of the rows before `since`, a whole hour in seconds since 1970, by
    quantity and reference. `warmer_c` is how much warmer the station is than the forecast's place.
    """

    forecast: Forecast | None = None
    neighbours: Sequence[Rows] = ()
    overlaps: Mapping[str, Overlap] = field(default_factory=dict)
    since: float = -math.inf
    warmer_c: float = 0.0

    def forecast_air(self, time: np.ndarray, margin_c: float | None) -> np.ndarray:
        """What was last forecast for each time, °C, with its allowance; NaN if nothing was."""
        if not (rows := self.forecast) or not len(rows.time):
            return np.full(len(time), np.nan)
        lead_h = (rows.time - np.nan_to_num(rows.issued_time, nan=rows.time.min())) / HOUR_S
        air = rows.air_temp_c + Allowance.at(lead_h, margin_c).warmer_c + self.warmer_c
        return _as_issued(rows, np.where(rows.zone_assumed, np.nan, air), time)

    def for_hardware(self, put_up: float) -> Self:
        """Without what was learned of an anemometer that came down by this time."""
        overlaps = {
            key: overlap
            for key, overlap in self.overlaps.items()
            if key.startswith(AIR.quantity) or overlap.start >= put_up
        }
        return replace(self, overlaps=overlaps)


def cross_check(frame: Rows, reference: ReferenceWeather, rule: Rule, first: int = 0) -> CrossCheck:
    """Compare a station's readings, flagged or not, with forecasts and neighbours' sound ones.

    The result is for the rows from position `first`.
    """
    since = frame.time[first:].min(initial=reference.since)
    averaged = frame.time.searchsorted(since - rule.mean_s)
    frame, wanted = frame[averaged:], slice(first - averaged, None)
    time, own = frame.time, frame[rule.quantity]
    if rule is VANE:
        own = np.where(frame["wind_speed_ms"] > STEERING_WIND_MS, own, np.nan)
    sound, new = np.where(frame.flagged(rule.quantity), np.nan, own), time >= reference.since
    sources = {
        f"neighbour {number}": _latest(other, rule.quantity, time)
        for number, other in enumerate(reference.neighbours, 1)
    }
    if rows := reference.forecast:
        values = np.where(
            rows.wind_unit_assumed & (rule is WIND), np.nan, getattr(rows, rule.quantity)
        )
        sources["forecast"] = _as_issued(rows, values, time, bearings=rule is VANE)

    beyond, confirmed, overlaps = np.full(len(time), np.nan), np.zeros(len(time), bool), {}
    for source, theirs in sources.items():
        key = f"{rule.quantity} of {source}"
        overlap = reference.overlaps.get(key, Overlap())
        if overlap.end > reference.since:
            overlap = overlap.extended(time[new], _gap(time, sound, theirs, rule)[new])
        if overlap.rows:
            overlaps[key] = overlap
        usual = np.zeros(len(time))
        allowed = np.full(len(time), rule.unproven if source == "forecast" else np.nan)
        if tolerance := overlap.tolerance(rule):
            usual[time >= overlap.end], allowed[time >= overlap.end] = tolerance
        if np.isnan(allowed).all():
            continue
        off = _gap(time, own, theirs, rule) - usual
        off = np.abs((off + 180) % 360 - 180) if rule is VANE else off
        beyond = np.fmin(beyond, off - allowed)
        # What is allowed of the wind could hide a wrong unit, so it must agree better.
        confirmed |= np.abs(off) <= allowed * (2 / 3 if rule is WIND else 1)
    return CrossCheck(np.maximum(beyond[wanted], 0), confirmed[wanted], overlaps)


def with_confirmed_jumps(frame: Rows, reference: ReferenceWeather) -> Rows:
    """The frame without the flag of a jump where a reference agrees with the new level."""
    for rule in (AIR, WIND):
        if (jumped := frame.flagged(rule.quantity, JUMP)).any():
            believed = jumped & cross_check(frame, reference, rule).confirmed
            flags = FLAG_COLUMNS[rule.quantity]
            frame = frame.assign(**{flags: np.where(believed, FINE, frame[flags])})
    return frame


def _as_issued(
    rows: Forecast, values: np.ndarray, time: np.ndarray, bearings: bool = False
) -> np.ndarray:
    """At each time, the last of some rows' values that was issued before it came."""
    known = np.flatnonzero(~np.isnan(values) & ~(rows.issued_time > rows.time))
    newest_first = known[np.argsort(rows.issued_time[known], kind="stable")][::-1]
    forecast_for, newest = np.unique(rows.time[newest_first], return_index=True)
    values = values[newest_first[newest]]
    if bearings:
        return interpolated(forecast_for, np.unwrap(values, period=360), time) % 360
    return interpolated(forecast_for, values, time)


def _gap(time: np.ndarray, own: np.ndarray, theirs: np.ndarray, rule: Rule) -> np.ndarray:
    """The recent difference. For air and speed it is positive where it would raise the rating."""
    both = np.isfinite(own + theirs)
    if not both.any():
        return np.full(len(time), np.nan)

    def mean(values: np.ndarray) -> np.ndarray:
        return trailing(time, np.where(both, values, np.nan), rule.mean_s).mean().to_numpy()

    if rule is AIR:
        return mean(theirs - own)
    if rule is VANE:
        turn = np.radians(own - theirs)
        return np.degrees(np.arctan2(mean(np.sin(turn)), mean(np.cos(turn))))
    return np.log((np.abs(mean(own)) + LIGHT_WIND_MS) / (np.abs(mean(theirs)) + LIGHT_WIND_MS))


def _latest(other: Rows, quantity: str, time: np.ndarray) -> np.ndarray:
    """A neighbour's latest reading at each time, if it is sound and from the last hour."""
    theirs = other.time
    at = np.searchsorted(theirs, time, "right")
    at[time - np.append(-np.inf, theirs)[at] > HOUR_S] = 0
    return np.append(np.nan, other.sound(quantity))[at]
