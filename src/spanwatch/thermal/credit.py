"""The cooling that a rating may count on, and the currents that follow from it.

Ratings come from physics alone: a learned model has never seen the currents at which they matter.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from spanwatch.artifacts import Artifact
from spanwatch.settings.thermal import StationSettings
from spanwatch.thermal import cautious, twin, twin_physics
from spanwatch.thermal.baseline import line_of
from spanwatch.thermal.emergency import emergency_current
from spanwatch.thermal.margins import Margins, sustained
from spanwatch.thermal.twin_parameters import physical
from spanwatch.thermal.twin_physics import PIVOT_WIND_MS, Inputs, losses

DOUBT_SIGMAS = 2.5
UNSEEN = 0.1  # For what no record shows: a sensor that cools its own spot, another season.
STRONGEST_WIND = 1.2  # Times the strongest in the record.
CORE_SHARE = 1 / (4 * np.pi)  # A solid cylinder's core over its surface, per W/m and unit λ.


@dataclass(frozen=True, eq=False)
class Credit:
    """Heat lost and gained at the limit, W/m, scaled to the data sheet's resistance."""

    site: StationSettings
    air_c: np.ndarray
    loss: np.ndarray
    gain: np.ndarray

    @classmethod
    def still_air(cls, site: StationSettings, air_c: np.ndarray, sun_wm2: np.ndarray) -> Self:
        none = np.zeros(len(air_c))
        loss, _ = losses(site, cautious.wire(site), _limit(site, air_c), air_c, none, none)
        gain = cautious.solar_gain(site, sun_wm2)
        return cls(site, air_c, loss / cautious.HEATING_FACTOR, gain / cautious.HEATING_FACTOR)

    def where(self, rows: np.ndarray, other: Self) -> Self:
        """This credit in `rows`, and the other elsewhere."""
        loss, gain = np.where(rows, self.loss, other.loss), np.where(rows, self.gain, other.gain)
        return replace(self, loss=loss, gain=gain)

    def less(self, margin: np.ndarray | float) -> Self:
        return replace(self, loss=self.loss * np.exp(-margin))

    def lower(self, other: Self) -> Self:
        return other.where(other.loss - other.gain < self.loss - self.gain, self)

    def current(self) -> np.ndarray:
        """The steady rating, A."""
        wire, limit = line_of(self.site).wire, _limit(self.site, self.air_c)
        heat = np.where(limit > self.air_c, np.maximum(self.loss - self.gain, 0), 0)
        heat = heat / (1 + self._core_c_per_wm() * self.loss / np.maximum(limit - self.air_c, 1))
        resistance = wire.resistance_0c_ohm_m + wire.resistance_per_c * limit
        return self.site.bundle * np.sqrt(heat / resistance)

    def wind(self) -> np.ndarray:
        """The cross wind that takes this much heat by the textbook; 0 if still air takes more."""
        wire, limit = line_of(self.site).wire, _limit(self.site, self.air_c)
        root, across = np.zeros(len(limit)), np.ones(len(limit))
        for step in 4 / 2 ** np.arange(16):
            loss, _ = losses(self.site, wire, limit, self.air_c, (root + step) ** 2, across)
            root += step * ((loss <= self.loss) & (limit > self.air_c))
        return root**2

    def emergency(self, start_c: np.ndarray, minutes: float, capacity_share: float) -> np.ndarray:
        """The current, A, that reaches the limit from `start_c` in this time."""
        site, wind = self.site, self.wind()
        wire, limit, across = line_of(site).wire, _limit(site, wind), np.ones(len(wind))
        # Where even still air takes more heat than is credited, the whole balance is scaled down.
        textbook, _ = losses(site, wire, limit, self.air_c, wind, across)
        share = np.clip(self.loss / np.maximum(textbook, 1e-6), 0.05, 1)
        time = 60 * minutes * share / capacity_share

        def reaching(surface_c: np.ndarray) -> np.ndarray:
            return np.sqrt(share) * emergency_current(
                site.standard, wire, surface_c, start_c, time, self.air_c, wind, across,
                self.gain / share,
            )  # fmt: skip

        current = reaching(limit)
        if per_wm := self._core_c_per_wm():
            # Too high a current overstates the core's lead, so one more pass errs on the low side.
            lead = per_wm * current**2 * (wire.resistance_0c_ohm_m + wire.resistance_per_c * limit)
            current = reaching(np.maximum(limit - lead, self.air_c))
        return site.bundle * current

    def _core_c_per_wm(self) -> float:
        conductivity = self.site.radial_conductivity_w_mk
        return CORE_SHARE / conductivity if conductivity else 0.0


