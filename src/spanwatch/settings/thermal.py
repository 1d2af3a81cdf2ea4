"""The `[thermal]` and `[stations.NAME]` sections."""

from typing import Literal

from pydantic import Field

from spanwatch.conductors import ConductorSetting
from spanwatch.settings.base import Section
from spanwatch.settings.columns import ThermalColumns


class ThermalSettings(Section):
    protocol: Literal["blocked", "paper"] = "blocked"
    columns: ThermalColumns = ThermalColumns()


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
    emissivity: float = Field(default=0.8, gt=0, le=1)
    absorptivity: float = Field(default=0.8, gt=0, le=1)
    anemometer_height_m: float | None = Field(default=None, gt=0, le=400)
    conductor_height_m: float | None = Field(default=None, gt=0, le=400)
    voltage_kv: float | None = Field(default=None, gt=0, le=1500)
    circuit: str | None = None
    equipment_limit_a: float | None = Field(default=None, gt=0)
    static_rating_a: float | None = Field(default=None, gt=0)
    radial_conductivity_w_mk: float | None = Field(default=None, ge=0.3, le=20)


# Keys that change a rating but nothing that a model learns, so editing them retrains nothing.
RATING_ONLY_KEYS = frozenset(
    {
        "max_temp_c",
        "voltage_kv",
        "circuit",
        "equipment_limit_a",
        "static_rating_a",
        "radial_conductivity_w_mk",
    }
)
