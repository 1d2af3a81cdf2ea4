"""Step 3, apply the margins: to the twin's heat budget, and for a sensor that reads too hot."""

from dataclasses import replace

import numpy as np
import pandas as pd

from spanwatch.artifacts import Artifact
from spanwatch.clocks.zones import DAY_S, HOUR_S
from spanwatch.settings.thermal import StationSettings
from spanwatch.thermal import twin
from spanwatch.thermal.cautious import Bounds
from spanwatch.thermal.ratings.basis import Basis
from spanwatch.thermal.ratings.budget import HeatBudget, Sky
from spanwatch.thermal.ratings.screening import measured_c
from spanwatch.thermal.readings.alignment import trailing
from spanwatch.thermal.readings.faults import IDLE_A, Rows
from spanwatch.thermal.readings.ieee738_baseline import shear
from spanwatch.thermal.twin import lulls
from spanwatch.thermal.twin import physics as twin_physics
from spanwatch.thermal.twin.margins import (
    AGEING_PER_YEAR,
    EXPIRES_YEARS,
    HEATED_C,
    OFFSET_C,
    Margins,
)
from spanwatch.thermal.twin.parameters import physical
from spanwatch.thermal.twin.physics import PIVOT_WIND_MS, Inputs, Values, losses

UNSEEN = 0.07  # For what no record shows: a sensor that cools its own spot, another season.
CALM_MARGIN = 0.1  # On the twin's own cooling in still air, which its record may not have seen.
STRONGEST_WIND = 1.2  # Times the strongest in the record.
ABSORPTIVITY_RANGE = 0.6, 1.0  # Of the fitted one, for the sun that may come out.
# One anemometer cannot show that it reads this much high, so that may cost only so many degrees.
HIDDEN_OFFSET_MS = 1.0
HIDDEN_OFFSET_COSTS_C = 8.0
OFFSET_LASTS_S = 3 * DAY_S  # Real wind drops within this time, so what never does may be an offset.
HOT_LASTS_S = HOUR_S  # A lull that the anemometer missed is likely to come again.
HOT_FADES_S = DAY_S  # Once the sensor has stopped, and so cannot confirm the physics again.
CONFIRMING_READINGS = 3  # So that one spike does not lower an hour of ratings.


