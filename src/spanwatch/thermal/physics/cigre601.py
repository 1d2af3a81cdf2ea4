"""The heat terms of CIGRE TB 601 for one stranded subconductor, in SI units and °C.

Arguments are named as in `ieee738`, and convection is again a conductance in W/(m·K). The
brochure's tables of constants by range are power laws that meet at the ranges' ends, so the largest
law is the one that applies. Equations and tables are numbered as linerate 5.0 cites them.
"""

import math

from spanwatch.thermal.physics.ieee738 import air_density
from spanwatch.thermal.physics.simd import inlined, larger, power, sin

SMOOTH_ROUGHNESS = 0.05  # Table 4 has one fit for stranded conductors up to this, and one above.
MAX_REYNOLDS = 50_000.0  # Where table 4's fits end. A stronger wind gets no more credit.
GRAVITY_MS2 = 9.807
AIR_HEAT_CAPACITY_J_KGK = 1005
STEFAN_BOLTZMANN_W_M2K4 = 5.6704e-8


@inlined
def air_conductivity(film_c: float) -> float:
    """The thermal conductivity of air, W/(m·K) (equation 18)."""
    return 2.368e-2 + 7.23e-5 * film_c - 2.763e-8 * film_c * film_c


@inlined
def air_viscosity(film_c: float) -> float:
    """The dynamic viscosity of air, kg/(m·s) (equation 19)."""
    return 1.7239e-5 + 4.635e-8 * film_c - 2.03e-11 * film_c * film_c


@inlined
def direction_factor(attack_rad: float) -> float:
    """Forced convection as a share of that in a cross wind, for an angle from 0 to π/2."""
    sine = sin(attack_rad)
    if attack_rad <= 24 * math.pi / 180:
        return 0.42 + 0.68 * power(sine, 1.08)
    return 0.42 + 0.58 * power(sine, 0.9)


@inlined
def forced_convection(
    diameter_m: float, roughness: float, wind_ms: float, film_c: float, altitude_m: float
) -> float:
    """Convection in a cross wind, W/(m·K) (equation 21 and table 4).

    roughness: d / (2 (D − d)), for outer strands of diameter d on a conductor of diameter D.
    """
    reynolds = wind_ms * diameter_m * air_density(film_c, altitude_m) / air_viscosity(film_c)
    reynolds = reynolds if reynolds < MAX_REYNOLDS else MAX_REYNOLDS
    factor, exponent = (0.048, 0.8) if roughness > SMOOTH_ROUGHNESS else (0.178, 0.633)
    nusselt = larger(0.641 * power(reynolds, 0.471), factor * power(reynolds, exponent))
    return math.pi * air_conductivity(film_c) * nusselt


@inlined
def natural_convection(
    diameter_m: float, slope_deg: float, rise_c: float, film_c: float, altitude_m: float
) -> float:
    """Convection in still air, W/(m·K) (equation 23 and table 5).

    slope_deg: the span's angle to the horizontal, which lessens it (equation 24).
    """
    viscosity, conductivity = air_viscosity(film_c), air_conductivity(film_c)
    kinematic = viscosity / air_density(film_c, altitude_m)
    cube = diameter_m * diameter_m * diameter_m
    grashof = cube * abs(rise_c) * GRAVITY_MS2 / ((film_c + 273) * kinematic * kinematic)
    rayleigh = grashof * AIR_HEAT_CAPACITY_J_KGK * viscosity / conductivity
    nusselt = larger(
        larger(1.02 * power(rayleigh, 0.148), 0.85 * power(rayleigh, 0.188)),
        0.48 * power(rayleigh, 0.25),
    )
    inclined = 1 - 1.76e-6 * slope_deg * slope_deg * math.sqrt(slope_deg)
    return math.pi * conductivity * nusselt * inclined


@inlined
def radiation(diameter_m: float, emissivity: float, temp_c: float, air_c: float) -> float:
    """Radiated heat, W/m (equation 27)."""
    hot, cold = (temp_c + 273.15) * (temp_c + 273.15), (air_c + 273.15) * (air_c + 273.15)
    return math.pi * STEFAN_BOLTZMANN_W_M2K4 * diameter_m * emissivity * (hot * hot - cold * cold)
