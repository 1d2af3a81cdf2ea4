"""A spanwatch line as linerate describes it."""

import linerate
import numpy as np

NOON = np.datetime64("2023-06-10T11:00")


def linerate_model(line, air_c, wind_ms, attack_deg):
    """A north-south span at 45° N under a clear sky."""
    sheet = line.conductor
    conductor = linerate.ConductorWithHeatCapacity(
        core_diameter=0.0,
        conductor_diameter=sheet.diameter_mm / 1000,
        outer_layer_strand_diameter=(sheet.outer_strand_mm or 4) / 1000,
        emissivity=line.emissivity,
        solar_absorptivity=line.absorptivity,
        temperature1=25,
        temperature2=75,
        resistance_at_temperature1=sheet.resistance_25c_ohm_m,
        resistance_at_temperature2=sheet.resistance_75c_ohm_m,
        aluminium_cross_section_area=float("nan"),
        constant_magnetic_effect=1,
        current_density_proportional_magnetic_effect=0,
        max_magnetic_core_relative_resistance_increase=1,
        steel_mass_per_unit_length=sheet.steel_kg_m,
        steel_specific_heat_capacity_at_20_celsius=476,
        steel_specific_heat_capacity_temperature_coefficient=0,
        aluminium_mass_per_unit_length=sheet.aluminium_kg_m,
        aluminium_specific_heat_capacity_at_20_celsius=955,
        aluminium_specific_heat_capacity_temperature_coefficient=0,
    )
    towers = [linerate.Tower(0, latitude, line.altitude_m) for latitude in (45, 45.003)]
    span = linerate.Span(conductor, *towers, line.bundle)
    weather = linerate.Weather(air_c, np.radians(attack_deg), wind_ms, ground_albedo=0.2)
    model = linerate.Cigre601 if line.standard == "cigre601" else linerate.IEEE738
    return model(span, weather, NOON, max_reynolds_number=50_000)
