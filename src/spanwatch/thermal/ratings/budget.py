"""Step 4, solve: a conductor's heat budget at its limit, and the currents that it allows.

Ratings come from physics alone: a learned model has never seen the currents at which they matter.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple, Self

import numpy as np

from spanwatch.settings.thermal import StationSettings
from spanwatch.thermal import cautious
from spanwatch.thermal.physics.emergency import emergency_current
from spanwatch.thermal.physics.solvers import Subconductor, compiled
from spanwatch.thermal.readings.ieee738_baseline import line_of
from spanwatch.thermal.twin.physics import losses

CORE_SHARE = 1 / (4 * np.pi)  # A solid cylinder's core over its surface, per W/m and unit λ.
TAUT_W_MK, SLACK_W_MK = 1.5, 0.7  # CIGRE TB 601: aluminium strands under tension, and not.
# Aluminium expands more than a steel core, and goes slack somewhere between these temperatures.
KNEE_POINT_C = 70.0, 120.0
LEAST_SHARE = 0.05  # Of still air's cooling. With none, the transient could not be scaled to it.


class Sky(NamedTuple):
    """The air, °C, and the sun on the conductor, W/m², in each row.

    altitude_m: in place of the site's, that of each of several stretches, whose rows follow one
        another.
    """

    air_c: np.ndarray
    sun_wm2: np.ndarray
    altitude_m: np.ndarray | None = None


def core_lead(site: StationSettings) -> float:
    """How far what the limit applies to runs above the surface, °C per W/m of Joule heat.

    It is 1 / (4π λ), that of a solid cylinder of radial conductivity λ which is heated evenly.
    """
    if site.limit_applies_to == "surface":
        return 0.0
    if site.radial_conductivity_w_mk:
        return CORE_SHARE / site.radial_conductivity_w_mk
    if not (site.conductor and site.conductor.steel_kg_m and site.max_temp_c):
        return CORE_SHARE / TAUT_W_MK
    return CORE_SHARE * float(
        np.interp(site.max_temp_c, KNEE_POINT_C, (1 / TAUT_W_MK, 1 / SLACK_W_MK))
    )


def by_altitude(
    wire: Subconductor, altitude_m: np.ndarray | None, *rows: np.ndarray
) -> Iterable[tuple[Any, ...]]:
    """The wire at its own altitude or at each of these, m, with its share of each array's rows."""
    if altitude_m is None:
        return [(wire, *rows)]
    wires = [wire._replace(altitude_m=height) for height in altitude_m.tolist()]
    return zip(wires, *(each.reshape(len(wires), -1) for each in rows), strict=True)


