"""How the simulated line really behaves. It shares no heat term with the models under test.

Convection follows the correlations of Churchill and Bernstein (forced) and Churchill and Chu
(natural) for a cylinder. Heat flows from a core to a surface, which sees a cold sky and gets wet.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numba import njit

from spanwatch.settings.thermal import StationSettings
from spanwatch.simulation.line_weather import wander

STEFAN_BOLTZMANN = 5.670374e-8
KELVIN = 273.15
PRANDTL = 0.71
STEPS_PER_MINUTE = 3


@dataclass(frozen=True)
class Hidden:
    """What no setting tells spanwatch about the line."""

    wind_factor: float = 1.0  # wind at the span over wind at the anemometer, in the open
    shelter: float = 0.45  # the share of the wind lost from the sheltered side
    shelter_from_deg: float = 200.0
    shelter_width_deg: float = 45.0
    veer_deg: float = 10.0
    wind_chance: float = 0.15  # standard deviation of the logarithm of the span's own wind
    wind_chance_minutes: float = 15.0
    axial_cooling: float = 0.25  # wind along the line cools like this share of a cross wind
    roughness: float = 1.1
    emissivity: float = 0.7
    absorptivity: float = 0.65
    resistance_factor: float = 1.03
    heat_capacity_factor: float = 1.1
    radial_w_mk: float = 1.5
    rain_cooling: float = 1.0
    sensor_lag_minutes: float = 3.0
    sensor_noise_c: float = 0.15
    sensor_offset_c: float = 0.2

    @classmethod
    def random(cls, seed: int) -> Self:
        """A line drawn from wide ranges, from an open ridge to a span among trees."""
        draw = np.random.default_rng([seed, 3]).uniform
        return cls(
            wind_factor=draw(0.55, 1.3),
            shelter=draw(0, 0.7),
            shelter_from_deg=draw(0, 360),
            shelter_width_deg=draw(25, 70),
            veer_deg=draw(-25, 25),
            wind_chance=draw(0.05, 0.3),
            wind_chance_minutes=draw(5, 60),
            axial_cooling=draw(0.15, 0.4),
            roughness=draw(0.95, 1.25),
            emissivity=draw(0.5, 0.95),
            absorptivity=draw(0.5, 0.95),
            resistance_factor=draw(0.97, 1.08),
            heat_capacity_factor=draw(0.9, 1.3),
            radial_w_mk=draw(0.7, 4),
            rain_cooling=draw(0.3, 2),
            sensor_lag_minutes=draw(0.5, 8),
            sensor_noise_c=draw(0.05, 0.4),
            sensor_offset_c=draw(-1, 1),
        )


def temperatures(
    weather: pd.DataFrame, current_a: np.ndarray, site: StationSettings, hidden: Hidden, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Core and surface temperature at each minute. A minute's inputs act until the next."""
    wire = site.conductor
    if wire is None:
        raise ValueError("a simulated line needs a conductor")
    bearing = site.azimuth_deg or 0.0
    diameter = wire.diameter_mm / 1000
    air = weather["air_temp_c"].to_numpy()

    along_rays = np.cos(np.radians(weather["sun_altitude_deg"])) * np.cos(
        np.radians(weather["sun_azimuth_deg"] - bearing)
    )
    height = np.maximum(np.sin(np.radians(weather["sun_altitude_deg"])), 0.25)
    direct = weather["direct_share"]
    exposure = 0.8 * direct * np.sqrt(1 - along_rays**2) / height + 1.2 * (1 - direct) + 0.15
    sunshine = hidden.absorptivity * diameter * weather["irradiance_wm2"] * exposure

    slope = (wire.resistance_75c_ohm_m - wire.resistance_25c_ohm_m) / 50
    squared = hidden.resistance_factor * (current_a / site.bundle) ** 2
    forcing = np.column_stack(
        [
            air,
            _cross_wind(weather, bearing, hidden, seed),
            sunshine,
            air - 9 * (1 - weather["cloud"]),  # half cold sky, half ground
            hidden.rain_cooling * _wetness(weather["precipitation_mmh"]),
            air - (100 - weather["humidity_pct"]) / 8,  # roughly the wet bulb
            squared * (wire.resistance_25c_ohm_m - 25 * slope),
            squared * slope,
        ]
    )
    nodes = np.empty((len(forcing), 2))
    _integrate(
        np.ascontiguousarray(forcing),
        diameter,
        wire.heat_capacity_j_mk * hidden.heat_capacity_factor / 2,
        2 * np.pi * hidden.radial_w_mk,
        float(hidden.emissivity),
        float(hidden.roughness),
        float(np.exp(-site.altitude_m / 8400)),
        nodes,
    )
    return nodes[:, 0], nodes[:, 1]


