"""A weather forecast's newest issue, as the worst that it says of each whole hour."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from operator import attrgetter
from typing import Any, NamedTuple, Self
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from spanwatch.arrays import column
from spanwatch.clocks.zones import DAY_S, HOUR_S
from spanwatch.thermal.readings.alignment import WIDEST_FORECAST_STEP_S, seconds
from spanwatch.thermal.readings.daylight import FURTHEST_HOURS, LEAST_SWING_C, WARMEST_HOUR

LONGEST_HOURS = 384  # No weather model runs further.
LONGEST_PAST_HOURS = 92 * 24  # Open-Meteo's past_days come first, in a file with no issue time.
CYCLE_HOURS = 15  # A daily cycle explains so many hours' worth of the air's changes. Fronts do not.
ZONE_OFF_HOURS = 2  # A zone's clocks may be this far from the sun's time.
_1970 = np.datetime64(0, "us")
WEATHER = ("air_temp_c", "wind_speed_ms", "wind_dir_deg", "irradiance_wm2")
_HOURLY = (*WEATHER, "hottest_c", "lightest_ms", "interpolated", "issued_time", "stand_in_m")


class Forecast(NamedTuple):
    """One place's rows, oldest file first. Times are seconds since 1970, or NaN if unknown."""

    time: np.ndarray
    issued_time: np.ndarray
    air_temp_c: np.ndarray
    wind_speed_ms: np.ndarray
    wind_dir_deg: np.ndarray
    irradiance_wm2: np.ndarray
    wind_unit_assumed: np.ndarray
    issue_inferred: np.ndarray
    zone_assumed: np.ndarray

    @classmethod
    def of(cls, frame: pd.DataFrame) -> Self:
        """From rows of the table `weather`. A column that the frame lacks is taken as unknown."""
        issued, unit_assumed = np.full(len(frame), np.nan), np.zeros(len(frame), bool)
        if "issued_time" in frame:
            issued = (frame["issued_time"].to_numpy("M8[us]") - _1970) / np.timedelta64(1, "s")
        if "wind_source" in frame:
            unit_assumed = frame["wind_source"].notna().to_numpy()
        air, wind, bearing, sun = (column(frame, name) for name in WEATHER)
        inferred, zone_assumed = (column(frame, name) > 0 for name in cls._fields[-2:])
        time = seconds(frame["time"])
        return cls(time, issued, air, wind, bearing, sun, unit_assumed, inferred, zone_assumed)

    def rows(self, which: np.ndarray | slice) -> "Forecast":
        return Forecast(*(values[which] for values in self))


