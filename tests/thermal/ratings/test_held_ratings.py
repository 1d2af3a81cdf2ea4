"""What a rating is held to: the core, its time, a live sensor, and the age of its twin."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from spanwatch.artifacts import Artifact
from spanwatch.simulation.line import simulate
from spanwatch.simulation.line_physics import Hidden
from spanwatch.thermal import ratings
from spanwatch.thermal.physics import Line, Weather, steady_temperature
from spanwatch.thermal.ratings.basis import Basis
from spanwatch.thermal.ratings.budget import core_lead
from spanwatch.thermal.ratings.live import CONTRADICTED, EXPIRED
from spanwatch.thermal.ratings.steady import fallback_rating
from spanwatch.thermal.twin import restringing
from thermal.rating_trials import DAY, STATION, as_applied, changed, frame_of, twin_of

NOON = 13 * DAY + 680


def test_the_core_is_the_limit_unless_the_surface_is_chosen(rated, clean):
    surface = rated(site=changed(limit_applies_to="surface"))
    assert 1.02 < (surface["rating_a"] / clean["rating_a"]).mean() < 1.15


@pytest.mark.parametrize(
    ("settings", "w_mk"),
    [
        ({"max_temp_c": 60}, 1.5),
        ({"max_temp_c": 150}, 0.7),
        ({"max_temp_c": 150, "conductor": STATION.conductor.model_dump() | {"steel_kg_m": 0}}, 1.5),
        ({"radial_conductivity_w_mk": 3}, 3),
    ],
)
def test_the_core_leads_as_a_solid_cylinder_of_taut_or_slack_strands(settings, w_mk):
    assert core_lead(changed(**settings)) == approx(1 / (4 * np.pi * w_mk))


def test_a_conductivity_beside_a_surface_limit_is_refused():
    with pytest.raises(ValueError, match="is for the core"):
        changed(limit_applies_to="surface", radial_conductivity_w_mk=1.5)


def test_a_longer_validity_costs_capacity_and_stays_safe(line, rated, clean):
    hourly = rated(site=changed(valid_minutes=60))
    assert (hourly["valid_until"] - hourly["time"] == pd.Timedelta("1h")).all()
    assert (hourly["rating_a"] <= 1.005 * clean["rating_a"]).all()
    assert hourly["rating_a"].mean() < 0.98 * clean["rating_a"].mean()
    assert np.mean(line.true_temperature(as_applied(line, hourly, renewal=60)) > 80) <= 0.003


@pytest.mark.parametrize("limit", [80, 200])
def test_with_no_emissivity_set_new_conductor_is_safe_in_a_calm(rated, limit):
    line = simulate(4, 5, hidden=Hidden(emissivity=0.23, wind_factor=0), sensor_days=0)
    unset, weathered = (
        rated(line.raw, changed(max_temp_c=limit, emissivity=e), {}) for e in (None, 0.8)
    )
    assert line.true_temperature(as_applied(line, unset)).max() <= limit
    assert line.true_temperature(as_applied(line, weathered)).max() > limit


@pytest.mark.parametrize(("emissivity", "absorptivity"), [(0.23, 0.43), (0.8, 0.9)])
def test_the_fallback_is_safe_by_ieee_738_on_a_hot_still_day(emissivity, absorptivity):
    amperes = fallback_rating(STATION, Basis(), np.array([20.0]))
    conductor = Line(STATION.conductor, 1, emissivity, absorptivity, STATION.altitude_m)
    assert amperes > 250
    assert steady_temperature(conductor, Weather(40, 0, 90, 1000), amperes) < 80


@pytest.mark.parametrize("twin", [True, False])
def test_a_sensor_that_reads_hot_lowers_the_rating_at_once(line, rated, models, twin):
    raw, models = line.raw.copy(), models if twin else {}
    raw.loc[NOON - 60 :, "current_a"] = 600.0 + raw.index[NOON - 60 :] % 7
    before = rated(raw, models=models)
    raw.loc[NOON : NOON + 9, "conductor_temp_c"] = 103.0 + np.arange(10) / 10
    after = rated(raw, models=models)
    assert after["rating_a"][:NOON].equals(before["rating_a"][:NOON])
    # It goes on after the sensor has stopped: a failure must not take the evidence back.
    hour = after.loc[NOON : NOON + 60]
    assert (hour["rating_a"] < 600).all()
    assert hour["flag"].str.contains(CONTRADICTED).all()


def test_a_sensor_that_reads_cold_raises_nothing(line, rated, clean):
    raw = line.raw.copy()
    raw.loc[NOON:, "conductor_temp_c"] = raw["air_temp_c"] - 5
    assert (rated(raw)["rating_a"] <= clean["rating_a"] + 1e-6).all()


def test_a_twin_ages_and_expires(line, rated):
    def after(years):
        later = line.raw["time"] + pd.Timedelta(days=round(365.25 * years))
        return rated(line.raw.assign(time=later, conductor_temp_c=np.nan))

    new, older, old = after(0), after(1), after(10)
    assert 0.9 < older["rating_a"].mean() / new["rating_a"].mean() < 0.97
    assert "twin" not in set(old["basis"])
    assert old["flag"].str.contains(EXPIRED).all()


def test_a_twin_saved_by_the_first_release_earns_no_wind(rated, models):
    twin = models["twin"]
    kept = ("days", "heated_hours", "centre", "speed_scatter", "sector_scatter", "sector_hours")
    margins = {key: twin.meta["margins"][key] for key in kept} | {"lulls": [0.1, 0.2, 0.3]}
    table = rated(models={"twin": Artifact(twin.meta | {"margins": margins}, twin.arrays)})
    assert "twin" not in set(table["basis"])


def test_a_record_must_fit_a_conductor_that_replaces_the_one_it_was_rated_as(models):
    cardinal, ended = changed(conductor="Cardinal"), datetime(2024, 6, 12, tzinfo=UTC)
    restrung = twin_of(frame_of(simulate(12, 2, site=cardinal).raw, STATION), STATION)["twin"]
    assert "another conductor" in restringing.mismatch(restrung, [(cardinal, ended)])
    assert restringing.mismatch(restrung, [(cardinal, ended.replace(month=1))]) is None
    # This line was Drake all along, and only its setting was wrong.
    assert restringing.mismatch(models["twin"], [(cardinal, ended)]) is None


def test_a_limit_that_would_anneal_acsr_is_questioned_by_name(line):
    site = changed(max_temp_c=250)
    notes = ratings.rate("east", frame_of(line.raw[:50], site), pd.DataFrame(), site).notes
    assert "max_temp_c = 250 under [stations.east]" in notes[0]


def test_without_a_twin_the_static_ratings_unsafe_hours_are_unknown(line):
    outcome = ratings.rate("east", frame_of(line.raw[:DAY], STATION), pd.DataFrame(), STATION)
    assert outcome.tables["thermal_capacity"]["static_unsafe_hours"].isna().all()
