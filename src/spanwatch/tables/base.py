"""The form in which a table is declared, once, for the warehouse, the UI and the docs."""

from dataclasses import dataclass
from typing import Any, Self, get_args, get_origin

TEXT = "VARCHAR"
TIME = "TIMESTAMPTZ"
REAL = "DOUBLE"
INT = "BIGINT"
BOOL = "BOOLEAN"
REALS = "DOUBLE[]"


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    description: str


@dataclass(frozen=True)
class Table:
    name: str
    description: str
    columns: tuple[Column, ...]
    record: bool = False  # whether it says what was issued or sent, which no run can compute again
    bookkeeping: bool = False  # whether only spanwatch reads it, so that any release may change it

    @classmethod
    def of(cls, name: str, description: str, row: Any) -> Self:
        """A bookkeeping table whose columns are the fields of a NamedTuple."""
        fields = row.__annotations__.items()
        columns = tuple(Column(field, _sql_type(kind), "") for field, kind in fields)
        return cls(name, description, columns, bookkeeping=True)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]


def _sql_type(kind: Any) -> str:
    if get_origin(kind) is list:
        return _sql_type(get_args(kind)[0]) + "[]"
    if get_args(kind):  # a type or None
        return _sql_type(get_args(kind)[0])
    return {str: TEXT, float: REAL, int: INT, bool: BOOL}[kind]


TERMINAL = Column("terminal", TEXT, "The terminal's name")
STATION = Column("station", TEXT, "The station's name")
EVENT_ID = Column("event_id", TEXT, "The event's identifier, derived from its content")

WEATHER = (
    Column("air_temp_c", REAL, "Air temperature, °C"),
    Column("humidity_pct", REAL, "Relative humidity, %"),
    Column("wind_speed_ms", REAL, "Wind speed at the anemometer, m/s"),
    Column("wind_dir_deg", REAL, "Direction that the wind comes from, degrees from north"),
    Column("irradiance_wm2", REAL, "Global irradiance, W/m²"),
    Column("precipitation_mmh", REAL, "Precipitation rate, mm/h of water"),
    Column("pressure_hpa", REAL, "Air pressure, hPa"),
)
