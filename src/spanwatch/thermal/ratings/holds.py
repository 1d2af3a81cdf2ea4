"""The cooling that each row's readings allow, for as long as each of its ratings is held."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd

from spanwatch.artifacts import Artifact
from spanwatch.settings.thermal import StationSettings
from spanwatch.tables.ratings import USUAL_MINUTES
from spanwatch.thermal import cautious, sun
from spanwatch.thermal.cautious import Bounds
from spanwatch.thermal.ratings import contradiction
from spanwatch.thermal.ratings.credit import Credit
from spanwatch.thermal.ratings.screening import Screened
from spanwatch.thermal.ratings.textbook import clear_sky
from spanwatch.thermal.ratings.twin_credit import OFFSET_LASTS_S, TwinCredit
from spanwatch.thermal.readings.alignment import HOUR, MINUTE, trailing
from spanwatch.thermal.readings.faults import IDLE_A, MEASURED, usable
from spanwatch.thermal.readings.ieee738_baseline import FULL_SUN_WM2, column, seconds, shear
from spanwatch.thermal.twin import lulls, unpack
from spanwatch.thermal.twin import physics as twin_physics
from spanwatch.thermal.twin.margins import EXPIRES_YEARS, Margins
from spanwatch.thermal.twin.parameters import physical
from spanwatch.thermal.twin.physics import Inputs

DELIVERY_S = 3 * MINUTE  # From a reading to the control room.
LONGEST_SPACING_S = 3 * HOUR  # Rows that are further apart have a gap between them.
# The longest emergency rating is never below rating_a, so rating_a must be nearly as safe for as
# long: this much more cooling is what a few degrees over the limit are worth.
EMERGENCY_LEEWAY = 0.1
SHORT_MINUTES = USUAL_MINUTES[-1]  # For this long, the air is taken to stay as it is.

T = TypeVar("T")


def tail(rows: T, first: int) -> T:
    """Arrays, or the dataclasses and dicts that hold them, from position `first` on."""
    cut: Any = rows
    if isinstance(rows, np.ndarray | pd.DataFrame):
        cut = rows[first:]
    elif isinstance(rows, dict):
        cut = {key: tail(each, first) for key, each in rows.items()}
    elif isinstance(rows, Bounds | Cooling | Credit | Held | Screened):
        cut = type(rows)(**tail(vars(rows), first))
    return cut


def takes_assumed_wind(
    frame: pd.DataFrame, site: StationSettings, twin: Artifact | None
) -> np.ndarray:
    """The rows that `assumed_wind_ms` applies to: once a span is measured, measurements decide."""
    if site.assumed_wind_ms is None or twin is not None:
        return np.zeros(len(frame), bool)
    return ~np.logical_or.accumulate(np.isfinite(column(frame, MEASURED)))


@dataclass(frozen=True, eq=False)
class Held:
    """The credit for each row's continuous rating, and for each emergency's minutes.

    `sun_wm2` is the sun that they allow for. `unseen` rows have a wind that the twin's record
    lacks. `expected_a` is the twin's best estimate of the span's ampacity, A, with no margin.
    """

    rating: Credit
    emergencies: dict[int, Credit]
    sun_wm2: np.ndarray
    by_twin: np.ndarray
    unseen: np.ndarray
    expired: np.ndarray
    expected_a: np.ndarray


@dataclass(frozen=True, eq=False)
class Cooling:
    """What each row's past says of its cooling. A `tail` of it needs none of the earlier rows.

    `beyond_twin` and `beyond_still` are the margins that a hot live sensor adds to each. `through`
    widens the bounds of the last rows for holds of so many seconds.
    """

    frame: pd.DataFrame
    screened: Screened
    site: StationSettings
    twin: Artifact | None
    late_s: np.ndarray
    assumed: np.ndarray
    beyond_twin: np.ndarray
    beyond_still: np.ndarray
    capacity_share: float
    least_wind_ms: np.ndarray
    through: Callable[[Bounds, np.ndarray], Bounds]

    @classmethod
    def of(
        cls, frame: pd.DataFrame, screened: Screened, site: StationSettings, twin: Artifact | None
    ) -> Self:
        """From thermal_readings joined with thermal_baseline, and what `screened` believes of it.

        With no `twin`, or one whose record falls short, the cooling is that of still air.
        """
        # Where rows are far apart, a rating is older when it is taken, and has longer to last.
        spacing = pd.Series(np.diff(seconds(frame), prepend=np.nan)).rolling(3, 1).median()
        spacing_s = np.clip(spacing.fillna(MINUTE).to_numpy(), MINUTE, LONGEST_SPACING_S)
        beyond_twin, beyond_still = np.zeros((2, len(frame)))
        share = cautious.HEAT_CAPACITY_SHARE
        if twin is not None:
            margins = Margins.from_meta(twin.meta)
            share *= np.exp(-margins.unexplained) * min(margins.inertia, 1)
            if margins.shortfall is None:
                beyond_twin = _hotter_than_twin(frame, site, twin, margins)
        if np.isfinite(contradiction.measured_c(frame)).any():
            still_c = cautious.temperature(frame, site, screened.bounds)
            beyond_still = contradiction.margin(frame, still_c, screened.bounds.air_c, 0)
        assumed = takes_assumed_wind(frame, site, twin) & ~screened.bounds.air_suspect
        late_s = DELIVERY_S + spacing_s - MINUTE
        wind = column(screened.sound, "wind_speed_ms") * shear(site)
        least = trailing(seconds(frame), wind, OFFSET_LASTS_S).min().to_numpy()
        return cls(
            frame, screened, site, twin, late_s, assumed, beyond_twin, beyond_still, share, least,
            lambda bounds, hold_s: bounds.through(frame, site, hold_s),
        )  # fmt: skip

    def held(self, minutes: list[int]) -> Held:
        """The credits for the continuous rating, and for emergencies of these durations."""
        site, hot = self.site, self.site.in_emergency()
        short = [each for each in minutes if each <= SHORT_MINUTES]
        longest_s = self.late_s + MINUTE * max(site.valid_minutes, SHORT_MINUTES)
        bounds = self.through(self.screened.bounds, longest_s)
        fitted = self._fitted(site, bounds)
        rating, *credits = self._credits(site, bounds, fitted, [site.valid_minutes, *short])
        rating = rating.lower(credits[-1].less(-EMERGENCY_LEEWAY))
        if hot is not site:
            credits = self._credits(hot, bounds, self._fitted(hot, bounds), [*short])
        for duration in minutes[len(short) :]:
            later = self._later(bounds, duration)
            credits += self._credits(hot, later, self._fitted(hot, later), [duration])
            rating = rating.lower(credits[-1].less(-EMERGENCY_LEEWAY).at_limit_of(rating))

        sun_wm2 = bounds.sun_wm2
        if self.assumed.any():
            sun_wm2 = np.where(self.assumed, self._assumed_sun(bounds, longest_s), sun_wm2)
            rating = Credit.assumed(site, bounds.air_c, sun_wm2).where(self.assumed, rating)
            own = Credit.assumed(hot, bounds.air_c, sun_wm2)
            credits = [
                replace(
                    own.where(self.assumed, c), air_c=np.where(self.assumed, own.air_c, c.air_c)
                )
                for c in credits
            ]

        by_twin = unseen = expired = np.zeros(len(self.frame), bool)
        expected_a = np.full(len(self.frame), np.nan)
        if fitted is not None and fitted.margins.shortfall is None:
            by_twin = fitted.covered & ~self.screened.fallback
            expired = fitted.margins.years_old(seconds(self.frame)) > EXPIRES_YEARS
            unseen = ~fitted.covered & ~self.screened.fallback & ~expired
            expected_a = np.where(by_twin, fitted.expected.current(), np.nan)
        emergencies = dict(zip(minutes, credits, strict=True))
        return Held(rating, emergencies, sun_wm2, by_twin, unseen, expired, expected_a)

    def _fitted(self, site: StationSettings, bounds: Bounds) -> TwinCredit | None:
        if self.twin is None:
            return None
        inputs = Inputs.of(self.screened.sound, site)
        return TwinCredit.of(self.twin, site, inputs, bounds, seconds(self.frame))

    def _credits(
        self, site: StationSettings, bounds: Bounds, fitted: TwinCredit | None, minutes: list[float]
    ) -> list[Credit]:
        still = fitted.still if fitted else Credit.still_air(site, bounds.air_c, bounds.sun_wm2)
        still = still.heated(self.beyond_still)
        if fitted is None or fitted.margins.shortfall is not None:
            return [still] * len(minutes)
        # A line that is measured over its limit has shown that it does not get the wind.
        over = contradiction.measured_c(self.frame) > self.site.max_temp_c
        uprated = fitted.covered & ~self.screened.fallback & ~over
        holds_s, known_s = [self.late_s + MINUTE * each for each in minutes], lulls.HOLDS_S[-1]
        windy = fitted.held([np.minimum(hold_s, known_s) for hold_s in holds_s], self.least_wind_ms)
        return [
            credit.where(uprated & (hold_s <= known_s) & (credit.net > still.net), still)
            for credit, hold_s in zip(
                (each.less(self.beyond_twin) for each in windy), holds_s, strict=True
            )
        ]

    def _later(self, bounds: Bounds, minutes: int) -> Bounds:
        """The bounds for a long hold, in which the air may warm and the sun may pass noon."""
        for hours in range(1, minutes // 60 + 1):
            bounds = self.through(bounds, self.late_s + hours * HOUR)
        warmed = bounds.air_c + cautious.AIR_WARMING_C_PER_H * (minutes - SHORT_MINUTES) / 60
        hottest = np.maximum(bounds.air_c, cautious.HOTTEST_AIR_C)
        return replace(bounds, air_c=np.minimum(warmed, hottest))

    def _assumed_sun(self, bounds: Bounds, hold_s: np.ndarray) -> np.ndarray:
        """The standard's clear sky through a hold, or the reading where that is stronger."""
        site, frame = self.site, self.frame
        sky = np.minimum(bounds.sun_wm2, FULL_SUN_WM2)
        placed = np.isfinite(column(frame, "sun_altitude_deg")) & ~bounds.wrong_night
        if site.latitude is not None and site.longitude is not None:
            ends = seconds(frame), seconds(frame) + hold_s
            skies = [
                clear_sky(sun.position_at(t, site.latitude, site.longitude), site) for t in ends
            ]
            sky = np.where(placed, np.maximum(*skies), sky)
        return np.fmax(sky, cautious.sound_column(frame, "irradiance_wm2"))


def _hotter_than_twin(
    frame: pd.DataFrame, site: StationSettings, twin: Artifact, margins: Margins
) -> np.ndarray:
    """The margin that a live sensor adds, once it reads over halfway through the usual one."""
    if np.isnan(column(frame, MEASURED)).all():
        return np.zeros(len(frame))
    _, fitted = unpack(twin)
    inputs = Inputs.of(usable(frame).assign(precipitation_mmh=0.0), site)
    expected = twin_physics.simulate(inputs, physical(fitted.scores, site), fitted.axis_deg)
    # With no current, the sensor says nothing of the cooling.
    expected[~(np.abs(inputs.current) > IDLE_A)] = np.nan
    allowed = margins.chance(inputs, np.array(site.max_temp_c, float) - inputs.air) / 2
    return contradiction.margin(frame, expected, inputs.air, allowed)
