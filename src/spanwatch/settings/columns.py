"""The `columns` tables, which name the headers that spanwatch does not know."""

from spanwatch.settings.base import Section


class NamedColumn(Section):
    name: str
    unit: str | None = None


Entry = str | NamedColumn | None


class WeatherColumns(Section):
    time: str | list[str] | NamedColumn | None = None
    air_temp: Entry = None
    humidity: Entry = None
    wind_speed: Entry = None
    wind_direction: Entry = None
    irradiance: Entry = None
    precipitation: Entry = None
    pressure: Entry = None


class IcingColumns(WeatherColumns):
    terminal: Entry = None
    phase: Entry = None
    thickness: Entry = None
    tension: Entry = None
    swing: Entry = None
    tilt: Entry = None


class ThermalColumns(WeatherColumns):
    current: Entry = None
    conductor_temp: Entry = None


class ForecastColumns(WeatherColumns):
    site: Entry = None
    issued: Entry = None
