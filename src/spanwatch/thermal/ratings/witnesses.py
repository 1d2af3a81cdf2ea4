"""Checking a station's air and wind against a weather forecast or a neighbouring station.

A witness can lower a rating or bear out a reading that jumped. It never supplies a value to rate
on. Where there are several, the one that agrees best counts, so one that fails harms nobody.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from spanwatch.thermal.cautious import sound_column
from spanwatch.thermal.readings.alignment import DAY, HOUR, interpolated, trailing
from spanwatch.thermal.readings.faults import flagged
from spanwatch.thermal.readings.ieee738_baseline import column, seconds

LEARNING_S = 7 * DAY  # Of overlap, from which a witness's usual difference is taken.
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
    widest_sd: float  # A witness that scatters more does not track the station.
    furthest: float  # A usual difference beyond this is a fault that was there from the start.


AIR = Rule("air_temp_c", HOUR, least=3, unproven=6, widest_sd=2.5, furthest=6)
WIND = Rule("wind_speed_ms", 3 * HOUR, least=0.2, unproven=0.55, widest_sd=0.25, furthest=0.5)
VANE = Rule("wind_dir_deg", 3 * HOUR, least=40, unproven=np.nan, widest_sd=25, furthest=180)
QUANTITIES = tuple(rule.quantity for rule in (AIR, WIND, VANE))


class Overlap(NamedTuple):
    """The differences from one witness so far, in the first week that both had readings."""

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
        firsts = np.flatnonzero(np.diff(time // HOUR, prepend=-np.inf))
        if self.hours <= LEAST_HOURS < self.hours + len(firsts):
            end = max(start + LEARNING_S, float(time[firsts[LEAST_HOURS - self.hours]]))
        gap, hours = gap[time < end], min(self.hours + len(firsts), LEAST_HOURS + 1)
        sums = self.total + float(gap.sum()), self.squares + float(np.square(gap).sum())
        return Overlap(start, end, hours, self.rows + len(gap), *sums)

    def tolerance(self, rule: Rule) -> tuple[float, float] | None:
        """The usual difference and what is allowed about it; None if the witness is no guide."""
        mean = self.total / max(self.rows, 1)
        sd = math.sqrt(max(self.squares / max(self.rows, 1) - mean**2, 0))
        usable = math.isfinite(self.end) and sd <= rule.widest_sd
        return (min(mean, rule.furthest), max(SIGMAS * sd, rule.least)) if usable else None


@dataclass(frozen=True, eq=False)
class Witnesses:
    """Rows of weather forecasts, and neighbours' readings.

    `overlaps` are those of the rows before `since`, a whole hour in seconds since 1970, by
    quantity and witness.
    """

    forecast: pd.DataFrame | None = None
    neighbours: Sequence[pd.DataFrame] = ()
    overlaps: Mapping[str, Overlap] = field(default_factory=dict)
    since: float = -math.inf


class Testimony(NamedTuple):
    """NaN and False in the rows of which no witness can speak."""

    air_low_c: np.ndarray  # How much colder the air reads than a witness allows.
    air_agrees: np.ndarray
    wind_excess: np.ndarray  # The factor by which the wind reads stronger than a witness allows.
    wind_agrees: np.ndarray
    vane_turned: np.ndarray
    overlaps: dict[str, Overlap]  # Up to the last row.


def hear(frame: pd.DataFrame, witnesses: Witnesses) -> Testimony:
    """Compare a station's readings, flagged or not, with forecasts and neighbours' sound ones."""
    time, overlaps = seconds(frame), dict(witnesses.overlaps)
    said: dict[str, dict[str, np.ndarray]] = {}
    for number, other in enumerate(witnesses.neighbours, 1):
        said[f"neighbour {number}"] = _held(other, time)
    if witnesses.forecast is not None and len(witnesses.forecast):
        rows = as_issued(witnesses.forecast)
        said["forecast"] = {name: interpolated(rows, name, time) for name in QUANTITIES}

    def compare(rule: Rule) -> tuple[np.ndarray, np.ndarray]:
        """How far each row lies beyond what any witness allows, and whether one clearly agrees."""
        own, new = column(frame, rule.quantity), time >= witnesses.since
        beyond, agrees = np.full(len(time), np.nan), np.zeros(len(time), bool)
        if rule is VANE:
            own = np.where(column(frame, "wind_speed_ms") > STEERING_WIND_MS, own, np.nan)
        for witness, values in said.items():
            key, theirs = f"{rule.quantity} of {witness}", values[rule.quantity]
            overlap = overlaps.get(key, Overlap())
            if overlap.end > witnesses.since:
                sound = np.where(flagged(frame, rule.quantity), np.nan, own)
                overlap = overlap.extended(time[new], _gap(time, sound, theirs, rule)[new])
            if overlap.rows:
                overlaps[key] = overlap
            usual = np.zeros(len(time))
            allowed = np.full(len(time), rule.unproven if witness == "forecast" else np.nan)
            if tolerance := overlap.tolerance(rule):
                usual[time >= overlap.end], allowed[time >= overlap.end] = tolerance
            if np.isnan(allowed).all():
                continue
            off = _gap(time, own, theirs, rule) - usual
            off = np.abs((off + 180) % 360 - 180) if rule is VANE else off
            beyond = np.fmin(beyond, off - allowed)
            # What is allowed of the wind could hide a wrong unit, so it must agree better.
            agrees |= np.abs(off) <= allowed * (2 / 3 if rule is WIND else 1)
        return np.maximum(beyond, 0), agrees

    air, (wind_high, wind_agrees), (turned, _) = map(compare, (AIR, WIND, VANE))
    return Testimony(*air, np.exp(wind_high), wind_agrees, turned > 0, overlaps)


def as_issued(forecast: pd.DataFrame) -> pd.DataFrame:
    """For each time, the last forecast of each of `QUANTITIES` that was issued before it came."""
    rows = forecast.reindex(columns=["time", *QUANTITIES])
    if "wind_source" in forecast:
        rows["wind_speed_ms"] = rows["wind_speed_ms"].where(forecast["wind_source"].isna())
    if "issued_time" in forecast:
        issued = forecast["issued_time"].reset_index(drop=True)
        in_time = ~(issued > forecast["time"].reset_index(drop=True))
        rows = rows.iloc[issued[in_time].sort_values(kind="stable").index]
    return rows.groupby("time", as_index=False).last()


def _gap(time: np.ndarray, own: np.ndarray, said: np.ndarray, rule: Rule) -> np.ndarray:
    """The recent difference. For air and speed it is positive where it would raise the rating."""
    if not (both := np.isfinite(own + said)).any():
        return np.full(len(time), np.nan)

    def mean(values: np.ndarray) -> np.ndarray:
        return trailing(time, np.where(both, values, np.nan), rule.mean_s).mean().to_numpy()

    if rule is AIR:
        return mean(said - own)
    if rule is VANE:
        turn = np.radians(own - said)
        return np.degrees(np.arctan2(mean(np.sin(turn)), mean(np.cos(turn))))
    return np.log((np.abs(mean(own)) + LIGHT_WIND_MS) / (np.abs(mean(said)) + LIGHT_WIND_MS))


def _held(other: pd.DataFrame, time: np.ndarray) -> dict[str, np.ndarray]:
    """A neighbour's latest readings at each time, if they are sound and from the last hour."""
    at = np.searchsorted(seconds(other), time, "right")
    at[time - np.append(-np.inf, seconds(other))[at] > HOUR] = 0
    return {name: np.append(np.nan, sound_column(other, name))[at] for name in QUANTITIES}
