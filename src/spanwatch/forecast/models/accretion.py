"""Accretion and shedding, hour by hour, with a few coefficients that an archive can fit.

In each hour the radial thickness b becomes

    b · exp(−shedding) + accretion / (1 + b / saturation) − ablation

where each of the three is a sum of weather-driven terms, each term times its coefficient.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit

from spanwatch.exports.grids.parts import vapour_hpa
from spanwatch.forecast.cases import KNOTS, Cases
from spanwatch.forecast.causal import ICED_MM
from spanwatch.forecast.weather import FREEZING, HUMIDITY, LIQUID, RAIN, SOLID, TEMP, WIND
from spanwatch.icing.cleaning.loads import ICE_KG_M3

CLOUD_WATER_KG_M3 = 0.3e-3  # in saturated air. No terminal measures it, so `in_cloud` scales it
# A gauge catches little of light freezing rain. Up to this rate, `drizzle` makes up what it missed.
DRIZZLE_MMH = 1.0

# Coefficients before any fitting: Jones's rate in full for rain, and for whatever may be rain.
# `drizzle` is the mean rate measured at two airports. The rest are orders of magnitude.
PRIOR = {
    "freezing_rain": 1.0,
    "drizzle": 0.5,
    "wet_snow": 0.3,
    "dry_snow": 0.1,
    "likely_rain": 1.0,
    "likely_snow": 1.0,
    "likely_dry_snow": 0.3,
    "in_cloud": 0.1,
    "in_fog": 0.03,
    "sublimation": 0.01,
    "melting": 0.03,
    "fast_melting": 0.03,
    "steady_shedding": 0.001,
    "gust_shedding": 0.001,
    "mild_shedding": 0.0005,
    "thaw_shedding": 0.01,
    "dry_shedding": 0.002,
    "per_saturation_mm": 0.01,
}
_ACCRETION, _ABLATION, _SHEDDING = slice(0, 9), slice(9, 12), slice(12, 17)
_LOG_PRIOR = np.log(list(PRIOR.values()))
# For what is not logged: damp, a breeze, and no precipitation of any kind.
_ASSUMED = np.array([np.nan, 92.0, 3.0, 0.0, 0.0, 0.0, 0.0])
_PRIOR_WEIGHT = 0.001  # so weak that it holds only a term of which the archive says nothing
_PSYCHROMETER_HPA_K = 0.665  # at sea level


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


def wet_bulb_c(temp_c: np.ndarray, humidity_pct: np.ndarray) -> np.ndarray:
    """The temperature, °C, to which evaporation cools a wet surface or a falling drop.

    It is the psychrometer's equation, with the Magnus formula taken as straight at the air's
    temperature. Near freezing that errs by under 0.1 °C for a humidity of 70 % or more.
    """
    saturated = vapour_hpa(temp_c)
    slope = saturated * 17.62 * 243.12 / (243.12 + temp_c) ** 2
    return temp_c - saturated * _ramp(humidity_pct, 100.0, 0.0) / (_PSYCHROMETER_HPA_K + slope)


def _ramp(values: np.ndarray, zero: float, one: float) -> np.ndarray:
    return np.clip((values - zero) / (one - zero), 0.0, 1.0)


def _precipitation_terms(weather: np.ndarray) -> list[np.ndarray]:
    """PRIOR's first seven terms. Where no kind is stated, the wet bulb says which is likely."""
    temp, wind = weather[:, TEMP], weather[:, WIND]
    liquid, solid = weather[:, LIQUID], weather[:, SOLID]
    wet_bulb = wet_bulb_c(temp, weather[:, HUMIDITY])
    falling = jones_mm_h(weather[:, RAIN], wind)
    unknown = falling * (liquid + solid == 0)
    rain, snow = (falling * share / np.maximum(liquid + solid, 1e-9) for share in (liquid, solid))
    uncaught = np.maximum(jones_mm_h(np.array(DRIZZLE_MMH), wind) - falling, 0.0)

    freezes = np.maximum(_ramp(wet_bulb, 1.0, -1.0), weather[:, FREEZING])
    wet = _ramp(wet_bulb, -2.0, 0.0)
    mild, cold = _ramp(wet_bulb, -3.0, 0.0), _ramp(temp, -4.0, -10.0)
    return [
        rain * freezes,
        uncaught * liquid * freezes,
        snow * wet * _ramp(temp, 2.0, 0.5),
        snow * (1 - wet),
        unknown * mild * freezes,
        unknown * (1 - mild) * (1 - cold),
        unknown * cold,
    ]


