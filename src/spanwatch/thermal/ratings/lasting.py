"""The heat budgets of ratings from readings. Each must hold for as long as it may be used."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from spanwatch.clocks.zones import HOUR_S
from spanwatch.settings.thermal import StationSettings, ThermalSettings
from spanwatch.tables.ratings import USUAL_MINUTES
from spanwatch.thermal import cautious, sun
from spanwatch.thermal.cautious import Bounds
from spanwatch.thermal.estimates import SETTLING_S, may_assume_wind
from spanwatch.thermal.ratings import margins, textbook
from spanwatch.thermal.ratings.basis import Basis
from spanwatch.thermal.ratings.budget import HeatBudget, Sky
from spanwatch.thermal.ratings.margins import TwinBudget
from spanwatch.thermal.ratings.reference import ReferenceWeather
from spanwatch.thermal.ratings.screening import measured_c, screen
from spanwatch.thermal.readings.alignment import MINUTE, trailing
from spanwatch.thermal.readings.faults import Rows
from spanwatch.thermal.readings.ieee738_baseline import shear
from spanwatch.thermal.twin import lulls

DELIVERY_S = 3 * MINUTE  # From a reading to the control room.
LONGEST_SPACING_S = 3 * HOUR_S  # Rows that are further apart have a gap between them.
# The longest emergency rating is never below rating_a, so rating_a must be nearly as safe for as
# long: this much more cooling is what a few degrees over the limit are worth.
EMERGENCY_LEEWAY = 0.1
SHORT_MINUTES = USUAL_MINUTES[-1]  # For this long, the air is taken to stay as it is.


class Budgets:
    """The heat budgets, each for a duration, of the rows from `since` on and a twin's lead-in."""

    def __init__(
        self,
        frame: Rows,
        site: StationSettings,
        basis: Basis,
        reference: ReferenceWeather,
        thermal: ThermalSettings,
        since: float,
    ) -> None:
        self.site, self.basis, self.whole = site, basis, frame
        self.frame = frame.since(since - SETTLING_S if basis.twin else since)
        first, rows = len(frame) - len(self.frame), slice(-len(self.frame), None)
        # Earlier rows are screened only if a margin looks at them, as a hot sensor's does at all.
        has_sensor = np.isfinite(measured_c(frame)).any()
        offset_s = margins.OFFSET_LASTS_S if basis.twin else 0
        skipped = 0 if has_sensor else frame.time.searchsorted(frame.time[first] - offset_s)
        screened = screen(frame, site, basis.wind_margins, reference, thermal, skipped)
        self.screened = screened[rows]
        # Where rows are far apart, a rating is older when it is taken, and has longer to last.
        spacing = pd.Series(frame.time[max(first - 3, 0) :]).diff().rolling(3, 1).median()
        spacing_s = np.clip(spacing.fillna(MINUTE).to_numpy()[rows], MINUTE, LONGEST_SPACING_S)
        self.late_s = DELIVERY_S + spacing_s - MINUTE
        wind = screened.sound["wind_speed_ms"] * shear(site)
        least_wind = trailing(screened.sound.time, wind, margins.OFFSET_LASTS_S).min()
        self.least_wind_ms = least_wind.to_numpy()[rows]
        self.may_assume = may_assume_wind(frame, site)[rows] & basis.may_assume_wind(site)

        # The margins that a hot sensor adds to the twin's budget, and to that for still air.
        self.beyond_twin, self.beyond_still = np.zeros((2, len(self.frame)))
        if has_sensor:
            still_c = cautious.temperature(frame, site, screened.bounds)
            self.beyond_still = margins.hotter_than(frame, still_c, screened.bounds.air_c)[rows]
            if basis.twin and basis.wind_margins:
                self.beyond_twin = margins.hotter_than_twin(frame, site, basis.twin)[rows]

        self.longest_s = self.late_s + MINUTE * max(site.valid_minutes, SHORT_MINUTES)
        self.bounds = self.screened.bounds.through(frame, site, self.longest_s)
        self.twin = self._twin(site, self.bounds)

    def for_ratings(
        self, minutes: Sequence[int]
    ) -> tuple[HeatBudget, list[HeatBudget], np.ndarray, np.ndarray]:
        """The budget of the continuous rating and of each emergency, their sun, W/m², and the rows
        in which they are those of the assumed wind."""
        site, hot, bounds = self.site, self.site.in_emergency(), self.bounds
        short = [each for each in minutes if each <= SHORT_MINUTES]
        rating, *emergencies = self._lasting([site.valid_minutes, *short], site, bounds, self.twin)
        rating = rating.lower(emergencies[-1].less(-EMERGENCY_LEEWAY))
        if hot is not site:
            emergencies = self._lasting(short, hot, bounds, self._twin(hot, bounds))
        for duration in minutes[len(short) :]:
            later = self._later(duration)
            (budget,) = self._lasting([duration], hot, later, self._twin(hot, later))
            emergencies.append(budget)
            with_leeway = budget.less(-EMERGENCY_LEEWAY)
            rating = rating.lower(with_leeway.at_limit_of(rating))
        if not self.may_assume.any():
            return rating, emergencies, bounds.sun_wm2, self.may_assume

        sun_wm2 = self._assumed_sun()
        own, own_hot = (
            HeatBudget.assumed(each, Sky(bounds.air_c, sun_wm2)) for each in (site, hot)
        )
        assumed = self.may_assume & ~self._speaks_against(own)
        if self.basis.wind_margins:
            assumed &= own.current() > rating.current()
        emergencies = [own_hot.where(assumed, each) for each in emergencies]
        sun_wm2 = np.where(assumed, sun_wm2, bounds.sun_wm2)
        return own.where(assumed, rating), emergencies, sun_wm2, assumed

    def _speaks_against(self, assumed: HeatBudget) -> np.ndarray:
        """Rows in which the sensor, or the twin's best estimate, shows less cooling than this."""
        against = (self.beyond_still > 0) | (measured_c(self.frame) > self.site.max_temp_c)
        if self.twin and self.basis.wind_margins:
            expected = self.twin.expected.less(self.beyond_twin)
            in_its_sun = replace(expected, gain=np.maximum(expected.gain, assumed.gain))
            against |= ~self.screened.failed & (in_its_sun.current() < assumed.current())
        return against

    def _twin(self, limit: StationSettings, bounds: Bounds) -> TwinBudget | None:
        basis = self.basis
        return TwinBudget(basis, limit, self.screened.sound, bounds) if basis.twin else None

    def _lasting(
        self,
        minutes: Sequence[float],
        limit: StationSettings,
        bounds: Bounds,
        twin: TwinBudget | None,
    ) -> list[HeatBudget]:
        """For each duration, the twin's budget where it applies and is more than still air's."""
        sky = Sky(bounds.air_c, bounds.sun_wm2)
        still = (twin.still if twin else self.basis.still_air(limit, sky)).heated(self.beyond_still)
        if twin is None or self.basis.wind_margins is None:
            return [still for _ in minutes]
        # A line that is measured over its limit has shown that it does not get the wind.
        over = measured_c(self.frame) > self.site.max_temp_c
        applies = twin.covered & ~self.screened.failed & ~over
        durations_s, known_s = [self.late_s + MINUTE * each for each in minutes], lulls.HOLDS_S[-1]
        windy = twin.for_durations(
            [np.minimum(s, known_s) for s in durations_s], self.least_wind_ms
        )
        budgets = []
        for duration_s, budget in zip(durations_s, windy, strict=True):
            budget = budget.less(self.beyond_twin)
            better = applies & (duration_s <= known_s) & (budget.net > still.net)
            budgets.append(budget.where(better, still))
        return budgets

    def _later(self, minutes: int) -> Bounds:
        """The bounds for a long emergency, in which the air may warm and the sun may pass noon."""
        bounds = self.bounds
        for hours in range(1, minutes // 60 + 1):
            bounds = bounds.through(self.whole, self.site, self.late_s + hours * HOUR_S)
        warmed = bounds.air_c + cautious.AIR_WARMING_C_PER_H * (minutes - SHORT_MINUTES) / 60
        hottest = np.maximum(bounds.air_c, cautious.HOTTEST_AIR_C)
        return replace(bounds, air_c=np.minimum(warmed, hottest))

    def _assumed_sun(self) -> np.ndarray:
        """The standard's clear sky while a rating is used, or the reading if that is stronger."""
        site, frame = self.site, self.frame
        sky = np.minimum(self.bounds.sun_wm2, textbook.full_sun(site.altitude_m))
        if site.latitude is not None and site.longitude is not None:
            placed = np.isfinite(frame["sun_altitude_deg"]) & ~self.bounds.wrong_night
            start, end = (
                textbook.clear_sky(sun.position_at(each, site.latitude, site.longitude), site, site)
                for each in (frame.time, frame.time + self.longest_s)
            )
            sky = np.where(placed, np.maximum(start, end), sky)
        return np.fmax(sky, frame.sound("irradiance_wm2"))
