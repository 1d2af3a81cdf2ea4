"""The figures that the manual reports, on the sample data."""

import runpy
from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def measures():
    return runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "icing_accuracy.py"))


def test_measured_snow_loads_give_the_events_that_their_authors_marked(measures, shared_data):
    figures = measures["snow_load"](shared_data)
    assert figures["marked"] == 16
    assert figures["found"] >= 12
    assert figures["accepted"] <= 26


def test_measured_snow_depths_give_their_winters(measures, shared_data):
    assert 170 <= measures["snow_depth"](shared_data)["accepted"] <= 195


def test_the_simulated_sample_fleet_gets_its_parameters_and_types(measures, shared_data):
    figures = measures["icing_fleet"](shared_data)
    assert figures["accepted"] == 97
    assert figures["right type"] >= 94
    assert figures["all 11 parameters close"] >= 0.9 * 97
    assert figures["of which get just their two types"] == figures["two-type fleets"]