class TwinBudget:
    """The heat balance at the limit, W/m, with the parameters fitted in a basis's twin.

    expected: the best estimate for the moment, dry and with no margin.
    still: the budget for still air, lowered where the twin's own is less.
    covered: the rows that have a wind that its record has seen, and are not too long after it.
    """

    def __init__(
        self, basis: Basis, site: StationSettings, frame: Rows, bounds: Bounds, apart: bool = False
    ) -> None:
        """`bounds` are for the whole time that a rating is used. Rows that are `apart` are separate
        cases, of which none remembers the one before."""
        assert basis.twin
        inputs = Inputs.of(frame, site)
        margins, (_, fitted) = Margins.from_meta(basis.twin.meta), twin.unpack(basis.twin)
        years = margins.years_old(inputs.time)
        if apart:
            inputs = replace(inputs, time=DAY_S * np.arange(len(frame), dtype=float))
        sound = margins.shortfall is None
        strongest = STRONGEST_WIND * margins.wind_range_ms[1] if sound else np.inf
        capped = replace(
            inputs,
            site=site,
            air=bounds.air_c,
            rain=np.zeros(len(frame)),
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
        self.expected = HeatBudget(
            site, bounds.air_c, loss, np.where(bounds.sun_suspect, sunny, gain)
        )
        calm = HeatBudget(site, bounds.air_c, _loss(capped, values, none, none), sunny)
        still = basis.still_air(site, Sky(bounds.air_c, bounds.sun_wm2))
        self.still, self.covered = still.lower(calm.less(CALM_MARGIN)), none > 0
        self._inputs, self._values, self._felt, self._sunny = capped, values, felt, sunny
        self._centre, self._spread, self._fall = none, none, margins.fall
        if sound:
            uncertainty = twin.uncertainty(fitted, site, lambda each: np.subtract(*balance(each)))
            uncertainty = lulls.QUANTILE_SIGMAS * uncertainty / np.maximum(loss, 1)
            # The held-out errors' mean is known; the other three are independent of each other.
            scatter = margins.chance(inputs, _headroom(capped)) - margins.centre
            self._spread = np.sqrt(scatter**2 + uncertainty**2 + UNSEEN**2)
            self._centre = margins.centre + AGEING_PER_YEAR * years
            self.covered = (
                margins.covers(inputs) & np.isfinite(self._spread) & (years <= EXPIRES_YEARS)
            )

    def steady(self, rows: np.ndarray | bool = True) -> HeatBudget:
        """The budget if the weather stays as it is. It is still air's outside these `rows`, where
        the record does not cover it, and where that is more."""
        budget = self._budget(0.0, 0.0)
        return budget.where(rows & (budget.net > self.still.net), self.still)

    def for_durations(
        self, durations_s: list[np.ndarray], least_wind_ms: np.ndarray
    ) -> list[HeatBudget]:
        """The budget for each duration, s, in which the wind may fall; NaN unless `covered`.

        `least_wind_ms` is the lowest reading of the last `OFFSET_LASTS_S`, at the line's height.
        """
        model, inputs, felt = self._fall, self._inputs, self._felt
        if model is None:
            raise ValueError("the sensor's record is not enough to count on wind cooling")
        read = PIVOT_WIND_MS * np.exp(inputs.log_wind)
        # An offset that has lasted for some time is no larger than that time's lowest reading.
        lately = trailing(inputs.time, read, HOUR_S).min().to_numpy()
        for_days = np.clip(least_wind_ms, 0.01, read)
        offset = np.maximum(np.minimum(lately, HIDDEN_OFFSET_MS * shear(inputs.site)), for_days)
        lighter = felt._replace(wind=felt.wind * np.maximum(1 - offset / read, 0.01))
        outlook, if_overread = (model.outlook(inputs, self._values, f) for f in (felt, lighter))
        now, then = (lulls.conductance(inputs, self._values, f) for f in (felt, lighter))
        tolerated = np.log1p(HIDDEN_OFFSET_COSTS_C / _headroom(inputs))
        change = np.minimum(outlook.change, np.log(then / now) + if_overread.change + tolerated)
        return [self._budget(change, model.fall(outlook, each)) for each in durations_s]

    def _budget(self, change: np.ndarray | float, lull: np.ndarray | float) -> HeatBudget:
        loss = np.where(self.covered, self.expected.loss * np.exp(change), np.nan)
        # Cloud may clear, and is no likelier to do so as the wind drops.
        clearing = (self._sunny - self.expected.gain) / self._less(loss, lull)
        return replace(self.expected, loss=self._less(loss, lull, clearing))

    def _less(self, loss: np.ndarray, *risks: np.ndarray | float) -> np.ndarray:
        spread = np.sqrt(self._spread**2 + sum(np.square(risk) for risk in risks))
        return loss * np.exp(-np.maximum(self._centre + spread, 0))


def hotter_than_twin(frame: Rows, site: StationSettings, artifact: Artifact) -> np.ndarray:
    """The margin that a live sensor adds, once it reads over halfway through the usual one."""
    _, fitted = twin.unpack(artifact)
    inputs = Inputs.of(frame.usable().assign(precipitation_mmh=np.zeros(len(frame))), site)
    expected = twin_physics.simulate(inputs, physical(fitted.scores, site), fitted.axis_deg)
    # With no current, the sensor says nothing of the cooling.
    expected[~(np.abs(inputs.current) > IDLE_A)] = np.nan
    usual = Margins.from_meta(artifact.meta).chance(inputs, _headroom(inputs))
    return hotter_than(frame, expected, inputs.air, usual / 2)


def hotter_than(
    frame: Rows, expected_c: np.ndarray, air_c: np.ndarray, allowed: np.ndarray | float = 0
) -> np.ndarray:
    """By how much the measured rise passes the expected one, as a logarithm, beyond `allowed`.

    The sensor can only lower a rating. So it counts even when it is flagged, and its failing does
    not undo what it last said.

    frame: the station's readings, in order of time.
    expected_c, air_c: the conductor's temperature by the physics, and the air's, °C.
    allowed: the margin that the rating already has, as a logarithm.
    """
    rise = np.maximum(expected_c - air_c, HEATED_C)
    hotter = np.maximum(measured_c(frame) - expected_c - OFFSET_C, 0)
    excess = np.maximum(np.log1p(hotter / rise) - allowed, 0)
    time, read = frame.time, np.isfinite(excess)
    # One reading counts at once, but it takes a few to count for an hour.
    confirmed = pd.Series(excess[read]).rolling(CONFIRMING_READINGS).min().to_numpy()
    lasting = np.fmax(trailing(time[read], confirmed, HOT_LASTS_S).max().to_numpy(), excess[read])
    latest = np.cumsum(read)
    silent_s = time - np.append(-np.inf, time[read])[latest]
    return np.append(0, lasting)[latest] * np.exp(-silent_s / HOT_FADES_S)


def _headroom(inputs: Inputs) -> np.ndarray:
    return np.maximum(np.array(inputs.site.max_temp_c, float) - inputs.air, 1)


def _loss(inputs: Inputs, values: Values, wind: np.ndarray, facing: np.ndarray) -> np.ndarray:
    """Heat lost at the limit, W/m, scaled to the data sheet's resistance."""
    site = inputs.site
    limit, metal = np.full(len(wind), site.max_temp_c, float), twin_physics.wire(site, values)
    return losses(site, metal, limit, inputs.air, wind, facing)[0] / values["resistance"]
