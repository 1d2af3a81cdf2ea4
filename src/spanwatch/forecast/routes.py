"""Ice along routes, by the untrained accretion model in every forecast cell that they cross.

The model runs through the last two weeks of forecasts, each hour by the newest that covered it. So
ice that formed before the present forecast begins is still there. Times are microseconds since
1970, and arrays have the axes (hour, stretch).
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from spanwatch.arrays import Columns, take
from spanwatch.forecast.basis import kind_inferred, weather_sentence
from spanwatch.forecast.cases import PAST
from spanwatch.forecast.causal import ICED_MM
from spanwatch.forecast.deicing import melt_weather
from spanwatch.forecast.design import crossing, is_likely, reached
from spanwatch.forecast.models.accretion import UNFITTED
from spanwatch.forecast.paths import TEMP_ERROR_C, worsened
from spanwatch.forecast.weather import (
    HORIZON,
    HUMIDITY,
    MAX_AGE_HOURS,
    RAIN,
    TEMP,
    WEATHER_COLUMNS,
    by_hour,
)
from spanwatch.icing.frames import HOUR_US, Row
from spanwatch.language import tr
from spanwatch.settings.icing import ASSUMED_DESIGN_MM
from spanwatch.weather.choice import Series

# In unbroken frost, the model's own shedding and sublimation leave little of older ice.
LOOK_BACK_HOURS = 14 * 24
LEAST_HOURS = 12  # of the next 24, that a forecast must cover for a line to be called clear
LAPSE_C_PER_M = 0.0065  # the standard atmosphere's
_FREEZING_C = 2.0 + TEMP_ERROR_C  # wet snow sticks up to 2 °C, and the forecast may be too warm
_NO_CLOUD_PCT = 85.0  # the dampest air that makes no rime, for a forecast with no humidity
_NOW = LOOK_BACK_HOURS - 1  # the hour that ends at the present
_MIDDLES = np.arange(-_NOW, HORIZON + 1) * HOUR_US - HOUR_US // 2  # of the hours, from the present


class Stretch(NamedTuple):
    """The part of a route that one forecast serves, at its highest point."""

    route: str
    latitude: float | None
    longitude: float | None
    source: Series  # of its forecast, whose rows may have run out; empty if it has none
    above_m: float = 0.0  # how far it lies above the height that its forecast is for


def modelled_ice(
    stretches: Sequence[Stretch],
    forecasts: Mapping[Series, Columns],
    design_mm: Mapping[str, float | None],
    now: int,
    most_mm: float,
) -> list[Row]:
    """A row of `icing_routes` for each route: the outlook of its worst stretch.

    forecasts: the `forecast_columns` of each source that has rows.
    design_mm: each route's design thickness, if it has one.
    now: a whole hour.
    most_mm: the thickest ice that is possible.
    """
    hourly = {source: _weather(forecast, now) for source, forecast in forecasts.items()}
    unknown = np.full((len(_MIDDLES), WEATHER_COLUMNS), np.nan)
    weather = np.stack([hourly.get(each.source, unknown) for each in stretches], axis=1)
    weather[..., TEMP] -= LAPSE_C_PER_M * np.array([each.above_m for each in stretches])
    mm, high = (np.minimum(each, most_mm).round(2) for each in accrete(weather, _NOW))
    air_c, coming = weather[..., TEMP], weather[_NOW + 1 :]
    next_day = np.isfinite(air_c[_NOW + 1 : _NOW + 25]).sum(axis=0)
    frost = coming[..., TEMP] < _FREEZING_C
    lacking = frost & np.isnan(coming[..., [HUMIDITY, RAIN]]).any(axis=-1)
    # The first row of a forecast often has no precipitation, which is a sum since its start.
    incomplete = lacking.sum(axis=0) > 3
    recent = {source for source, rows in forecasts.items() if _is_recent(rows, now).any()}
    covered = (next_day >= LEAST_HOURS) & [each.source in recent for each in stretches]

    rows = []
    routes = pd.Series([stretch.route for stretch in stretches])
    for route, ours in routes.groupby(routes).indices.items():
        design = design_mm[str(route)]
        row: Row = {
            "route": route,
            "design_thickness_mm": design or ASSUMED_DESIGN_MM,
            "design_assumed": design is None,
        }
        served = np.array([bool(stretches[at].source) for at in ours])
        row["unknown"], row["trouble"] = _why_unknown(served, covered[ours], incomplete[ours])
        if len(live := ours[next_day[ours] > 0]):
            at = _worst(live, mm, high, weather, row["design_thickness_mm"])
            row |= _outlook(mm[:, at], high[:, at], weather[:, at], row["design_thickness_mm"], now)
            row |= {"latitude": stretches[at].latitude, "longitude": stretches[at].longitude}
            row["warmest_air_c"] = max(
                np.nanmax(air_c[_NOW:, each]) + LAPSE_C_PER_M * stretches[each].above_m
                for each in live
            )
        if (last_mm := mm[_NOW, ours[next_day[ours] == 0]].max(initial=0)) > ICED_MM:
            last = tr("When the forecast ended, the model had {mm:.1f} mm of ice.", mm=last_mm)
            row["unknown"] += f" {last}"
        rows.append(row)
    return rows


def accrete(weather: np.ndarray, now: int) -> tuple[np.ndarray, np.ndarray]:
    """The thickness, mm, at the end of each hour, from a bare line; and the top of its band.

    The top is a rule, not a calibration: the more of the ice in colder and wetter weather, and of
    the ice at the hour `now` with twice the accretion after it and no shedding.

    weather: for each hour and place, the columns of `weather_of`.
    """
    hours = np.arange(weather[..., TEMP].size).reshape(weather.shape[:2])
    rows, bare = weather.reshape(-1, WEATHER_COLUMNS).copy(), np.zeros(weather.shape[1])
    rows[np.isnan(rows[:, HUMIDITY]), HUMIDITY] = _NO_CLOUD_PCT
    course = UNFITTED.course(bare, UNFITTED.rates(rows), hours)
    worse = UNFITTED.course(bare, UNFITTED.rates(worsened(rows)), hours)
    doubled = course.mm[now] + 2 * (course.accreted - course.accreted[now])
    return course.mm, np.maximum.reduce([course.mm, worse.mm, doubled])


def _is_recent(forecast: Columns, now: int) -> np.ndarray:
    return forecast["issue"] >= now - MAX_AGE_HOURS * HOUR_US


def _weather(forecast: Columns, now: int) -> np.ndarray:
    """A forecast's weather in each hour."""
    # An old issue still says what happened. One with no date may be newer than it looks.
    used = _is_recent(forecast, now) | (forecast["time"] < now - HOUR_US) | forecast["undated"]
    weather = by_hour(take(forecast, used), now + _MIDDLES)
    # A first row reaches back to the present, but makes no ice in the past.
    weather[now + _MIDDLES < forecast["time"].min(initial=now)] = np.nan
    return weather


