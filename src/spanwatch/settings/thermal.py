"""The `[thermal]` and `[stations.NAME]` sections."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple, Self

from pydantic import Field, field_validator, model_validator

from spanwatch.conductors import ConductorSetting
from spanwatch.language import tr
from spanwatch.settings.base import Section
from spanwatch.settings.columns import ThermalColumns
from spanwatch.settings.equipment import Equipment
from spanwatch.tables.ratings import USUAL_MINUTES, rated_minutes

if TYPE_CHECKING:
    import numpy as np

# Utilities assume 2 to 6 ft/s, so a higher figure is most likely in the wrong unit.
MOST_ASSUMED_WIND_MS = 1.9
# For a season whose air is not set: about the hottest that has been measured anywhere.
HOTTEST_AIR_C = 55.0
_NORTHERN_STARTS = {"winter": "12-01", "spring": "03-01", "summer": "06-01", "autumn": "09-01"}
_SOUTHERN_STARTS = {"winter": "06-01", "spring": "09-01", "summer": "12-01", "autumn": "03-01"}


class Season(NamedTuple):
    """From the day `starts` until before `ends`, each like 12-01, or None if they are not set."""

    name: str
    air_c: float
    starts: str | None
    ends: str | None


class ThermalSettings(Section):
    protocol: Literal["blocked", "paper"] = "blocked"
    columns: ThermalColumns = ThermalColumns()
    emergency_minutes: tuple[Annotated[int, Field(ge=1, le=1440, strict=True)], ...] = Field(
        default=USUAL_MINUTES, min_length=1, max_length=10
    )
    season_air_c: dict[str, Annotated[float, Field(ge=-40, le=55, strict=True)]] = Field(
        default={}, max_length=24
    )
    season_starts: dict[str, str] = Field(default={}, max_length=24)
    forecast_margin_c: float | None = Field(default=None, ge=0)

    @field_validator("emergency_minutes")
    @classmethod
    def _each_once(cls, minutes: tuple[int, ...]) -> tuple[int, ...]:
        if len(set(minutes)) < len(minutes):
            raise ValueError(tr("give each duration once"))
        return minutes

    @field_validator("season_starts")
    @classmethod
    def _days_of_the_year(cls, starts: dict[str, str]) -> dict[str, str]:
        for name, day in starts.items():
            try:
                starts[name] = datetime.strptime(f"2001-{day}", "%Y-%m-%d").strftime("%m-%d")
            except ValueError:
                raise ValueError(
                    tr('give {name} as month and day, like "12-01"', name=name)
                ) from None
        if len(set(starts.values())) < len(starts):
            raise ValueError(tr("two seasons start on the same day"))
        return starts

    @model_validator(mode="after")
    def _seasons_agree(self) -> Self:
        undated = self.season_air_c.keys() - self.season_starts.keys()
        if self.season_starts and undated:
            raise ValueError(
                tr(
                    "season_starts lacks {undated} of season_air_c",
                    undated=", ".join(sorted(undated)),
                )
            )
        return self

    def seasons(self, latitude: float | None = None) -> list[Season]:
        """The seasons at a latitude. Only the usual four have dates without `season_starts`."""
        starts = self.season_starts
        if not starts:
            starts = _SOUTHERN_STARTS if (latitude or 0) < 0 else _NORTHERN_STARTS
            if self.season_air_c and self.season_air_c.keys() != starts.keys():
                return [Season(name, air, None, None) for name, air in self.season_air_c.items()]
        days = sorted(starts.values())
        ends = dict(zip(days, [*days[1:], days[0]], strict=True))
        return [
            Season(name, self.season_air_c.get(name, HOTTEST_AIR_C), day, ends[day])
            for name, day in starts.items()
        ]

    def season_air_at(self, time_s: "np.ndarray", latitude: float | None = None) -> "np.ndarray":
        """The season's air, °C, at seconds since 1970; the hottest season's if dates are unknown.

        Within a day of a season's edge it is the warmer of the two, so it holds in any zone.
        """
        import numpy as np  # slow to import

        seasons = sorted(self.seasons(latitude), key=lambda season: season.starts or "")
        air_c = np.array([season.air_c for season in seasons])
        if not seasons[0].starts or (latitude is None and not self.season_starts):
            return np.full(len(time_s), air_c.max())
        each_day, which = np.unique(time_s // 86400, return_inverse=True)
        days = np.add.outer([-1, 0, 1], each_day).astype(np.int64).astype("M8[D]")
        months = days.astype("M8[M]")
        month_day = 100 * (months.astype(int) % 12 + 1) + (days - months).astype(int) + 1
        starts = [int(str(season.starts).replace("-", "")) for season in seasons]
        warmest: np.ndarray = air_c[np.searchsorted(starts, month_day, "right") - 1].max(axis=0)
        return warmest[which]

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
    equipment: tuple[Equipment, ...] = ()  # its circuit's, from the register
    static_rating_a: float | None = Field(default=None, gt=0)
    radial_conductivity_w_mk: float | None = Field(default=None, ge=0.3, le=20)
    design_thickness_mm: float | None = Field(default=None, gt=0)  # for ice along a route

    @model_validator(mode="after")
    def _one_meaning_of_the_limit(self) -> Self:
        if self.limit_applies_to == "surface" and self.radial_conductivity_w_mk:
            raise ValueError(
                tr('radial_conductivity_w_mk is for the core, but limit_applies_to is "surface"')
            )
        return self

    @model_validator(mode="after")
    def _emergency_limit_is_the_higher(self) -> Self:
        if self.emergency_max_temp_c and self.emergency_max_temp_c < (self.max_temp_c or 0):
            raise ValueError(tr("emergency_max_temp_c must not be below max_temp_c"))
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
        "equipment",
        "static_rating_a",
        "radial_conductivity_w_mk",
        "design_thickness_mm",
    }
)
