"""Conductors: a small ACSR catalogue, and the properties that describe any other."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from spanwatch.settings.base import Section

ALUMINIUM_J_PER_KG_K = 955.0
STEEL_J_PER_KG_K = 476.0


class Conductor(Section):
    """One subconductor. Resistances are AC values."""

    diameter_mm: float = Field(ge=3, le=100)
    resistance_25c_ohm_m: float = Field(gt=1e-6)
    resistance_75c_ohm_m: float = Field(gt=1e-6)
    aluminium_kg_m: float = Field(gt=0, le=15)
    steel_kg_m: float = Field(default=0.0, ge=0, le=15)
    outer_strand_mm: float | None = Field(default=None, gt=0, le=10)

    @field_validator("resistance_25c_ohm_m", "resistance_75c_ohm_m")
    @classmethod
    def _per_metre(cls, value: float) -> float:
        if value > 0.01:
            raise ValueError(f"{value} Ω/m is too high: it is probably in Ω/km, so divide by 1000")
        return value

    @model_validator(mode="after")
    def _rises_with_temperature(self) -> Self:
        if self.resistance_75c_ohm_m <= self.resistance_25c_ohm_m:
            raise ValueError("resistance_75c_ohm_m must be above resistance_25c_ohm_m")
        return self

    @property
    def heat_capacity_j_mk(self) -> float:
        return self.aluminium_kg_m * ALUMINIUM_J_PER_KG_K + self.steel_kg_m * STEEL_J_PER_KG_K


# From second-hand tables that differ by up to 3 %. Drake is as IEEE 738's worked example has it.
CATALOGUE = {
    name: Conductor(
        diameter_mm=diameter,
        resistance_25c_ohm_m=cold,
        resistance_75c_ohm_m=hot,
        aluminium_kg_m=aluminium,
        steel_kg_m=steel,
    )
    for name, diameter, cold, hot, aluminium, steel in [
        ("Linnet", 18.29, 1.696e-4, 2.031e-4, 0.472, 0.217),
        ("Ibis", 19.89, 1.437e-4, 1.722e-4, 0.557, 0.256),
        ("Drake", 28.14, 7.283e-5, 8.688e-5, 1.116, 0.512),
        ("Cardinal", 30.38, 6.102e-5, 7.283e-5, 1.338, 0.490),
        ("Bittern", 34.16, 4.724e-5, 5.577e-5, 1.783, 0.348),
        ("Bluebird", 44.75, 2.963e-5, 3.445e-5, 3.036, 0.696),
    ]
}


def _look_up(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    name = value.strip().capitalize()
    if name not in CATALOGUE:
        raise ValueError(
            f"{value!r} is not in the catalogue ({', '.join(CATALOGUE)}); "
            "give a table of its properties instead"
        )
    return CATALOGUE[name]


ConductorSetting = Annotated[Conductor, BeforeValidator(_look_up)]
