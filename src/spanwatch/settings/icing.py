"""The `[icing]` and `[terminals.NAME]` sections."""

from typing import Literal

from pydantic import Field

from spanwatch.conductors import ConductorSetting
from spanwatch.settings.base import Section
from spanwatch.settings.columns import IcingColumns


class IcingSettings(Section):
    min_hours: float = Field(default=24, ge=0)
    min_peak_mm: float = Field(default=2, ge=0)
    max_thickness_mm: float = Field(default=300, gt=0)
    model: Literal["fit", "paper"] = "fit"
    columns: IcingColumns = IcingColumns()


class TerminalSettings(Section):
    conductor: ConductorSetting | None = None
    bundle: int = Field(default=1, ge=1, le=12)
    weight_span_m: float | None = Field(default=None, gt=0, le=5000)
    design_thickness_mm: float | None = Field(default=None, gt=0)
    max_temp_c: float | None = Field(default=None, ge=30, le=250)
    melt_current_a: float | None = Field(default=None, gt=0, le=20000)
