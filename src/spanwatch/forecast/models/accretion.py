"""Accretion and shedding, hour by hour, with a few coefficients that an archive can fit.

In each hour the radial thickness b becomes

    b · exp(−shedding) + accretion / (1 + b / saturation) − ablation

where each of the three is a sum of weather-driven terms, each term times its coefficient.
"""

from dataclasses import dataclass

import numpy as np

from spanwatch.forecast.cases import KNOTS, Cases
from spanwatch.forecast.causal import HUMIDITY, ICED_MM, RAIN, TEMP, WIND
from spanwatch.icing.cleaning.loads import ICE_KG_M3

CLOUD_WATER_KG_M3 = 0.3e-3  # in saturated air. No terminal measures it, so `in_cloud` scales it

# Coefficients before any fitting: Jones's rate in full, and orders of magnitude for the rest.
PRIOR = {
    "freezing_rain": 1.0,
    "dry_snow": 0.3,
    "in_cloud": 0.1,
    "sublimation": 0.01,
    "melting": 0.03,
    "steady_shedding": 0.001,
    "wind_shedding": 0.001,
    "gust_shedding": 0.001,
    "mild_shedding": 0.0005,
    "thaw_shedding": 0.01,
    "dry_shedding": 0.002,
    "per_saturation_mm": 0.01,
}
_ACCRETION, _ABLATION, _SHEDDING = slice(0, 3), slice(3, 5), slice(5, 11)
_LOG_PRIOR = np.log(list(PRIOR.values()))
_ASSUMED = np.array([np.nan, 92.0, 3.0, 0.0])  # for what is not logged: damp, a breeze, no rain
_PRIOR_WEIGHT = 0.001  # so weak that it holds only a term of which the archive says nothing


def jones_mm_h(rain_mmh: np.ndarray, wind_ms: np.ndarray) -> np.ndarray:
    """Radial growth, mm/h, if all the rain that strikes the conductor freezes.

    From Jones (1998), "A simple model for freezing rain ice loads", Atmospheric Research 46: √((P
    ρ_w)² + (3.6 V W)²) / (π ρ_i), for precipitation P in mm/h, wind V in m/s, densities in g/cm³,
    and W = 0.067 P^0.846 g/m³ of water in the air.
    """
    water_g_m3 = 0.067 * rain_mmh**0.846
    return np.hypot(rain_mmh, 3.6 * wind_ms * water_g_m3) / (np.pi * ICE_KG_M3 / 1000)


def makkonen_mm_h(water_kg_m3: np.ndarray, wind_ms: np.ndarray) -> np.ndarray:
    """Radial growth, mm/h, in cloud with so much liquid water, kg/m³, in a wind in m/s.

    It is dM/dt = α w v D with the efficiencies α at 1, from Makkonen (2000), "Models for the growth
    of rime, glaze, icicles and wet snow on structures", Phil. Trans. R. Soc. A 358.
    """
    return water_kg_m3 * wind_ms / (np.pi * ICE_KG_M3) * 3.6e6


def vapour_hpa(temp_c: np.ndarray | float) -> np.ndarray:
    """Saturation vapour pressure over water, hPa, at a temperature in °C: the Magnus formula."""
    return 6.112 * np.exp(17.62 * np.asarray(temp_c) / (243.12 + temp_c))


def _ramp(values: np.ndarray, zero: float, one: float) -> np.ndarray:
    return np.clip((values - zero) / (one - zero), 0.0, 1.0)


def _terms(weather: np.ndarray, typical: np.ndarray) -> np.ndarray:
    """Each term per hour, in PRIOR's order. An hour with no air temperature changes nothing."""
    filled = np.where(np.isnan(weather), typical, weather)
    temp, humidity, wind, rain = (filled[:, k] for k in (TEMP, HUMIDITY, WIND, RAIN))
    falling = jones_mm_h(rain, wind) * _ramp(temp, 2.0, 0.5)
    dry_snow = _ramp(temp, -4.0, -10.0)
    cloud = CLOUD_WATER_KG_M3 * _ramp(humidity, 85.0, 100.0) * _ramp(temp, 0.5, -0.5)
    airing = np.sqrt(wind + 0.5)
    drying = _ramp(humidity, 100.0, 0.0) * vapour_hpa(temp) * airing
    terms = [
        falling * (1 - dry_snow),
        falling * dry_snow,
        makkonen_mm_h(cloud, np.maximum(wind, 1.0)),
        drying,
        np.maximum(temp, 0.0) * airing,
        np.ones_like(temp),
        (wind / 3) ** 2,
        np.maximum(wind - 3, 0.0),
        np.maximum(temp + 8, 0.0) / 8,
        np.maximum(temp + 0.5, 0.0),
        drying,  # again, as a share of the ice: a larger deposit has more surface to dry
    ]
    return np.where(np.isnan(temp)[:, None], 0.0, np.column_stack(terms))


