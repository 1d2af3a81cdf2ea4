"""The cooling that a twin's physics expects, and the margins that a rating takes off it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from spanwatch.artifacts import Artifact
from spanwatch.settings.thermal import StationSettings
from spanwatch.thermal import twin
from spanwatch.thermal.cautious import Bounds
from spanwatch.thermal.ratings.credit import Credit
from spanwatch.thermal.readings.alignment import DAY, HOUR, trailing
from spanwatch.thermal.readings.ieee738_baseline import shear
from spanwatch.thermal.twin import lulls
from spanwatch.thermal.twin import physics as twin_physics
from spanwatch.thermal.twin.margins import AGEING_PER_YEAR, EXPIRES_YEARS, Margins
from spanwatch.thermal.twin.parameters import physical
from spanwatch.thermal.twin.physics import PIVOT_WIND_MS, Drive, Inputs, Values, losses

UNSEEN = 0.07  # For what no record shows: a sensor that cools its own spot, another season.
CALM_MARGIN = 0.1  # On the twin's own cooling in still air, which its record may not have seen.
STRONGEST_WIND = 1.2  # Times the strongest in the record.
ABSORPTIVITY_RANGE = 0.6, 1.0  # Of the fitted one, for the sun that may come out.
# One anemometer cannot show that it reads this much high, so that may cost only so many degrees.
HIDDEN_OFFSET_MS = 1.0
HIDDEN_OFFSET_COSTS_C = 8.0
OFFSET_LASTS_S = 3 * DAY  # Real wind drops within this time, so what never does may be an offset.


@dataclass(frozen=True, eq=False)
class TwinCredit:
    """`expected` is the best estimate for the moment, dry and with no margin.

    `still` is the cautious credit, lowered where the record shows even that to be too hopeful.
    """

    expected: Credit
    still: Credit
    margins: Margins
    covered: np.ndarray
    _inputs: Inputs
    _values: Values
    _felt: Drive
    _sunny: np.ndarray
    _centre: np.ndarray
    _spread: np.ndarray

    @classmethod
    def of(
        cls,
        artifact: Artifact,
        site: StationSettings,
        inputs: Inputs,
        bounds: Bounds,
        time: np.ndarray,
    ) -> Self:
        """The heat balance at the limit, W/m, with the parameters fitted in `artifact`.

        `bounds` are for the whole time that a rating is held. `time` dates each row, in seconds
        since 1970, since the margin grows with the twin's age.
        """
        margins, (_, fitted) = Margins.from_meta(artifact.meta), twin.unpack(artifact)
        sound = margins.shortfall is None
        strongest = STRONGEST_WIND * margins.wind_range_ms[1] if sound else np.inf
        capped = replace(
            inputs,
            site=site,
            air=bounds.air_c,
            rain=np.zeros(len(inputs.rain)),
            log_wind=np.minimum(inputs.log_wind, np.log(strongest / PIVOT_WIND_MS)),
            sun=np.where(bounds.sun_suspect, 0, inputs.sun),
            round_sun=np.where(bounds.sun_suspect, 0, inputs.round_sun),
        )

        def balance(values: Values) -> np.ndarray:
            felt = twin_physics.drive(capped, values, fitted.axis_deg)
            loss = _loss(capped, values, felt.wind, felt.facing)
            return np.array([loss, felt.gain / values["resistance"]])

        values, none = physical(fitted.scores, site), np.zeros(len(inputs.time))
        felt = twin_physics.drive(capped, values, fitted.axis_deg)
        loss, gain = balance(values)
        absorbed = np.clip(values["absorptivity"], *ABSORPTIVITY_RANGE) / values["resistance"]
        sunny = np.maximum(
            gain, absorbed * twin_physics.wire(site, values).diameter_m * bounds.sun_wm2
        )
        expected = Credit(site, bounds.air_c, loss, np.where(bounds.sun_suspect, sunny, gain))
        calm = Credit(site, bounds.air_c, _loss(capped, values, none, none), sunny)
        still = Credit.still_air(site, bounds.air_c, bounds.sun_wm2)
        still = still.less(margins.unexplained).lower(calm.less(CALM_MARGIN))
        covered, centre, spread = none > 0, none, none
        if sound:
            uncertainty = twin.uncertainty(
                fitted, site, lambda values: np.subtract(*balance(values))
            )
            uncertainty = lulls.QUANTILE_SIGMAS * uncertainty / np.maximum(loss, 1)
            # The held-out errors' mean is known; the other three are independent of each other.
            scatter = margins.chance(inputs, _headroom(capped)) - margins.centre
            spread = np.sqrt(scatter**2 + uncertainty**2 + UNSEEN**2)
            years = margins.years_old(time)
            centre = margins.centre + AGEING_PER_YEAR * years
            covered = margins.covers(inputs) & np.isfinite(spread) & (years <= EXPIRES_YEARS)
        return cls(expected, still, margins, covered, capped, values, felt, sunny, centre, spread)

    def steady(self) -> Credit:
        """The credit if the weather stays as it is; NaN where the record does not cover it."""
        return self._credit(0.0, 0.0)

    def held(self, holds_s: list[np.ndarray], least_wind_ms: np.ndarray) -> list[Credit]:
        """The credit for each length of hold, s, in which the wind may fall; NaN likewise.

        `least_wind_ms` is the lowest reading of the last `OFFSET_LASTS_S`, at the line's height.
        """
        model, inputs, felt = self.margins.fall, self._inputs, self._felt
        if model is None:
            raise ValueError("the sensor's record is not enough to count on wind cooling")
        read = PIVOT_WIND_MS * np.exp(inputs.log_wind)
        # An offset that has lasted for some time is no larger than that time's lowest reading.
        lately = trailing(inputs.time, read, HOUR).min().to_numpy()
        for_days = np.clip(least_wind_ms, 0.01, read)
        offset = np.maximum(np.minimum(lately, HIDDEN_OFFSET_MS * shear(inputs.site)), for_days)
        lighter = felt._replace(wind=felt.wind * np.maximum(1 - offset / read, 0.01))
        outlook, if_overread = (model.outlook(inputs, self._values, f) for f in (felt, lighter))
        now, then = (lulls.conductance(inputs, self._values, f) for f in (felt, lighter))
        tolerated = np.log1p(HIDDEN_OFFSET_COSTS_C / _headroom(inputs))
        change = np.minimum(outlook.change, np.log(then / now) + if_overread.change + tolerated)
        return [self._credit(change, model.fall(outlook, hold_s)) for hold_s in holds_s]

    def _credit(self, change: np.ndarray | float, lull: np.ndarray | float) -> Credit:
        loss = np.where(self.covered, self.expected.loss * np.exp(change), np.nan)
        # Cloud may clear, and is no likelier to do so as the wind drops.
        clearing = (self._sunny - self.expected.gain) / self._less(loss, lull)
        return replace(self.expected, loss=self._less(loss, lull, clearing))

    def _less(self, loss: np.ndarray, *risks: np.ndarray | float) -> np.ndarray:
        spread = np.sqrt(self._spread**2 + sum(np.square(risk) for risk in risks))
        return loss * np.exp(-np.maximum(self._centre + spread, 0))


def _headroom(inputs: Inputs) -> np.ndarray:
    return np.maximum(np.array(inputs.site.max_temp_c, float) - inputs.air, 1)


def _loss(inputs: Inputs, values: Values, wind: np.ndarray, facing: np.ndarray) -> np.ndarray:
    """Heat lost at the limit, W/m, scaled to the data sheet's resistance."""
    site = inputs.site
    limit, metal = np.full(len(wind), site.max_temp_c, float), twin_physics.wire(site, values)
    return losses(site, metal, limit, inputs.air, wind, facing)[0] / values["resistance"]
