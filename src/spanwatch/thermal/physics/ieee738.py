"""The heat terms of IEEE 738-2012, for one subconductor, in SI units and °C.

Convection is given as a conductance, W/(m·K): times the conductor's rise over the air, it is the
standard's heat loss. In that form it also holds for a conductor that is colder than the air.

`film_c` is the mean of the conductor's and the air's temperatures (equation 6), `rise_c` their
difference, and `altitude_m` the height above sea level. Equations are numbered as linerate 5.0
cites them.
"""

import math

from spanwatch.thermal.physics.simd import inlined, larger, power, sin


@inlined
def air_density(film_c: float, altitude_m: float) -> float:
    """The density of air, kg/m³ (equation 14a)."""
    return (1.293 - 1.525e-4 * altitude_m + 6.379e-9 * altitude_m * altitude_m) / (
        1 + 0.00367 * film_c
    )


@inlined
def air_viscosity(film_c: float) -> float:
    """The dynamic viscosity of air, kg/(m·s) (equation 13a)."""
    kelvin = film_c + 273
    return 1.458e-6 * kelvin * math.sqrt(kelvin) / (film_c + 383.4)


@inlined
def air_conductivity(film_c: float) -> float:
    """The thermal conductivity of air, W/(m·K) (equation 15a)."""
    return 2.424e-2 + 7.477e-5 * film_c - 4.407e-9 * film_c * film_c


@inlined
def reynolds(diameter_m: float, wind_ms: float, film_c: float, altitude_m: float) -> float:
    """The Reynolds number of a wind of `wind_ms`, m/s, around the conductor (equation 2c)."""
    return diameter_m * air_density(film_c, altitude_m) * wind_ms / air_viscosity(film_c)


@inlined
def direction_factor(attack_rad: float) -> float:
    """K_angle: 1 for a cross wind, 0.388 for wind along the line (equation 4a).

    attack_rad: the wind's angle to the line, from 0 to π/2.
    """
    sine, cosine = sin(attack_rad), sin(math.pi / 2 - attack_rad)
    return 1.194 - cosine + 0.194 * (1 - 2 * sine * sine) + 0.368 * 2 * sine * cosine


@inlined
def low_wind_convection(reynolds_number: float, film_c: float) -> float:
    """The fit for light winds, W/(m·K), in a cross wind (equation 3a)."""
    return (1.01 + 1.35 * power(reynolds_number, 0.52)) * air_conductivity(film_c)


@inlined
def high_wind_convection(reynolds_number: float, film_c: float) -> float:
    """The fit for strong winds, W/(m·K), in a cross wind (equation 3b)."""
    return 0.754 * power(reynolds_number, 0.6) * air_conductivity(film_c)


@inlined
def natural_convection(diameter_m: float, rise_c: float, film_c: float, altitude_m: float) -> float:
    """Convection in still air, W/(m·K): 3.645 ρ^0.5 D^0.75 ΔT^0.25 (equation 5a)."""
    density = air_density(film_c, altitude_m)
    cube = diameter_m * diameter_m * diameter_m
    return 3.645 * math.sqrt(math.sqrt(density * density * cube * abs(rise_c)))


@inlined
def forced_convection(diameter_m: float, wind_ms: float, film_c: float, altitude_m: float) -> float:
    """Convection in a cross wind, W/(m·K): the larger of equations 3a and 3b."""
    number = reynolds(diameter_m, wind_ms, film_c, altitude_m)
    return larger(low_wind_convection(number, film_c), high_wind_convection(number, film_c))


@inlined
def radiation(diameter_m: float, emissivity: float, temp_c: float, air_c: float) -> float:
    """Radiated heat, W/m: the Stefan-Boltzmann law, with πσ rounded as in the standard."""
    hot, cold = (temp_c + 273) * (temp_c + 273), (air_c + 273) * (air_c + 273)
    return 17.8e-8 * diameter_m * emissivity * (hot * hot - cold * cold)
