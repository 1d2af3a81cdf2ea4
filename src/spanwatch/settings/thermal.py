"""The `[thermal]` and `[stations.NAME]` sections."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from spanwatch.conductors import ConductorSetting
from spanwatch.settings.base import Section
from spanwatch.settings.columns import ThermalColumns
from spanwatch.tables.ratings import USUAL_MINUTES, rated_minutes

# Utilities assume 2 to 6 ft/s, so a higher figure is most likely in the wrong unit.
MOST_ASSUMED_WIND_MS = 1.9


class ThermalSettings(Section):
    protocol: Literal["blocked", "paper"] = "blocked"
    columns: ThermalColumns = ThermalColumns()
    emergency_minutes: tuple[Annotated[int, Field(ge=1, le=1440, strict=True)], ...] = Field(
        default=USUAL_MINUTES, min_length=1, max_length=10
    )
    season_air_c: dict[str, Annotated[float, Field(ge=-40, le=55, strict=True)]] = Field(
        default={"winter": 25.0, "spring": 35.0, "summer": 40.0, "autumn": 35.0}, max_length=24
    )
    forecast_margin_c: float | None = Field(default=None, ge=0)

    @field_validator("emergency_minutes")
    @classmethod
    def _each_once(cls, minutes: tuple[int, ...]) -> tuple[int, ...]:
        if len(set(minutes)) < len(minutes):
            raise ValueError("give each duration once")
        return minutes

    @property
    def rated_minutes(self) -> list[int]:
        return rated_minutes(self.emergency_minutes)


class StationSettings(Section):
    conductor: ConductorSetting | None = None
    bundle: int = Field(default=1, ge=1, le=12)
    azimuth_deg: float | None = Field(default=None, ge=0, le=360)
    latitude: float | None = Field(default=None, ge=-90, le=90)
    longitude: float | None = Field(default=None, ge=-180, le=180)
    altitude_m: float = Field(default=0, ge=-500, le=6000)
    slope_deg: float = Field(default=0, ge=0, le=80)
    standard: Literal["ieee738", "cigre601"] = "ieee738"
    max_temp_c: float | None = Field(default=None, ge=30, le=250)
    emergency_max_temp_c: float | None = Field(default=None, ge=30, le=250)
    # Unset, it is the core, but in ratings by `assumed_wind_ms`, which follow the standards.
    limit_applies_to: Literal["core", "surface"] | None = None
    assumed_wind_ms: float | None = Field(default=None, ge=0, le=MOST_ASSUMED_WIND_MS)
    valid_minutes: float = Field(default=15, ge=5, le=180)
    emissivity: float | None = Field(default=None, gt=0, le=1)
    absorptivity: float = Field(default=0.8, gt=0, le=1)
    anemometer: str | None = None
    anemometer_height_m: float | None = Field(default=None, gt=0, le=400)
    conductor_height_m: float | None = Field(default=None, gt=0, le=400)
    voltage_kv: float | None = Field(default=None, gt=0, le=1500)
    circuit: str | None = None
    equipment_limit_a: float | None = Field(default=None, gt=0)
    static_rating_a: float | None = Field(default=None, gt=0)
    radial_conductivity_w_mk: float | None = Field(default=None, ge=0.3, le=20)

    @model_validator(mode="after")
    def _one_meaning_of_the_limit(self) -> Self:
        if self.limit_applies_to == "surface" and self.radial_conductivity_w_mk:
            raise ValueError(
                'radial_conductivity_w_mk is for the core, but limit_applies_to is "surface"'
            )
        return self

    @model_validator(mode="after")
    def _emergency_limit_is_the_higher(self) -> Self:
        if self.emergency_max_temp_c and self.emergency_max_temp_c < (self.max_temp_c or 0):
            raise ValueError("emergency_max_temp_c must not be below max_temp_c")
        return self

    @property
    def can_be_rated(self) -> bool:
        return self.conductor is not None and self.max_temp_c is not None

    @property
    def is_equipment(self) -> bool:
        """Whether it stands for a piece of equipment, and not for a span."""
        return bool(self.equipment_limit_a) and not (self.conductor or self.max_temp_c)

    @property
    def assumed_limits_surface(self) -> bool:
        """The utility's own method limits the surface, unless the settings speak of the core."""
        return self.limit_applies_to != "core" and not self.radial_conductivity_w_mk

    def in_emergency(self) -> Self:
        """The station with its emergency limit as its limit; itself if that is no higher."""
        if self.emergency_max_temp_c in (None, self.max_temp_c):
            return self
        return self.model_copy(update={"max_temp_c": self.emergency_max_temp_c})

    @property
    def nominal_emissivity(self) -> float:
        """What the standards' figures and the twin's prior take: weathered, unless it is set."""
        return self.emissivity or 0.8


# Keys that change a rating but nothing that a model learns, so editing them retrains nothing.
RATING_ONLY_KEYS = frozenset(
    {
        "max_temp_c",
        "emergency_max_temp_c",
        "limit_applies_to",
        "assumed_wind_ms",
        "valid_minutes",
        "voltage_kv",
        "circuit",
        "equipment_limit_a",
        "static_rating_a",
        "radial_conductivity_w_mk",
    }
)