def _terms(weather: np.ndarray, typical: np.ndarray) -> np.ndarray:
    """Each term per hour, in PRIOR's order. An hour with no air temperature changes nothing."""
    filled = np.where(np.isnan(weather), typical, weather)
    temp, humidity, wind = (filled[:, k] for k in (TEMP, HUMIDITY, WIND))
    # Colder air holds less water, and so do its clouds.
    cloud = CLOUD_WATER_KG_M3 * vapour_hpa(temp) / vapour_hpa(0.0) * _ramp(temp, 0.5, -0.5)
    rime = makkonen_mm_h(cloud, np.maximum(wind, 1.0))
    airing = np.sqrt(wind + 0.5)
    drying = _ramp(humidity, 100.0, 0.0) * vapour_hpa(temp) * airing
    terms = [
        *_precipitation_terms(filled),
        rime * _ramp(humidity, 85.0, 100.0) * (1 - filled[:, SOLID]),  # snow makes air damp too
        rime * _ramp(humidity, 95.0, 100.0),
        drying,
        np.maximum(temp, 0.0) * airing,
        np.maximum(temp - 1, 0.0) ** 2,
        np.ones_like(temp),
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
    threat: np.ndarray  # the accretion by PRIOR, which takes what may be freezing rain to be so

    def at(self, ahead: np.ndarray) -> "Course":
        """The course at these hours ahead, counted from 1."""
        return Course(self.mm[ahead - 1], self.accreted[ahead - 1], self.threat[ahead - 1])


@dataclass(frozen=True)
class Physics:
    coefficients: np.ndarray
    typical: np.ndarray  # stands in for each quantity where it is missing

    def rates(self, weather: np.ndarray) -> np.ndarray:
        """For each hour of weather: accretion and ablation, mm/h, the share kept, and the threat.

        weather: a row for each hour, and the columns of `weather_of`.
        """
        terms = _terms(weather, self.typical)
        threat = terms[:, _ACCRETION] @ UNFITTED.coefficients[_ACCRETION]
        return np.vstack([_rates(terms, self.coefficients), threat])

    def course(self, now: np.ndarray, rates: np.ndarray, hours: np.ndarray) -> Course:
        """Step the thicknesses `now`, mm, through the hours ahead.

        hours: for each hour ahead and case, its position in `rates`.
        """
        ahead = np.arange(1, len(hours) + 1)
        mm = _advance(now, rates[:3, :, None], self.coefficients[-1:], hours, ahead)[..., 0]
        return Course(mm, np.cumsum(rates[0][hours], axis=0), np.cumsum(rates[3][hours], axis=0))


UNFITTED = Physics(np.exp(_LOG_PRIOR), _ASSUMED)
INERT = Physics(np.zeros(len(PRIOR)), _ASSUMED)  # for an archive with no weather: nothing changes


def _rates(terms: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    accretion, ablation, shedding = (
        terms[:, part] @ coefficients[part] for part in (_ACCRETION, _ABLATION, _SHEDDING)
    )
    return np.stack([accretion, ablation, np.exp(-shedding)])


@njit(cache=True, nogil=True, error_model="numpy")
def _advance(
    now: np.ndarray,
    rates: np.ndarray,
    per_saturation: np.ndarray,
    hours: np.ndarray,
    ahead: np.ndarray,
) -> np.ndarray:
    """The thickness at each of the hours `ahead`, for each case and each set of coefficients."""
    path = np.empty((len(ahead), len(now), len(per_saturation)))
    for case in range(len(now)):
        mm, done = np.full(len(per_saturation), now[case]), 0
        for knot, until in enumerate(ahead):
            for hour in hours[done:until, case]:
                for k in range(len(mm)):
                    grown = rates[0, hour, k] / (1 + mm[k] * per_saturation[k])
                    mm[k] = max(mm[k] * rates[2, hour, k] + grown - rates[1, hour, k], 0.0)
            path[knot, case], done = mm, until
    return path


def fit_physics(cases: Cases, measured: np.ndarray, weights: np.ndarray) -> Physics:
    """Fit the coefficients to the thickness, mm, measured at each of KNOTS hours ahead.

    Levenberg-Marquardt on their logarithms, which keeps them positive. The loss is a smoothed
    absolute error, and a weak pull holds a term at its prior where the archive says nothing of it.
    `weights` has the same shape as `measured`.
    """
    used, hours = np.unique(cases.hours(with_weather=True), return_inverse=True)
    weather = cases.weather[used]
    typical = _ASSUMED.copy()
    for k in (HUMIDITY, WIND):
        known = weather[np.isfinite(weather[:, k]), k]
        typical[k] = np.median(known) if len(known) else typical[k]
    terms = _terms(weather, typical)
    scored = np.isfinite(measured)
    share = weights[scored]
    share = share / share[(np.maximum(measured, cases.now) > ICED_MM)[scored]].sum()
    unit = max(float(share @ np.abs(measured - cases.now)[scored]), 0.1)

    def errors(logs: np.ndarray) -> np.ndarray:
        """One column of errors for each column of `logs`."""
        coefficients = np.exp(logs)
        at_knots = _advance(cases.now, _rates(terms, coefficients), coefficients[-1], hours, KNOTS)
        return (at_knots[scored] - measured[scored][:, None]) / unit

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
        if losses[0] - losses.min() < 5e-4:
            break
    fitted = dict(zip(PRIOR, np.exp(logs), strict=True))
    # Rain that is certain makes no less ice than rain that is only likely.
    fitted["freezing_rain"] = max(fitted["freezing_rain"], fitted["likely_rain"])
    return Physics(np.array(list(fitted.values())), typical)
