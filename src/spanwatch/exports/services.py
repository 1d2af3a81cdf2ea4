"""The JSON of Open-Meteo and of the services in services.toml, as the table of a CSV file."""

import json
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import fmean
from typing import Any

import pandas as pd

from spanwatch.errors import Refused
from spanwatch.exports import limits
from spanwatch.exports.columns import precipitation
from spanwatch.exports.columns.quantities import QUANTITIES
from spanwatch.exports.columns.units import find_unit, units_of
from spanwatch.exports.formats.grid import Grid, grid_of
from spanwatch.exports.problems import quote
from spanwatch.language import tr

SERVICES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))

_HOUR = timedelta(hours=1)
_MOST_HOURS = 2000  # of one column
_WITH_UNIT = re.compile(r"(-?[\d.]+)(?: to [\d.]+)? *(.*)")  # Of "5 to 10 mph", the least counts.


def from_json(name: str, text: bytes) -> Grid:
    if len(text) > limits.JSON_BYTES:
        cause = tr("is JSON past the limit of {mb} MB; use CSV")
        raise Refused(cause.format(mb=limits.JSON_BYTES // limits.MB))
    try:
        data = json.loads(text)
        for title, service in SERVICES.items():
            if _at(data, f"properties.{service['known_by']}") is not None:
                return _from_service(name, title, data)
        return grid_of(name, "JSON", _open_meteo(data))
    except (ValueError, RecursionError) as error:
        raise Refused(tr("is JSON that is damaged or cut short ({error})", error=error)) from None
    except (LookupError, TypeError, AttributeError):
        cause = tr(
            "is JSON, but no forecast from Open-Meteo, MET Norway or the NWS; export it as CSV"
        )
        raise Refused(cause) from None


def _open_meteo(data: Any) -> Iterator[list[Any]]:
    sites = data if isinstance(data, list) else [data]
    start = int(len(sites) == 1)  # one site has no number
    place = [fact for fact in ("latitude", "longitude", "elevation") if fact in sites[0]]
    facts = [*place, "utc_offset_seconds"]
    yield ["location_id", *facts][start:]
    for number, site in enumerate(sites):
        yield [number, *(site[fact] for fact in facts)][start:]
    for block in (name for name in ("minutely_15", "hourly", "daily") if name in sites[0]):
        names, units = [n for n in sites[0][block] if n != "time"], sites[0][f"{block}_units"]
        yield ["location_id", "time", *(f"{name} ({units[name]})" for name in names)][start:]
        for number, site in enumerate(sites):
            columns = [site[block][name] for name in ("time", *names)]
            yield from ([number, *row][start:] for row in zip(*columns, strict=True))


def _from_service(name: str, title: str, feature: dict[str, Any]) -> Grid:
    try:
        return grid_of(name, f"JSON, {title}", _lines(feature, SERVICES[title]))
    except (LookupError, TypeError, ValueError, ArithmeticError, AttributeError) as error:
        cause = tr("is {form} JSON with a wrong part ({cause})", form=title, cause=error)
        raise Refused(cause) from None


def _at(data: Any, paths: str) -> Any:
    return next((found for _, found in _found(data, paths)), None)


def _found(data: Any, paths: str) -> Iterator[tuple[int, Any]]:
    """The number and the content of each path that holds something."""
    for number, path in enumerate(paths.split("|")):
        head, star, rest = path.partition(".*.")
        found = data
        for key in head.split("."):
            found = found.get(key) if isinstance(found, dict) else None
        if star and found:
            found = " ".join(_at(item, rest) or "" for item in found)
        if found is not None:
            yield number, found


def _lines(feature: dict[str, Any], service: dict[str, Any]) -> Iterator[list[Any]]:
    properties, columns = feature["properties"], service["columns"]
    table: dict[datetime, dict[str, Any]] = defaultdict(dict)
    for key, column in columns.items():
        for record in _at(properties, service["rows"].format(column.get("element"))) or ():
            times = _times(record, service)
            if (value := _value(key, column, record, properties, len(times))) is not None:
                for time in times:
                    table[time][key] = value
            if len(table) > _MOST_HOURS:
                raise ValueError(tr("over {count:,} hours", count=_MOST_HOURS))
    keys = [key for key in columns if any(key in row for row in table.values())]
    place = {"issued": _at(properties, service["issued"]), **_place(feature, service)}
    place = {name: value for name, value in place.items() if value is not None}
    yield ["time", *place, *map(_header, keys)]
    for time, row in sorted(table.items()):
        yield [time.astimezone(UTC).isoformat(), *place.values(), *map(row.get, keys)]


def _header(key: str) -> str:
    unit = units_of(QUANTITIES[key].dimension)[0]
    return key if key == "precipitation_type" else f"{key} ({unit.name})"


def _place(feature: dict[str, Any], service: dict[str, Any]) -> dict[str, Any]:
    """A point, or the middle of a cell. Without one the forecast would serve every site."""
    if not (geometry := feature.get("geometry")):
        raise Refused(tr("has no geometry, which says what place the forecast is for"))
    corners = geometry["coordinates"]
    corners = [corners] if geometry["type"] == "Point" else corners[0][:-1]
    east, north, *height = map(fmean, zip(*corners, strict=True))
    if stated := _at(feature["properties"], service.get("altitude", "")):
        feet = stated["unitCode"].endswith("ft")
        height = [] if stated["value"] is None else [stated["value"] * (0.3048 if feet else 1)]
    altitude = {"altitude_m": round(height[0])} if height else {}
    return {"latitude": f"{north:.4f}", "longitude": f"{east:.4f}", **altitude}


def _times(record: dict[str, Any], service: dict[str, Any]) -> list[datetime]:
    """The start of each hour for which a record holds."""
    text, _, duration = record[service["time"]].partition("/")
    start = datetime.fromisoformat(text)
    if start.tzinfo is None:
        raise ValueError(tr("{time} has no offset", time=quote(text)))
    end = record.get(service.get("end", ""))
    if end and datetime.fromisoformat(end) - start > _HOUR:
        raise Refused(
            tr("has only each day's high and each night's low; use the service's hourly forecast")
        )
    hours = pd.Timedelta(duration or _HOUR) // _HOUR
    return [start + hour * _HOUR for hour in range(min(max(hours, 1), _MOST_HOURS + 1))]


def _value(key: str, column: dict[str, Any], record: Any, properties: Any, hours: int) -> Any:
    """A number in the table's unit, or a word. An amount becomes a rate from the record's time."""
    value: Any
    number, value = next(_found(record, column["value"]), (0, None))
    path = column.get("unit", "")
    stated = _at(record, path) or _at(properties, path) or path
    if isinstance(value, dict):
        value, stated = value.get("value", value.get("minValue")), value["unitCode"]
    if key == "precipitation_type":
        return precipitation.NAMES.get(precipitation.from_text(value or ""))
    if isinstance(value, str) and re.search(r"\d", value):
        written = _WITH_UNIT.fullmatch(value)
        value, stated = (float(written[1]), written[2] or stated) if written else (0, "")
    if value is None or isinstance(value, str):  # such as a point of the compass
        return value
    if not (unit := find_unit(stated.rpartition(":")[2], QUANTITIES[key].dimension)):
        raise ValueError(tr("{name} has no known unit", name=key))
    hours = column["hours"][number] if "hours" in column else hours
    return round((value * unit.scale + unit.shift) / (hours if unit.per_row else 1), 9)
