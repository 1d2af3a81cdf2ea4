"""Live thickness paths and bands, from as much as is known: each gap in that widens the band."""

from dataclasses import dataclass, replace

import numpy as np

from spanwatch.forecast.cases import Cases
from spanwatch.forecast.models.accretion import DRIZZLE_MMH, UNFITTED, Physics
from spanwatch.forecast.models.band import half_widths
from spanwatch.forecast.models.shipped import Shipped
from spanwatch.forecast.weather import HOURS, LIQUID, MEASURED, RAIN, TEMP, is_stated, unstated
from spanwatch.tables.forecast import TYPES

# The error assumed of a weather forecast, which the backtest cannot measure.
TEMP_ERROR_C = 1.5
RAIN_ERROR_FACTOR = 1.5

_UNFORESEEN_MM_H = 0.25  # the fallback's band always allows for a storm of 12 mm in 48 hours
# Weather that is not forecast is taken from the last half day, and fades to the usual in a day.
_RECENT_HOURS = 12
_FADE_HOURS = 24
_COLDEST_RAIN_C = -10.0  # nearly all freezing rain falls in milder air


@dataclass(frozen=True)
class Paths:
    """Thickness and the edges of its band, per hour ahead and case, mm."""

    mm: np.ndarray
    low: np.ndarray
    high: np.ndarray
    types: np.ndarray  # per case and type; NaN where the archive cannot tell

    def under(self, ceiling: np.ndarray) -> "Paths":
        """Cut off at a thickness. Rounding hides the last bits, which depend on the batch."""
        mm, low, high = np.minimum([self.mm, self.low, self.high], ceiling).round(4)
        return Paths(mm, low, high, self.types.round(6))


def learned_paths(shipped: Shipped, cases: Cases) -> Paths:
    """The shipped model, with the weather forecast in those hours that have one."""
    # The coefficients mean nothing for a quantity that the archive never had.
    cases = replace(cases, weather=cases.weather.copy())
    cases.weather[:, np.flatnonzero(~shipped.quantities)] = np.nan
    alone, alone_reach = _predict(shipped, cases, with_weather=False)
    known = np.isfinite(cases.weather[cases.hours(with_weather=True), MEASURED])
    covered = known[..., TEMP]
    if True not in shipped.bands or not covered.any():
        return alone
    cases = _fill_from_readings(cases, shipped.model.physics)
    told, reach = _predict(shipped, cases, with_weather=True)
    reach = np.hypot(reach, _weather_error(shipped, cases))

    # Hours with no air temperature go on as the readings alone would from the time of issue.
    with_it, without = (np.diff(p.mm, axis=0, prepend=cases.now[None]) for p in (told, alone))
    without = np.take_along_axis(without, np.cumsum(~covered, axis=0) - 1, axis=0)
    mm = cases.now + np.cumsum(np.where(covered, with_it, without), axis=0)
    mm -= np.minimum.accumulate(np.minimum(mm, 0.0), axis=0)

    # Hours that lack an input add the error that the readings alone make in as many hours.
    lacking = np.cumsum(~known[..., shipped.quantities].all(axis=-1), axis=0)
    added = np.hypot(_after(reach, HOURS[:, None] - lacking), _after(alone_reach, lacking))
    reach = np.maximum(reach, added)
    # Where no hour so far was complete, the band also holds that of the readings alone.
    blind = lacking == HOURS[:, None]
    reach = np.where(blind, np.maximum(reach, [mm - alone.low, alone.high - mm]), reach)

    some = covered.any(axis=0)
    mm, (below, above) = np.where(some, mm, alone.mm), np.where(some, reach, alone_reach)
    types = np.where(cases.has_weather()[:, None], told.types, alone.types)
    return Paths(mm, np.maximum(mm - below, 0.0), mm + above, types)


def fallback_paths(cases: Cases) -> Paths:
    """With nothing learned: unfitted physics where the weather is forecast, else no change.

    The band is a rule, not a calibration. It runs from bare conductor to the ice that would be
    there if none were shed, accretion doubled, and the present growth went on.
    """
    course = UNFITTED.course(cases.now, UNFITTED.rates(cases.weather), cases.hours(True))
    growth = np.maximum(np.maximum(cases.gained(6) / 6, cases.gained(2) / 2), _UNFORESEEN_MM_H)
    high = cases.now + 2 * course.accreted + growth * HOURS[:, None] + 0.5
    return Paths(course.mm, np.zeros_like(high), high, np.full((len(cases), len(TYPES)), np.nan))


