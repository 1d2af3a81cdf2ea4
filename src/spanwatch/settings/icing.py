"""The `[icing]` and `[terminals.NAME]` sections."""

import re
from collections.abc import Sequence
from datetime import date
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, PlainSerializer, field_validator, model_validator

from spanwatch.conductors import WireSetting
from spanwatch.language import tr
from spanwatch.settings.base import Section
from spanwatch.settings.columns import IcingColumns
from spanwatch.settings.periods import Logged, Period

# Judged against where no design thickness is set. It is at the light end of what lines in icing
# regions are built for, so a stronger line is warned of early rather than late.
ASSUMED_DESIGN_MM = 10.0
SHORT_GAP_HOURS = 8.0  # no storm fits into a gap this short, such as a flat battery's night
OFF_SEASON_HOURS = 60 * 24.0  # a terminal that is silent for longer was switched off

_EARTH_WIRE = re.compile(
    r"地线|地線|光缆|光纜|避雷[线線]|earth|ground|shield|static|sky|guard|garde|erdseil|трос|opgw|adss"
    r"|(?<![a-z])(?:o?h?[ge]w|gnd|sw|[ge])(?![a-z])",
    re.IGNORECASE,
)

_PLACE = ("line", "latitude", "longitude", "altitude_m")
_LAYOUT = ("string", "weight_span_m", "span_m", "ruling_span_m", "height_difference_m")
_OF_THE_SPAN = (*_LAYOUT, "design_thickness_mm", *_PLACE)
# Keys that play no part in turning a load into a thickness.
NOT_MECHANICAL = frozenset({"design_thickness_mm", "max_temp_c", "melt_current_a", *_PLACE})
_STRINGS = {
    **dict.fromkeys(("suspension", "tangent", "悬垂", "直线"), "suspension"),
    **dict.fromkeys(("deadend", "tension", "strain", "anchor", "耐张"), "dead-end"),
}


def is_earth_wire(terminal: str) -> bool:
    """Whether a name of the form TERMINAL/PHASE is that of an earth wire."""
    parent, _, part = terminal.rpartition("/")
    return bool(parent and _EARTH_WIRE.search(part))


EVENT_KEYS = {"min_hours", "min_peak_mm", "bridge_hours", "max_thickness_mm"}
TYPE_KEYS = {"model", "layers", "clusters", "fit_until"}  # the arguments of `IcingTypes`
Parameter = Literal["t_max", "a", "p_t", "p_d", "q_t", "q_d", "u_t", "u_d", "v_t", "v_d", "s"]


class LayerSettings(Section):
    """Changes to one of the paper's steps of clustering."""

    weights: dict[Parameter, Annotated[float, Field(ge=-1e6, le=1e6)]] | None = None
    clusters: int | None = Field(default=None, ge=1, le=20)


class IcingSettings(Section):
    min_hours: float = Field(default=24, ge=0)
    min_peak_mm: float = Field(default=2, ge=0)
    # Ice that is back within this time continues its event, as in type V, which melts and regrows.
    bridge_hours: float = Field(default=6, ge=0, le=48)
    max_thickness_mm: float = Field(default=300, gt=0)
    model: Literal["fit", "paper", "agglomerative"] = "fit"
    layers: dict[Literal["1", "2-A", "2-B", "3"], LayerSettings] = {}
    clusters: int | None = Field(default=None, ge=1, le=50)
    fit_until: Annotated[date, PlainSerializer(str)] | None = None
    columns: IcingColumns = IcingColumns()

    @model_validator(mode="after")
    def _each_key_has_an_effect(self) -> Self:
        if self.clusters and self.model != "agglomerative":
            raise ValueError(
                tr('clusters is for model = "agglomerative"; k-means has it in each layer')
            )
        for name, layer in self.layers.items():
            if layer.clusters and self.model != "fit":
                raise ValueError(tr('layers.{name}.clusters is for model = "fit"', name=name))
            # Only events with one peak reach these two steps, and their P and Q are all 0.
            blank = ("p_", "q_") if name in ("2-A", "3") else ()
            useful = [w for key, w in (layer.weights or {}).items() if not key.startswith(blank)]
            if layer.weights is not None and not any(useful):
                raise ValueError(
                    tr(
                        "layers.{name}.weights needs a parameter in which its events differ",
                        name=name,
                    )
                )
        return self


class TerminalSettings(Section):
    conductor: WireSetting | None = None
    bundle: int = Field(default=1, ge=1, le=12)
    weight_span_m: float | None = Field(default=None, gt=0, le=5000)
    string: Literal["suspension", "dead-end"] = "suspension"
    strings: int = Field(default=1, ge=1, le=6)
    span_m: float | None = Field(default=None, ge=20, le=3000)
    ruling_span_m: float | None = Field(default=None, ge=20, le=3000)
    height_difference_m: float = Field(default=0, ge=-1000, le=1000)
    design_thickness_mm: float | None = Field(default=None, gt=0)
    max_temp_c: float | None = Field(default=None, ge=30, le=250)
    melt_current_a: float | None = Field(default=None, gt=0, le=20000)
    line: str | None = None
    latitude: float | None = Field(default=None, ge=-90, le=90)
    longitude: float | None = Field(default=None, ge=-180, le=180)
    altitude_m: float | None = Field(default=None, ge=-500, le=6000)

    @field_validator("string", mode="before")
    @classmethod
    def _as_it_is_called(cls, value: Any) -> Any:
        word = re.sub(r"[\W_]|string|tower|串|塔", "", str(value).lower())
        return _STRINGS.get(word, value)

    @model_validator(mode="after")
    def _fits_its_string(self) -> Self:
        if self.string != "dead-end" and self.span_m and not self.weight_span_m:
            raise ValueError(
                tr('span_m is for string = "dead-end"; a suspension string needs weight_span_m')
            )
        return self

    @property
    def design_mm(self) -> float:
        """The thickness that ice is judged against."""
        return self.design_thickness_mm or ASSUMED_DESIGN_MM

    def inherited_by(self, terminal: str) -> Self:
        """What a phase takes over from its terminal. An earth wire shares only the span."""
        if not is_earth_wire(terminal):
            return self
        return type(self)(**{key: getattr(self, key) for key in _OF_THE_SPAN})


class Terminal(NamedTuple):
    """All that a terminal's results depend on, apart from its readings."""

    name: str
    icing: IcingSettings
    periods: Sequence[Period[TerminalSettings]]
    log: Sequence[Logged]
    timezone: str
    season_start_month: int
