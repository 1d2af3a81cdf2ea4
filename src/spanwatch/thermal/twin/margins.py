"""The rating's margin, from a station's held-out errors, and the winds that its record covers.

Errors are taken as the logarithm of measured over predicted rise above the air, which is also the
error in the cooling. They are those of the physics as a rating uses it: dry, with no learned
correction, and nothing from a later row.
"""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
import pandas as pd

from spanwatch.clocks.zones import DAY_S, HOUR_S
from spanwatch.language import tr
from spanwatch.thermal.readings.faults import Rows
from spanwatch.thermal.readings.ieee738_baseline import step_seconds
from spanwatch.thermal.readings.status import MIN_DAYS
from spanwatch.thermal.twin import physics
from spanwatch.thermal.twin.lulls import QUANTILE, Lulls
from spanwatch.thermal.twin.physics import PIVOT_WIND_MS, SECTOR_WEIGHTS, Inputs, smooth
from spanwatch.thermal.twin.wind_habits import WindHabits

MIN_HEATED_HOURS = 48.0  # About 24 independent errors.
MIN_SECTOR_HOURS = 3.0  # Less says nothing of a direction's shelter.
HEATED_C = 3.0  # A smaller rise by current is too like a sensor's offset to tell of the cooling.
OFFSET_C = 1.5  # What a sound temperature sensor may be off by.
WORST_QUANTILE = 0.9995  # About 20 minutes in a month.
LEAST_TAIL = 1.35  # The worst error of a season over the usual one: a month may not show it.
WORST_OVERSHOOT_C = 8.0  # What that error may cost; a lull at the same time adds to it.
MOST_WIND_GAIN = 2.2  # Height and exposure explain no more; a loose sensor does.
MOST_UNEXPLAINED = 0.1  # Beyond this, the settings or the sensor are wrong.
ANOTHER_LINE = 0.5  # So much unexplained heat that the settings must describe some other line.
TRUSTED_HOURS = 24.0  # The hours at which a class's own scatter counts as much as the station's.
SPEED_EDGES_MS = (0.7, 1.5, 3.0, 5.0)  # Narrow in light wind, where cooling changes fastest.
DRY_MMH, DRYING_S = 0.02, 1800  # A line is dry once the rain, smoothed over this time, is so light.
# In still air, heat lost grows faster than the rise, and the record may lack a dead calm.
UNEXPLAINED_POWER = 1.5
UNEXPLAINED_QUANTILE = 0.99  # The stillest hours, but not a few bad readings.
# Heat capacity over resistance, against the data sheet's. A core's lag alone can make it 1.4.
PLAUSIBLE_INERTIA = 0.55, 1.6
YEAR_S = 365.25 * DAY_S
AGEING_PER_YEAR = 0.1  # Of cooling: trees grow, bearings wear and sensors drift.
EXPIRES_YEARS = 2  # By then the shelter may be another.
LEAST_RATIO = 0.2  # Of measured to predicted rise. A logarithm would let one cold reading rule.
FEWEST_ERRORS = 20  # Fewer have no scatter to speak of.
WIND_RANGE_QUANTILES = 0.005, 0.995  # The winds that the record saw for more than a moment.
MEAN_WIND_S = 300  # About a conductor's time constant in wind.


def rating_errors(
    inputs: Inputs, values: physics.Values, axis_deg: float, measured: np.ndarray
) -> np.ndarray:
    """ln(measured rise / predicted rise) for each dry row that current has heated enough.

    It is NaN in the other rows. `measured` is in °C, and `axis_deg` is the line's bearing.
    """
    metal, felt = physics.wire(inputs.site, values), physics.drive(inputs, values, axis_deg)
    felt = felt._replace(current=physics.leading(inputs, felt, values["row_lead"]).current)
    loaded, idle = (
        physics.sensor_reading(inputs, values, physics.conductor_temperature(inputs, metal, case))
        for case in (felt, felt._replace(current=felt.current * 0))
    )
    rise = np.maximum(loaded - values["sensor_offset"] - inputs.air, loaded - idle)
    telling = (loaded - idle >= HEATED_C) & (smooth(inputs.time, inputs.rain, DRYING_S) < DRY_MMH)
    ratio = 1 + (measured - loaded) / np.maximum(rise, HEATED_C)
    return np.where(telling, np.log(np.maximum(ratio, LEAST_RATIO)), np.nan)