@dataclass(frozen=True, eq=False)
class Hours:
    """`time` starts each hour, and the weather is that of its start: NaN where it is missing.

    `hottest_c` and `lightest_ms` are the worst within the hour, since a rating holds through it.
    `stand_in_m` is the altitude of another place whose forecast has filled the hour, or else NaN.
    The last three are single values, or in a `stack` one for each stretch.
    """

    issued_time: np.ndarray
    time: np.ndarray
    air_temp_c: np.ndarray
    wind_speed_ms: np.ndarray
    wind_dir_deg: np.ndarray
    irradiance_wm2: np.ndarray
    hottest_c: np.ndarray
    lightest_ms: np.ndarray
    interpolated: np.ndarray
    stand_in_m: np.ndarray
    wind_unit_assumed: Any
    zone_known: Any
    too_far: Any = False

    @classmethod
    def of(cls, forecast: Forecast, zone: str) -> Self:
        """Hours are whole in `zone`. A forecast with no issue time is as old as its first row."""
        zone_known = not forecast.zone_assumed.any()
        issued = float(np.fmax.reduce(forecast.issued_time))
        if np.isnan(issued):
            issued = float(forecast.time.min())
        elif (forecast.issued_time != issued).any():
            forecast = _newest(forecast, issued)
        first = max(next_hour(forecast.time.min(), zone), next_hour(issued + 1, zone) - HOUR_S)
        reach_h = LONGEST_HOURS + (LONGEST_PAST_HOURS if forecast.issue_inferred.all() else 0)
        last = min(forecast.time.max(), issued + reach_h * HOUR_S)
        time = np.arange(first, last + 1, HOUR_S)
        edges = np.append(time, time[-1:] + HOUR_S)
        air, wind, bearing, sun = (
            _Series.of(forecast.time, values) for values in attrgetter(*WEATHER)(forecast)
        )
        air_c, hottest_c = air.through(edges, np.maximum)
        wind_ms, lightest_ms = wind.through(edges, np.minimum)
        return cls(
            np.full(len(time), issued),
            time,
            air_c,
            wind_ms,
            bearing.turning().at(time) % 360,
            sun.at(time),
            hottest_c,
            lightest_ms,
            (np.diff(air.time.searchsorted(edges)) == 0) & ~np.isnan(air_c),
            np.full(len(time), np.nan),
            bool(forecast.wind_unit_assumed.any()),
            zone_known,
        )

    @classmethod
    def of_runs(cls, forecast: Forecast, zone: str) -> Self:
        """With the hours that the newest issue lacks, or has yet to bring, from earlier ones."""
        hours, issues = cls.of(forecast, zone), forecast.issued_time
        for issued in np.unique(issues[issues >= issues.max() - DAY_S])[-2::-1]:
            last = forecast.time[issues == issued].max()
            if np.isnan(hours.hottest_c).any() or np.all(last > hours.time):
                hours = hours.filled(cls.of(forecast.rows(issues == issued), zone))
        return hours

    def filled(self, other: Self, altitude_m: float | None = None) -> Self:
        """With the other's weather in each hour that has no air temperature, or comes later."""
        if not (len(self.time) and len(other.time) and other.zone_known):
            return self
        time = np.arange(self.time[0], max(self.time[-1], other.time[-1]) + 1, HOUR_S)
        ours, theirs = self.over(time), other.over(time)
        theirs = replace(theirs, stand_in_m=np.full(len(time), altitude_m, float))
        if other.wind_unit_assumed and not self.wind_unit_assumed:
            theirs = replace(theirs, wind_speed_ms=time * np.nan, lightest_ms=time * np.nan)
        lacking = np.isnan(ours.hottest_c) & ~np.isnan(theirs.hottest_c)
        hourly = {n: np.where(lacking, getattr(theirs, n), getattr(ours, n)) for n in _HOURLY}
        ending_c = np.append(hourly["air_temp_c"][1:], np.nan)  # which a last hour did not know
        hourly["hottest_c"] = np.maximum(hourly["hottest_c"], np.nan_to_num(ending_c, nan=-np.inf))
        return replace(ours, **hourly)

    @classmethod
    def stack(cls, each: Sequence[Self]) -> Self:
        """Several that have the same times, as a row for each."""
        rows = {
            name: np.array([getattr(one, name) for one in each]).reshape(len(each), -1)
            for name in cls.__dataclass_fields__
            if name != "time"
        }
        return cls(time=each[0].time, **rows)

    @property
    def lead_h(self) -> np.ndarray:
        """Hours from the forecast's issue to the start of each hour."""
        return np.maximum(self.time - self.issued_time, 0) / HOUR_S

    def misplaced(self, longitude: float | None, zone: str) -> bool:
        """Whether its times have no zone, or its air is not warmest in the place's afternoon."""
        if not self.zone_known:
            return True
        furthest = FURTHEST_HOURS
        if longitude is None:
            longitude = 15 * _offset_s(self.time[0], zone) / HOUR_S
            furthest = FURTHEST_HOURS + ZONE_OFF_HOURS if longitude else np.inf
        return abs((self._warmest_hour + longitude / 15 - WARMEST_HOUR + 12) % 24 - 12) > furthest

    @cached_property
    def _warmest_hour(self) -> float:
        """The hour, UTC, at which the air's daily cycle peaks; NaN if it has no clear one.

        A sine is fitted to the changes from hour to hour, since a warm spell hardly shows in them.
        """
        change = np.diff(self.air_temp_c)
        known = np.isfinite(change)
        if len(change := change[known]) < 23:
            return np.nan
        turn = 2 * np.pi * self.time / DAY_S
        terms = np.diff([np.cos(turn), np.sin(turn), turn - turn[0]]).T[known]
        fitted = np.linalg.lstsq(terms, change)[0]
        explains = np.sum((terms @ fitted - change.mean()) ** 2) > CYCLE_HOURS * change.var()
        clear = explains and np.hypot(fitted[0], fitted[1]) > LEAST_SWING_C
        return float(np.arctan2(fitted[1], fitted[0]) * 12 / np.pi) if clear else np.nan

    def untimed(self) -> Self:
        """For hours that may be any of the day: the hottest air within half a day, and no night."""
        day = max(min(25, len(self.time)), 1)
        window = pd.Series(self.hottest_c).rolling(day, min_periods=1).max().to_numpy()
        hottest = window[np.clip(np.arange(len(window)) + 12, day - 1, len(window) - 1)]
        return replace(self, hottest_c=np.maximum(self.hottest_c, hottest), zone_known=False)

    def over(self, time: np.ndarray) -> Self:
        """At these hours. Nothing is known of the weather in those that are not its own."""
        if len(time) == len(self.time) and time[0] == self.time[0]:
            return self
        nearest = np.searchsorted(self.time, time).clip(max=len(self.time) - 1)
        own = self.time[nearest] == time
        hourly = {name: np.where(own, getattr(self, name)[nearest], np.nan) for name in _HOURLY}
        hourly["interpolated"] = own & self.interpolated[nearest]
        hourly["issued_time"] = self.issued_time[nearest]
        return replace(self, time=time, **hourly)

    def blank(self) -> Self:
        """The same hours at a place that is too far away, where nothing is known of the weather."""
        unknown = np.full(len(self.time), np.nan)
        weather = dict.fromkeys((*WEATHER, "hottest_c", "lightest_ms"), unknown)
        return replace(self, interpolated=unknown > 0, too_far=True, **weather)