def cautious(learned: Paths, fallback: Paths, raised: np.ndarray, widened: np.ndarray) -> Paths:
    """Lift the `raised` cases to the fallback's path, and stretch the `widened` over its band."""
    mm = np.where(raised, np.maximum(learned.mm, fallback.mm), learned.mm)
    low = np.where(widened, fallback.low, learned.low)
    high = np.maximum(mm + learned.high - learned.mm, np.where(widened, fallback.high, 0.0))
    return Paths(mm, low, high, learned.types)


def _predict(shipped: Shipped, cases: Cases, with_weather: bool) -> tuple[Paths, np.ndarray]:
    """Also gives the band's reach below and above, which no bare conductor cuts short."""
    mm, _, signs, types = shipped.model.predict(cases, with_weather, HOURS)
    reach = half_widths(shipped.bands[with_weather], signs, HOURS)
    if not shipped.types_told[with_weather]:
        types = np.broadcast_to(shipped.type_shares, types.shape)
    return Paths(mm, np.maximum(mm - reach[0], 0.0), mm + reach[1], types), reach


def _fill_from_readings(cases: Cases, physics: Physics) -> Cases:
    """Where the forecast lacks a quantity, let its last measured hours fade to the typical.

    Where it lacks the kind, rain that the terminal has just seen stays rain for half a day.
    """
    recent = cases.weather[cases.at - np.arange(_RECENT_HOURS)[:, None]]
    anomaly = np.nansum(recent - physics.typical, axis=0) / _RECENT_HOURS
    guess = physics.typical + anomaly * np.exp(-HOURS / _FADE_HOURS)[:, None, None]
    weather, hours = cases.weather.copy(), cases.hours(with_weather=True)
    measured = weather[hours, MEASURED]
    weather[hours, MEASURED] = np.where(np.isnan(measured), guess[..., MEASURED], measured)
    rainy = hours[:_RECENT_HOURS, recent[0, :, LIQUID] > 0].ravel()
    weather[rainy] = _as_rain(weather[rainy])
    return replace(cases, weather=weather)


def _as_rain(weather: np.ndarray) -> np.ndarray:
    """The same weather, with precipitation of no stated kind as rain, unless it is too cold."""
    rainy = weather.copy()
    unknown = (weather[:, RAIN] > 0) & ~is_stated(weather)
    liquid = unknown & (weather[:, TEMP] > _COLDEST_RAIN_C)
    rainy[liquid, LIQUID] = np.minimum(weather[liquid, RAIN] / DRIZZLE_MMH, 1)
    return rainy


def worsened(weather: np.ndarray, sign: int = 1) -> np.ndarray:
    """Colder and wetter by the error of a weather forecast; or with -1, milder and drier."""
    weather = weather.copy()
    weather[:, TEMP] -= sign * TEMP_ERROR_C
    weather[:, RAIN] *= RAIN_ERROR_FACTOR**sign
    return weather


def _weather_error(shipped: Shipped, cases: Cases) -> np.ndarray:
    """How far below and above its course the ice goes if the weather forecast is a little off.

    The band's calibration also misses what only the archive or only the forecast says of the kind.
    """
    physics = shipped.model.physics
    other_kind = _as_rain(cases.weather) if shipped.states_kinds else unstated(cases.weather)
    weathers = cases.weather, worsened(cases.weather, -1), worsened(cases.weather), other_kind
    rates, hours = map(physics.rates, weathers), cases.hours(with_weather=True)
    courses = np.stack([physics.course(cases.now, each, hours).mm for each in rates])
    return np.stack([courses[0] - courses.min(axis=0), courses.max(axis=0) - courses[0]])


def _after(reach: np.ndarray, hours: np.ndarray) -> np.ndarray:
    """The reach after each case's own number of hours; 0 after none."""
    padded = np.pad(reach, ((0, 0), (1, 0), (0, 0)))
    return np.take_along_axis(padded, hours[None], axis=1)