def _why_unknown(
    served: np.ndarray, covered: np.ndarray, incomplete: np.ndarray
) -> tuple[str | None, str | None]:
    """Why ice cannot be ruled out along a route, and the kind of fault that this raises.

    A forecast that is meant only for ratings raises none, since it would do so in every frost.
    """
    if not covered[served].all():
        return tr(
            "The weather forecast is too old, or covers too little of the next day."
        ), "forecast"
    if not served.any():
        return tr("There is no weather forecast for the route."), "no_forecast"
    if not served.all():
        return tr("A part of the route has no weather forecast."), "no_forecast"
    if incomplete.any():
        return tr("The weather forecast has frost, but lacks precipitation or humidity."), None
    return None, None


def _worst(
    among: np.ndarray, mm: np.ndarray, high: np.ndarray, weather: np.ndarray, design_mm: float
) -> int:
    """The stretch that is warned of first; failing that, one to watch, or the thickest."""

    def urgency(at: int) -> tuple[float, ...]:
        path = mm[_NOW:, at]
        if path.max() >= design_mm and _is_likely(path, weather[:, at], design_mm):
            return 2, -int((path >= design_mm).argmax()), path.max()
        return high[_NOW:, at].max() >= design_mm, path.max(), high[_NOW:, at].max()

    return max(among, key=urgency)


def _is_likely(path: np.ndarray, weather: np.ndarray, design_mm: float) -> bool:
    last = np.flatnonzero(np.isfinite(weather[_NOW:, TEMP])).max()
    return is_likely(np.arange(len(path)), path, design_mm, last)


def _outlook(
    mm: np.ndarray, high: np.ndarray, weather: np.ndarray, design_mm: float, now: int
) -> Row:
    known = np.isfinite(weather[:, TEMP])
    end = np.flatnonzero(known).max() + 1
    path, times = mm[_NOW:end], now + (np.arange(end) - _NOW) * HOUR_US
    since = reached(times[: _NOW + 1], mm[: _NOW + 1], design_mm)
    caveats = kind_inferred(weather[_NOW + 1 :])
    if (hours := known[_NOW + 1 :].sum()) < HORIZON:
        caveats.append(weather_sentence(hours, offered=True))
    if (first := known.argmax()) > _NOW - MAX_AGE_HOURS and weather[first, TEMP] < _FREEZING_C:
        caveats.append(tr("Ice from before the first forecast is not counted."))
    return melt_weather(weather[_NOW:end], path, design_mm) | {
        "issued_time": now,
        "now_mm": path[0],
        "growth_mmh": max(path[0] - mm[_NOW - 1], 0) if path[0] > ICED_MM else 0.0,
        "max_forecast_mm": path[1:].max(),
        "max_high_mm": high[_NOW + 1 : end].max(),
        "design_time": since or crossing(times[_NOW:], path, design_mm),
        "design_likely": _is_likely(path, weather, design_mm),
        "uncertainty": " ".join(caveats) or None,
        "past_mm": mm[_NOW - PAST : _NOW].tolist(),
        "ahead_mm": path[1:].tolist(),
    }