@dataclass(frozen=True, eq=False)
class HeatBudget:
    """Heat lost and gained at the limit, W/m, scaled to the data sheet's resistance.

    In the rows of `on_surface`, the limit applies to the surface whatever the core does.
    """

    site: StationSettings
    air_c: np.ndarray
    loss: np.ndarray
    gain: np.ndarray
    on_surface: np.ndarray | bool = False

    @classmethod
    def still_air(cls, site: StationSettings, sky: Sky) -> Self:
        """No wind, and the worst surface and heating that the settings allow."""
        budgets = (
            cls(site, sky.air_c, _loss(site, wire, sky, 0.0, 0.0), absorbed * sky.sun_wm2)
            for wire, absorbed in cautious.surfaces(site)
        )
        return reduce(cls.lower, budgets).heated(np.log(cautious.HEATING_FACTOR))

    @classmethod
    def assumed(cls, site: StationSettings, sky: Sky) -> Self:
        """The utility's own method: the standard, with the settings as given and no margin."""
        wire = line_of(site).wire
        loss = _loss(site, wire, sky, site.assumed_wind_ms or 0.0, 1.0)
        gain = site.absorptivity * wire.diameter_m * sky.sun_wm2
        return cls(site, sky.air_c, loss, gain, site.assumed_limits_surface)

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        return type(self)(self.site, *(values[rows] for values in self.arrays))

    @property
    def arrays(self) -> list[np.ndarray]:
        """All that it holds for each row."""
        return [self.air_c, self.loss, self.gain, np.full(len(self.loss), self.on_surface)]

    @property
    def net(self) -> np.ndarray:
        """The heat that is left for the current, W/m."""
        return self.loss - self.gain

    @property
    def lead(self) -> np.ndarray:
        """`core_lead`, for each row."""
        return np.where(self.on_surface, 0, core_lead(self.site))

    def where(self, rows: np.ndarray, other: Self) -> Self:
        """This budget in `rows`, and the other elsewhere."""
        pairs = zip(self.arrays, other.arrays, strict=True)
        return type(self)(self.site, *(np.where(rows, ours, theirs) for ours, theirs in pairs))

    def less(self, margin: np.ndarray | float) -> Self:
        """With the cooling cut by a margin, which is a logarithm: 0.1 takes off about 10 %."""
        return replace(self, loss=self.loss * np.exp(-margin))

    def heated(self, margin: np.ndarray | float) -> Self:
        """For a conductor that each ampere heats more than its data sheet says."""
        return replace(self.less(margin), gain=self.gain * np.exp(-margin))

    def lower(self, other: Self) -> Self:
        """In each row, the budget that allows less current."""
        return other.where(other.net < self.net, self)

    def current(self) -> np.ndarray:
        """The steady rating, A."""
        return self.site.bundle * np.sqrt(self._joule() / _resistance(self.site))

    def overloads(
        self, hotter: Self, minutes: Sequence[int], capacity_share: float
    ) -> list[np.ndarray]:
        """For each duration, the current, A, that takes a line from this limit to a higher one.

        Cooling is taken as linear between the two, which solves the transient in closed form.
        Resistance is taken at the higher limit throughout, which more than makes up for that.
        `capacity_share` is the share of the data sheet's heat capacity that is counted on.
        """
        room = (hotter.site.max_temp_c or 0) - (self.site.max_temp_c or 0)
        slope = np.maximum(hotter.net - self.net, 1e-6) / room
        capacity = line_of(self.site).wire.heat_capacity_j_mk * capacity_share
        before, steady = self._joule(), hotter._joule()
        lead, hotter_lead, resistance = self.lead, hotter.lead, _resistance(hotter.site)
        currents = []
        for duration in minutes:
            per_c = slope / -np.expm1(-slope * 60 * duration / capacity)
            heat = (before + per_c * (room + lead * before)) / (1 + per_c * hotter_lead)
            # Where weather alone passes the first limit, the line starts from above it.
            heat = np.where(before > 0, heat, steady)
            currents.append(self.site.bundle * np.sqrt(heat / resistance))
        return currents

    def at_limit_of(self, other: Self) -> Self:
        """The budget that allows no more current at the other's lower limit than this one does."""
        same = self.heated(np.log(_resistance(self.site) / _resistance(other.site)))
        return replace(other, loss=same.loss, gain=same.gain)

    def _joule(self) -> np.ndarray:
        """The heat that the steady rating puts in, W/m."""
        rise = _limit(self.site, self.air_c) - self.air_c
        heat = np.where(rise > 0, np.maximum(self.net, 0), 0)
        return heat / (1 + self.lead * self.loss / np.maximum(rise, 1))

    def wind(self) -> np.ndarray:
        """The cross wind, m/s, that takes this much heat by the textbook; 0 if still air does."""
        wire, limit = line_of(self.site).wire, _limit(self.site, self.air_c)
        root, across = np.zeros(len(limit)), np.ones(len(limit))
        for step in 4 / 2 ** np.arange(16):
            loss, _ = losses(self.site, wire, limit, self.air_c, (root + step) ** 2, across)
            root += step * ((loss <= self.loss) & (limit > self.air_c))
        return root**2

    def emergency(self, start_c: np.ndarray, minutes: float, capacity_share: float) -> np.ndarray:
        """The current, A, that reaches the limit from `start_c`, °C, in `minutes`."""
        site, wind = self.site, self.wind()
        wire, limit, across = line_of(site).wire, _limit(site, wind), np.ones(len(wind))
        # Where even still air takes more heat than the budget, the whole balance is scaled down.
        textbook, _ = losses(site, wire, limit, self.air_c, wind, across)
        share = np.clip(self.loss / np.maximum(textbook, 1e-6), LEAST_SHARE, 1)
        time = 60 * minutes * share / capacity_share

        def reaching(surface_c: np.ndarray) -> np.ndarray:
            return np.sqrt(share) * emergency_current(
                site.standard, wire, surface_c, start_c, time, self.air_c, wind, across,
                self.gain / share,
            )  # fmt: skip

        current = reaching(limit)
        if self.lead.any():
            # Too high a current overstates the core's lead, so one more pass errs on the low side.
            lead = self.lead * current**2 * _resistance(site)
            current = np.where(self.lead, reaching(np.maximum(limit - lead, self.air_c)), current)
        return site.bundle * current


def _loss(
    site: StationSettings, wire: Subconductor, sky: Sky, wind_ms: float, facing: float
) -> np.ndarray:
    """The heat lost at the limit, W/m. `facing` is the direction factor: 1 across the line."""
    loss, slope = np.empty((2, len(sky.air_c)))
    weather = sky.air_c, np.full_like(loss, wind_ms), np.full_like(loss, facing)
    for each in by_altitude(wire, sky.altitude_m, _limit(site, loss), *weather, loss, slope):
        compiled(site.standard).cooling(*each)
    return loss


def _resistance(site: StationSettings) -> float:
    wire = line_of(site).wire
    return wire.resistance_0c_ohm_m + wire.resistance_per_c * (site.max_temp_c or 0)


def _limit(site: StationSettings, like: np.ndarray) -> np.ndarray:
    return np.full(len(like), site.max_temp_c, float)