@dataclass(frozen=True)
class Course:
    """Thickness, and accretion summed since the time of issue, per hour ahead and case, in mm."""

    mm: np.ndarray
    accreted: np.ndarray

    def at(self, ahead: np.ndarray) -> "Course":
        """The course at these hours ahead, counted from 1."""
        return Course(self.mm[ahead - 1], self.accreted[ahead - 1])


@dataclass(frozen=True)
class Physics:
    coefficients: np.ndarray
    typical: np.ndarray  # stands in for each quantity where it is missing

    def rates(self, weather: np.ndarray) -> np.ndarray:
        """Accretion and ablation, mm/h, and the share of ice kept, for each hour of weather.

        weather: a row for each hour, and a column for each of `causal.QUANTITIES`.
        """
        return _rates(_terms(weather, self.typical), self.coefficients)

    def course(self, now: np.ndarray, rates: np.ndarray, hours: np.ndarray) -> Course:
        """Step the thicknesses `now`, mm, through the hours ahead.

        hours: for each hour ahead and case, its position in `rates`.
        """
        accretion, ablation, kept = (rate[hours] for rate in rates)
        mm = _advance(now, accretion, ablation, kept, self.coefficients[-1])
        return Course(mm, np.cumsum(accretion, axis=0))


UNFITTED = Physics(np.exp(_LOG_PRIOR), _ASSUMED)
INERT = Physics(np.zeros(len(PRIOR)), _ASSUMED)  # for an archive with no weather: nothing changes


def _rates(terms: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    accretion, ablation, shedding = (
        terms[:, part] @ coefficients[part] for part in (_ACCRETION, _ABLATION, _SHEDDING)
    )
    return np.stack([accretion, ablation, np.exp(-shedding)])


def _advance(
    now: np.ndarray,
    accretion: np.ndarray,
    ablation: np.ndarray,
    kept: np.ndarray,
    per_saturation: np.ndarray,
) -> np.ndarray:
    path = np.empty_like(accretion)
    mm = now
    for hour in range(len(path)):
        grown = accretion[hour] / (1 + mm * per_saturation)
        mm = path[hour] = np.maximum(mm * kept[hour] + grown - ablation[hour], 0.0)
    return path


def fit_physics(cases: Cases, measured: np.ndarray, weights: np.ndarray) -> Physics:
    """Fit the coefficients to the thickness, mm, measured at each of KNOTS hours ahead.

    Levenberg-Marquardt on their logarithms, which keeps them positive. The loss is a smoothed
    absolute error, and a weak pull holds a term at its prior where the archive says nothing of it.
    """
    used, hours = np.unique(cases.hours(with_weather=True), return_inverse=True)
    weather = cases.weather[used]
    typical = _ASSUMED.copy()
    for k in (HUMIDITY, WIND):
        known = weather[np.isfinite(weather[:, k]), k]
        typical[k] = np.median(known) if len(known) else typical[k]
    terms = _terms(weather, typical)
    scored = np.isfinite(measured)
    share = np.broadcast_to(weights, measured.shape)[scored]
    share = share / share[(np.maximum(measured, cases.now) > ICED_MM)[scored]].sum()
    unit = max(float(share @ np.abs(measured - cases.now)[scored]), 0.1)

    def errors(logs: np.ndarray) -> np.ndarray:
        """One column of errors for each column of `logs`."""
        coefficients = np.exp(logs)
        accretion, ablation, kept = _rates(terms, coefficients)[:, hours]
        path = _advance(cases.now[:, None], accretion, ablation, kept, coefficients[-1])
        return (path[KNOTS - 1][scored] - measured[scored][:, None]) / unit

    def loss(logs: np.ndarray) -> np.ndarray:
        pull = _PRIOR_WEIGHT / 2 * ((logs - _LOG_PRIOR[:, None]) ** 2).sum(axis=0)
        return share @ np.hypot(errors(logs), 0.1) + pull

    logs, identity, nudge = _LOG_PRIOR, np.eye(len(PRIOR)), 1e-4
    for _ in range(15):
        batch = errors(np.column_stack([logs, logs[:, None] + nudge * identity]))
        error, slope = batch[:, 0], (batch[:, 1:] - batch[:, :1]) / nudge
        weighted = slope.T * share / np.hypot(error, 0.1)
        gradient = weighted @ error + _PRIOR_WEIGHT * (logs - _LOG_PRIOR)
        curvature = weighted @ slope + _PRIOR_WEIGHT * identity
        moves = [
            stretch * np.linalg.solve(curvature + damping * identity, -gradient)
            for stretch, damping in ((0, 0), (2, 0), (1, 0), (1, 0.03), (1, 1))
        ]
        trials = logs[:, None] + np.clip(np.column_stack(moves), -1.5, 1.5)
        losses = loss(trials)
        logs = trials[:, losses.argmin()]
        if losses[0] - losses.min() < 1e-3:
            break
    return Physics(np.exp(logs), typical)