@dataclass(frozen=True, eq=False)
class FittedCredit:
    """What the twin's physics expects, dry and with no credit for gusts, and its margin.

    `still` is the cautious credit, lowered where the record shows even that to be too hopeful.
    """

    expected: Credit
    still: Credit
    centre: float
    spread: np.ndarray
    covered: np.ndarray

    @classmethod
    def of(
        cls, artifact: Artifact, site: StationSettings, inputs: Inputs, bounds: cautious.Bounds
    ) -> Self:
        margins, (_, fitted) = Margins.from_meta(artifact.meta), twin.unpack(artifact)
        sound = margins.shortfall is None
        strongest = STRONGEST_WIND * margins.wind_range_ms[1] if sound else np.inf
        capped = replace(
            inputs,
            air=bounds.air_c,
            rain=np.zeros(len(inputs.rain)),
            log_wind=np.minimum(inputs.log_wind, np.log(strongest / PIVOT_WIND_MS)),
            sun=np.where(bounds.sun_doubted, 0, inputs.sun),
            round_sun=np.where(bounds.sun_doubted, 0, inputs.round_sun),
        )
        limit, none = _limit(site, bounds.air_c), np.zeros(len(inputs.time))
        assumed_sun = np.where(bounds.sun_doubted, cautious.solar_gain(site, bounds.sun_wm2), 0)

        def balance(values: twin_physics.Values, calm: bool = False) -> np.ndarray:
            felt = twin_physics.drive(capped, values, fitted.axis_deg)
            wind = felt.wind, sustained(inputs.time, felt.wind, felt.facing)
            metal = twin_physics.wire(site, values)
            loss, _ = losses(site, metal, limit, felt.air, *((none, none) if calm else wind))
            return np.array([loss, felt.gain + assumed_sun]) / values["resistance"]

        values = physical(fitted.scores, site)
        expected = Credit(site, bounds.air_c, *balance(values))
        calm = Credit(site, bounds.air_c, *balance(values, calm=True))
        still = Credit.still_air(site, bounds.air_c, bounds.sun_wm2)
        still = still.less(margins.unexplained).lower(calm.less(UNSEEN))
        if not sound:
            return cls(expected, still, 0.0, none, none > 0)
        doubt = twin.uncertainty(fitted, site, lambda values: np.subtract(*balance(values)))
        doubt = DOUBT_SIGMAS * doubt / np.maximum(expected.loss, 1)
        # The held-out errors' mean is known; their scatter and the doubts are independent.
        scatter = margins.chance(inputs, limit - bounds.air_c) - margins.centre
        spread = np.sqrt(scatter**2 + doubt**2 + UNSEEN**2)
        centre = margins.centre + margins.between_rows(values["row_lead"])
        return cls(expected, still, centre, spread, margins.covers(inputs) & np.isfinite(spread))

    def held(self, lull: np.ndarray | float, rows: np.ndarray) -> Credit:
        """The credit in `rows`, with a margin too for a `lull`; never less than in still air."""
        credit = self.expected.less(np.maximum(self.centre + np.hypot(self.spread, lull), 0))
        better = credit.loss - credit.gain > self.still.loss - self.still.gain
        return credit.where(rows & self.covered & better, self.still)


def _limit(site: StationSettings, like: np.ndarray) -> np.ndarray:
    return np.full(len(like), site.max_temp_c, float)