def next_hour(moment: float, zone: str) -> float:
    """The first whole hour from this moment on. Not every zone is a whole hour from UTC."""
    return moment + -(moment + _offset_s(moment, zone)) % HOUR_S


def _offset_s(moment: float, zone: str) -> float:
    offset = datetime.fromtimestamp(moment, ZoneInfo(zone)).utcoffset()
    return offset.total_seconds() if offset else 0


def _newest(forecast: Forecast, issued: float) -> Forecast:
    """The newest issue. Until its first row, the hour of issue is taken from that day's others."""
    time, issues = forecast.time, forecast.issued_time
    newest = issues == issued
    bridge = (time < time[newest].min()) & (time > issued - HOUR_S) & (issues >= issued - DAY_S)
    rows = np.flatnonzero(newest | bridge)
    return forecast.rows(rows[np.argsort(issues[rows], kind="stable")])


class _Series(NamedTuple):
    """One quantity's known values in order of time. `holes` flags the steps that skip a row."""

    time: np.ndarray
    values: np.ndarray
    holes: np.ndarray

    @classmethod
    def of(cls, time: np.ndarray, values: np.ndarray) -> Self:
        known = ~np.isnan(values)
        time, last = np.unique(time[known][::-1], return_index=True)  # The later row counts.
        values, steps = values[known][::-1][last], np.diff(time)
        holes = steps > HOUR_S
        if holes.any():
            # A forecast's step only lengthens with lead time, so one longer than a later is a hole.
            later = np.minimum.accumulate(steps[::-1])[::-1]
            usual = np.append(later[1:], steps[max(len(steps) - 2, 0)])
            holes &= steps > np.minimum(usual, WIDEST_FORECAST_STEP_S)
        return cls(time, values, holes)

    def turning(self) -> Self:
        """Bearings, made to pass through north the short way."""
        return self._replace(values=np.unwrap(self.values, period=360)) if len(self.time) else self

    def at(self, time: np.ndarray) -> np.ndarray:
        if not len(self.time):
            return np.full(len(time), np.nan)
        values = np.interp(time, self.time, self.values, np.nan, np.nan)
        if self.holes.any():
            step = np.searchsorted(self.time, time).clip(1, len(self.holes)) - 1
            inside = (time > self.time[step]) & (time < self.time[step + 1])
            values[self.holes[step] & inside] = np.nan
        return values

    def through(self, edges: np.ndarray, worse: np.ufunc) -> tuple[np.ndarray, np.ndarray]:
        """At each hour's start, and the `worse` of that, its end and the rows within it."""
        at_edges = self.at(edges)
        start, end = at_edges[:-1], at_edges[1:]
        worst = worse(start, np.where(np.isnan(end), start, end))
        hour = edges.searchsorted(self.time, "right") - 1
        within = (hour >= 0) & (hour < len(start))
        with np.errstate(invalid="ignore"):
            worse.at(worst, hour[within], self.values[within])
        return start, worst
