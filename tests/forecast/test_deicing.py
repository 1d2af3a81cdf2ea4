"""Currents against ice, beside linerate's heat terms and closed forms."""

import numpy as np
import pytest
from linerate.equations.ieee738 import convective_cooling as peer

from spanwatch.conductors import CATALOGUE
from spanwatch.forecast.deicing import advise, anti_icing_current, melting_minutes
from spanwatch.settings.icing import TerminalSettings
from spanwatch.thermal.physics import Line, Weather, steady_temperature

DRAKE = Line(CATALOGUE["Drake"])
DIAMETER_M = 0.02814


def ohm_m(temp_c):
    return 7.283e-5 + (temp_c - 25) * (8.688e-5 - 7.283e-5) / 50


def peer_loss_w_m(diameter_m, emissivity, surface_c, air_c, wind_ms):
    viscosity = peer.compute_dynamic_viscosity_of_air((surface_c + air_c) / 2)
    density = peer.compute_air_density((surface_c + air_c) / 2, 0)
    conductivity = peer.compute_thermal_conductivity_of_air((surface_c + air_c) / 2)
    reynolds = wind_ms * diameter_m * density / viscosity
    convection = peer.compute_forced_convection(1, reynolds, conductivity, surface_c, air_c)
    fourth_powers = (surface_c + 273.15) ** 4 - (air_c + 273.15) ** 4
    return convection + np.pi * diameter_m * emissivity * 5.67e-8 * fourth_powers


def test_anti_icing_current_balances_convection_radiation_evaporation_and_rain():
    dry = peer_loss_w_m(DIAMETER_M, 0.8, 2, -5, 6)
    # Saturated air at 2 and -5 °C holds 7.06 and 4.22 hPa; the psychrometric constant is 0.655.
    evaporation = dry / 7 * (7.06 - 4.22) / 0.655
    rain = DIAMETER_M * np.hypot(1 / 3600, 0.067e-3 * 6) * 4200 * 7
    expected = np.sqrt((dry + evaporation + rain) / ohm_m(2))
    assert anti_icing_current(DRAKE, -5, 6, 100, 1) == pytest.approx(expected, rel=0.005)


def test_anti_icing_current_keeps_the_line_above_freezing_and_scales_with_the_bundle():
    air, wind = np.array([-15.0, -5, -1, 1]), np.array([0.0, 3, 15, 5])
    current = anti_icing_current(DRAKE, air, wind, 100, 0)
    assert (steady_temperature(DRAKE, Weather(air, wind), current) >= 2).all()
    twin = Line(DRAKE.conductor, bundle=2)
    assert anti_icing_current(twin, air, wind, 100, 0) == pytest.approx(2 * current)
    assert anti_icing_current(DRAKE, 8, 5, 40, 0) == 0


def test_at_freezing_point_melting_takes_latent_heat_over_joule_heat():
    inner, outer = DIAMETER_M / 2, DIAMETER_M / 2 + 0.015
    across = np.linspace(-inner, inner, 20001)
    slot = np.trapezoid(np.sqrt(outer**2 - across**2) - np.sqrt(inner**2 - across**2), across)
    areas = np.array([slot, np.pi * (outer**2 - inner**2)])
    expected = areas * 900 * 334e3 / (1000**2 * ohm_m(0)) / 60
    assert melting_minutes(DRAKE, 15, 1000, 0, 5) == pytest.approx(expected, rel=1e-3)


def test_nothing_melts_below_the_current_that_leaks_through_the_sleeve():
    from scipy.optimize import brentq

    outer_m = DIAMETER_M + 0.03
    conduction_w_m_k = 2 * np.pi * 2.2 / np.log(outer_m / DIAMETER_M)
    surface_c = brentq(
        lambda c: -c * conduction_w_m_k - peer_loss_w_m(outer_m, 0.97, c, -8, 6), -7.9, 0
    )
    critical = np.sqrt(-surface_c * conduction_w_m_k / ohm_m(0))
    assert np.isinf(melting_minutes(DRAKE, 15, 0.99 * critical, -8, 6)).all()
    assert np.isfinite(melting_minutes(DRAKE, 15, 1.01 * critical, -8, 6)).all()


def test_advice_stays_within_the_temperature_limit_and_says_what_it_assumed():
    hours = np.array([[-1, 95, 2, 0], [-4, 95, 4, 0.0]])
    site = TerminalSettings(conductor="Drake", max_temp_c=80, melt_current_a=3000)
    advice = advise(site, 10, hours)
    assert advice["air_temp_c"] == -4 and "highest safe current" in advice["note"]
    sheltered = Weather(-1, 0, irradiance_wm2=1000)
    assert steady_temperature(DRAKE, sheltered, advice["melt_current_a"]) == pytest.approx(80, 1e-3)
    assert 0 < advice["shed_minutes"] < advice["melt_minutes"]

    weak = advise(site.model_copy(update={"melt_current_a": 200}), 10, hours)
    assert np.isnan(weak["shed_minutes"]) and "cannot melt" in weak["note"]
    assert "wind of 10 m/s" in advise(site, 10, np.array([[-4, *[np.nan] * 3]]))["note"]
    assert "No air temperature" in advise(site, 10, np.full((2, 4), np.nan))["note"]