def unexplained_heat(measured: np.ndarray, still_air_c: np.ndarray, air_c: np.ndarray) -> float:
    """How much more heating than its settings allow the line shows, as a logarithm; usually 0.

    The arguments are the temperatures, °C, measured, computed for still air, and of the air.
    """
    rise = still_air_c - air_c
    rows = np.isfinite(measured) & (rise >= HEATED_C)
    if not rows.any():
        return 0.0
    ratio = np.quantile((measured - air_c - OFFSET_C)[rows] / rise[rows], UNEXPLAINED_QUANTILE)
    return float(UNEXPLAINED_POWER * np.log(max(ratio, 1)))


@dataclass(frozen=True)
class Margins:
    """Errors by class of wind: `centre + scatter * score`, with the score's upper quantiles."""

    days: float
    heated_hours: float
    unexplained: float = 0.0
    wind_range_ms: tuple[float, float] = (0.0, 0.0)
    centre: float = 0.0
    usual_score: float = 0.0
    worst_score: float = 0.0
    wind_gain: float = 1.0
    speed_scatter: tuple[float, ...] = ()
    sector_scatter: tuple[float, ...] = ()
    sector_hours: tuple[float, ...] = ()
    step_s: float = 60.0
    inertia: float = 1.0
    coldest_c: float = 0.0
    has_vane: bool = False
    wind_sources: tuple[str, ...] = ()
    dated_s: float = 0.0
    fall: Lulls | None = None
    habits: WindHabits | None = None

    @classmethod
    def calibrate(
        cls,
        inputs: Inputs,
        errors: np.ndarray,
        values: physics.Values,
        felt: physics.Drive,
        days: float,
        sound: Rows,
    ) -> Self:
        """The margins for a record of so many `days`.

        errors: from `rating_errors`, on held-out rows.
        sound: the record's readings, with flagged values blank.
        """
        rows = np.flatnonzero(np.isfinite(errors))
        hours = min(step_seconds(inputs.time[rows]), inputs.break_s) / HOUR_S
        if len(rows) < FEWEST_ERRORS:
            return cls(days, len(rows) * hours)
        speed, sector = (classes[rows] for classes in _classes(inputs))
        centre = float(np.mean(errors[rows]))
        score = errors[rows] - centre
        by_speed = _scatter(score, speed, len(SPEED_EDGES_MS) + 1, hours)
        score /= by_speed[speed]
        by_sector = _scatter(score, sector, len(SECTOR_WEIGHTS) + 1, hours)
        score /= by_sector[sector]
        usual, worst = np.quantile(score, [QUANTILE, WORST_QUANTILE]).tolist()
        wind = _mean_wind(inputs)[rows]
        low, high = np.quantile(wind, WIND_RANGE_QUANTILES)
        gain = felt.wind[rows] / np.maximum(wind, SPEED_EDGES_MS[0])
        sources = pd.Series(sound["wind_source"][rows]).value_counts()
        return cls(
            days=days,
            heated_hours=len(rows) * hours,
            wind_range_ms=(float(low), float(high)),
            centre=centre,
            usual_score=usual,
            worst_score=max(worst, LEAST_TAIL * usual),
            wind_gain=float(np.quantile(gain[wind >= np.median(wind)], 0.5)),
            speed_scatter=tuple(by_speed.tolist()),
            sector_scatter=tuple(by_sector.tolist()),
            sector_hours=tuple((np.bincount(sector, minlength=len(by_sector)) * hours).tolist()),
            step_s=step_seconds(inputs.time),
            inertia=values["heat_capacity"] / values["resistance"],
            coldest_c=float(inputs.air[rows].min()),
            has_vane=bool(np.isfinite(sound["wind_dir_deg"]).any()),
            wind_sources=tuple(sources.index[sources * hours >= MIN_HEATED_HOURS]),
            # A few new measurements do not make an old record young.
            dated_s=float(inputs.time[rows[-int(MIN_HEATED_HOURS / hours) :][0]]),
            fall=Lulls.calibrate(inputs, values, felt),
            habits=WindHabits.calibrate(sound),
        )

    @classmethod
    def from_meta(cls, meta: dict[str, Any]) -> Self:
        """A twin saved by release 0.1 has no `fall`, and so supports no credit for wind."""
        saved = {f.name: meta["margins"][f.name] for f in fields(cls) if f.name in meta["margins"]}
        for name, kind in (("fall", Lulls), ("habits", WindHabits)):
            saved[name] = kind(**saved[name]) if saved.get(name) else None
        return cls(**saved)

    @property
    def shortfall(self) -> str | None:
        """Why this record cannot support a rating that counts on wind; None if it can."""
        if self.unexplained > MOST_UNEXPLAINED:
            return tr(
                "the sensor reads hotter than even still air can explain; check it, conductor, "
                "bundle and the current's unit"
            )
        if self.days < MIN_DAYS:
            return tr(
                "the sensor's record has {days:.1f} days, and {needed:.0f} are needed",
                days=self.days,
                needed=MIN_DAYS,
            )
        if self.heated_hours < MIN_HEATED_HOURS:
            return tr(
                "the line was too lightly loaded to learn its cooling: current heated it by "
                "{rise:.0f} °C or more for {hours:.0f} dry hours, and {needed:.0f} are needed",
                rise=HEATED_C,
                hours=self.heated_hours,
                needed=MIN_HEATED_HOURS,
            )
        if self.fall is None:
            return tr("the twin has no model of how the wind falls; train it again")
        if not PLAUSIBLE_INERTIA[0] <= self.inertia <= PLAUSIBLE_INERTIA[1]:
            return tr(
                "the line warms and cools at a pace that does not fit its conductor; check "
                "conductor and bundle"
            )
        if self.wind_gain > MOST_WIND_GAIN:
            return tr(
                "the sensor reads as if the line felt {gain:.1f} times the measured "
                "wind; check its contact with the conductor, the anemometer and the settings",
                gain=self.wind_gain,
            )
        return None

    def chance(self, inputs: Inputs, headroom_c: np.ndarray) -> np.ndarray:
        """The margin on cooling, as a logarithm, for wind that the anemometer does not see.

        headroom_c: how far the limit is above the air, °C.
        """
        speed, sector = _classes(inputs)
        scatter = np.take(self.speed_scatter, speed) * np.take(self.sector_scatter, sector)
        tolerated = np.log1p(WORST_OVERSHOOT_C / np.maximum(headroom_c, 1))
        worst = np.maximum(self.usual_score * scatter, self.worst_score * scatter - tolerated)
        return np.maximum(self.centre + worst, 0)

    def covers(self, inputs: Inputs) -> np.ndarray:
        """Rows whose wind is from a sector, and no lighter than any, that the record has seen."""
        seen = np.take(self.sector_hours, _classes(inputs)[1]) >= MIN_SECTOR_HOURS
        return seen & (_mean_wind(inputs) >= self.wind_range_ms[0])

    def years_old(self, time: np.ndarray) -> np.ndarray:
        """The record's age at each `time`, in seconds since 1970."""
        return np.maximum(time - self.dated_s, 0) / YEAR_S


def _mean_wind(inputs: Inputs) -> np.ndarray:
    return smooth(inputs.time, PIVOT_WIND_MS * np.exp(inputs.log_wind), MEAN_WIND_S)


def _classes(inputs: Inputs) -> tuple[np.ndarray, np.ndarray]:
    sectors = np.append(SECTOR_WEIGHTS.argmax(axis=0), len(SECTOR_WEIGHTS))
    return np.digitize(_mean_wind(inputs), SPEED_EDGES_MS), sectors[inputs.bearing]


def _scatter(score: np.ndarray, classes: np.ndarray, count: int, hours: float) -> np.ndarray:
    """Each class's scatter on the hot side, drawn towards that of all where it has few rows."""
    hot = 2 * np.maximum(score, 0) ** 2
    borrowed = TRUSTED_HOURS / hours
    total = np.bincount(classes, hot, count) + borrowed * max(float(hot.mean()), 1e-8)
    return np.sqrt(total / (np.bincount(classes, minlength=count) + borrowed))
