"""The physical model, against closed forms and tables."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import brentq

from forecast.winters import fleet
from spanwatch.forecast.archive import build
from spanwatch.forecast.cases import KNOTS
from spanwatch.forecast.models.accretion import (
    PRIOR,
    UNFITTED,
    fit_physics,
    jones_mm_h,
    makkonen_mm_h,
    vapour_hpa,
    wet_bulb_c,
)


def course(physics, cases):
    return physics.course(cases.now, physics.rates(cases.weather), cases.hours(True)).mm


def test_jones_in_still_air_spreads_the_rain_that_falls_on_the_wire_around_it():
    assert jones_mm_h(3.0, 0.0) == pytest.approx(3.0 / 0.9 / np.pi)


def test_jones_in_wind_adds_the_sideways_flux():
    sideways_mm_h = 0.067e-3 * 10 * 3600  # kg/m³ at 1 mm/h, times m/s, per hour
    assert jones_mm_h(1.0, 10.0) == pytest.approx(np.hypot(1, sideways_mm_h) / 0.9 / np.pi)


def test_makkonens_thickness_matches_his_mass_equation_integrated():
    water, wind, bare_m, mass = 0.4e-3, 6.0, 0.028, 0.0
    for _ in range(3600):
        mass += 10 * water * wind * np.sqrt(bare_m**2 + 4 * mass / (np.pi * 900))
    radial_mm = 500 * (np.sqrt(bare_m**2 + 4 * mass / (np.pi * 900)) - bare_m)
    assert 10 * makkonen_mm_h(water, wind) == pytest.approx(radial_mm, rel=1e-3)


def test_vapour_pressure_matches_steam_tables():
    assert vapour_hpa(np.array([0.01, 20.0])) == pytest.approx([6.117, 23.39], rel=0.005)


@pytest.mark.parametrize(
    ("air_c", "humidity"), [(1.0, 74.0), (0.0, 90.0), (-3.0, 70.0), (2.0, 100.0)]
)
def test_the_wet_bulb_solves_the_psychrometers_equation(air_c, humidity):
    vapour = vapour_hpa(air_c) * humidity / 100
    exact = brentq(lambda bulb: vapour_hpa(bulb) - 0.665 * (air_c - bulb) - vapour, -20, 20)
    assert wet_bulb_c(air_c, humidity) == pytest.approx(exact, abs=0.1)


def test_fitting_recovers_a_site_that_catches_and_sheds_more():
    archive = build(**fleet())
    cases = archive.cases.take(np.flatnonzero(archive.iced)[::10])
    factors = {"in_cloud": 2.5, "likely_snow": 0.5, "thaw_shedding": 4}
    site = np.array([value * factors.get(name, 1) for name, value in PRIOR.items()])
    truth = course(replace(UNFITTED, coefficients=site), cases)
    fitted = fit_physics(cases, truth[KNOTS - 1], np.ones((len(KNOTS), len(cases))))
    error, unfitted = (np.abs(course(each, cases) - truth).mean() for each in (fitted, UNFITTED))
    assert error < 0.03 * unfitted