def _cross_wind(weather: pd.DataFrame, bearing: float, hidden: Hidden, seed: int) -> np.ndarray:
    """The cross wind that would cool the span as its own wind does."""
    for_speed, for_direction = np.random.default_rng([seed, 4]).spawn(2)
    count = len(weather)
    direction = weather["wind_dir_deg"].to_numpy()
    off_shelter = (direction - hidden.shelter_from_deg + 180) % 360 - 180
    exposed = 1 - hidden.shelter * np.exp(-0.5 * (off_shelter / hidden.shelter_width_deg) ** 2)
    chance = np.exp(hidden.wind_chance * wander(for_speed, count, hidden.wind_chance_minutes))
    speed = weather["wind_speed_ms"].to_numpy() * hidden.wind_factor * exposed * chance
    swing = 50 * hidden.wind_chance * wander(for_direction, count, 3)
    yaw = np.radians(direction + hidden.veer_deg + swing - bearing)
    return speed * np.hypot(np.sin(yaw), hidden.axial_cooling * np.cos(yaw))


def _wetness(rain_mmh: pd.Series) -> np.ndarray:
    """0 for a dry surface to 1 for a soaked one, which takes some minutes to dry."""
    soaking = np.tanh(rain_mmh / 1.5)
    return np.maximum(soaking, soaking.ewm(halflife=8, adjust=False).mean()).to_numpy()


@njit(cache=True, nogil=True)
def _integrate(
    forcing: np.ndarray,
    diameter: float,
    node_j_mk: float,
    radial_w_mk: float,
    emissivity: float,
    roughness: float,
    pressure_share: float,
    nodes: np.ndarray,
) -> None:
    """Backward Euler on the two nodes, after an hour of the first minute's weather."""
    inertia = node_j_mk * STEPS_PER_MINUTE / 60
    core = surface = forcing[0, 0]
    for minute in range(-60, len(forcing)):
        row = max(minute, 0)
        nodes[row, 0], nodes[row, 1] = core, surface
        air, wind, sunshine = forcing[row, 0], forcing[row, 1], forcing[row, 2]
        sky, wet, wet_bulb = forcing[row, 3], forcing[row, 4], forcing[row, 5]
        for _ in range(STEPS_PER_MINUTE):
            film = (surface + air) / 2 + KELVIN
            viscosity = 1.33e-5 * (film / KELVIN) ** 1.78 / pressure_share
            conductivity = 0.0241 * (film / KELVIN) ** 0.85
            reynolds = wind * diameter / viscosity
            rayleigh = 9.81 / film * abs(surface - air) * diameter**3 / viscosity**2 * PRANDTL
            forced = 0.3 + 0.487 * reynolds**0.5 * (1 + (reynolds / 282000) ** 0.625) ** 0.8
            natural = (0.6 + 0.3213 * rayleigh ** (1 / 6)) ** 2
            to_air = np.pi * conductivity * ((roughness * forced) ** 4 + natural**4) ** 0.25
            hot, cold = surface + KELVIN, sky + KELVIN
            to_sky = np.pi * diameter * emissivity * STEFAN_BOLTZMANN
            to_sky *= (hot + cold) * (hot**2 + cold**2)
            to_water = wet * to_air

            joule = forcing[row, 6] + forcing[row, 7] * (core + surface) / 2
            core_heat = inertia * core + joule / 2
            surface_heat = inertia * surface + joule / 2 + sunshine
            surface_heat += to_air * air + to_sky * sky + to_water * wet_bulb
            core_loss = inertia + radial_w_mk
            surface_loss = core_loss + to_air + to_sky + to_water
            determinant = core_loss * surface_loss - radial_w_mk**2
            core = (core_heat * surface_loss + radial_w_mk * surface_heat) / determinant
            surface = (surface_heat * core_loss + radial_w_mk * core_heat) / determinant
