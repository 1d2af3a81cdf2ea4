"""The features of a routes file as sections of named lines, with their station keys checked."""

import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic.fields import FieldInfo

from spanwatch.errors import Refused
from spanwatch.language import tr
from spanwatch.register.cells import Bad, read_values
from spanwatch.register.columns import NAME, Headers, Heading, own_unit
from spanwatch.register.routes_gis import read_layers
from spanwatch.register.sheets import Sheet
from spanwatch.settings.project import Settings
from spanwatch.settings.routes import PROPERTIES, RouteSettings, steps_km
from spanwatch.settings.slips import FLEET_SPREAD_DEG, apart_deg

LONGEST_STEP_KM = 500  # No line runs straight for so long, so one of its vertices has strayed.
MOST_KM = 1_000_000
HIGHEST_KV = 1500  # A higher figure is in volts, as OpenStreetMap gives it.
_FIELDS = {NAME: FieldInfo(annotation=str), **PROPERTIES}
_HEADERS = Headers(
    [NAME, "route", "route_name", "line", "line_name", "线路名称", "线路", "名称"], PROPERTIES
)
_SHAPEFILE_LETTERS = 10  # It cuts the names of attributes short.
_KML_OWN = {"altitudeMode", "tessellate", "extrude", "visibility", "drawOrder", "id", "description"}


class Section(NamedTuple):
    """A feature. It has no parts if it has no length, or if `broken` says what is wrong."""

    name: str
    values: dict[str, Any]
    parts: list[np.ndarray]
    fault: str | None
    broken: str | None


def read_sections(
    path: Path, settings: Settings, near: Sequence[tuple[float, float]], notes: list[str]
) -> list[Section]:
    """`near` are the latitudes and longitudes of places that the lines are expected to be near."""
    sections: list[Section] = []
    for cells, courses in read_layers(path, settings.routes, settings.encoding, notes):
        properties = _properties(cells, len(courses), settings.routes, notes)
        for values, parts in zip(properties, courses, strict=True):
            faults = [value.cause for value in values.values() if isinstance(value, Bad)]
            values = {key: value for key, value in values.items() if not isinstance(value, Bad)}
            name = values.pop(NAME, None) or values.get("circuit")
            if not name:
                name = f"{path.stem} {len(sections) + 1}"
                text = tr(
                    "a feature with no name is a line of its own, named by its number. Set name "
                    "under [routes.columns] if another attribute has the names"
                )
                notes.append(text)
            broken = _broken(parts, () if settings.routes.axis_order else near)
            parts = [] if broken else [part for part in parts if steps_km(part).any()]
            sections.append(Section(name, values, parts, "; ".join(faults) or None, broken))
    if sum(steps_km(part).sum() for each in sections for part in each.parts) > MOST_KM:
        raise Refused(tr("has more than the limit of {km:,} km of line", km=MOST_KM))
    return sections


def _broken(parts: list[np.ndarray], near: Sequence[tuple[float, float]]) -> str | None:
    if not parts:
        return tr("a section has no course")
    east, north, height = np.concatenate(parts).T
    if not np.isfinite([east, north]).all() or np.abs(east).max() > 180:
        return tr("a vertex lies outside its coordinate system")
    here = north[0], east[0]
    own_deg, swapped_deg = (
        min((apart_deg(at, other) for other in near), default=math.inf) for at in (here, here[::-1])
    )
    nearer_swapped = abs(east[0]) <= 90 and own_deg > 2 * swapped_deg + FLEET_SPREAD_DEG
    if nearer_swapped or np.abs(north).max() > 90:
        return tr(
            "are its latitude and longitude swapped? Under [routes], set axis_order = "
            '"north-first" if the file has latitude first, or else "east-first"'
        )
    if (longest_km := max(steps_km(part).max() for part in parts)) > LONGEST_STEP_KM:
        return tr("a vertex lies {km:,.0f} km from the next", km=longest_km)
    if (height < -500).any() or (height > 6000).any():
        return tr("a vertex has a height outside -500 to 6,000 m")
    return None


def _properties(
    cells: dict[str, list[str]], count: int, settings: RouteSettings, notes: list[str]
) -> Iterator[dict[str, Any]]:
    """Each feature's name and station keys, read as the cells of the register's sheets are."""
    filled = [header for header, texts in cells.items() if any(texts)]
    columns = _columns(filled, settings)
    for key, entry in settings.columns.items():
        if entry.headers and str(entry.name).casefold() not in map(str.casefold, cells):
            cause = tr(
                "no feature has {header!r}, which [routes.columns] names for {key}",
                header=entry.name,
                key=key,
            )
            raise Refused(cause)
    if unused := _unused(filled, columns):
        notes.append(tr("these attributes are not used: {names}", names=", ".join(unused[:50])))
    ours = {key: cells[column.header] for key, column in columns.items()}
    for key, column in columns.items():
        header, unit = column.header, own_unit(key)
        if key == "voltage_kv":
            ours[key] = [_lowest_voltage(text, bool(column.unit)) for text in ours[key]]
            unit = tr("kV, or in V if above 1,500")
        if unit and not (column.unit or column.odd):
            message = tr("assumed: {header!r} is {key}, in {unit}")
            notes.append(message.format(header=header, key=key, unit=unit))
    meanings = read_values(Sheet(columns, ours, [], {}, None, ""), _FIELDS)
    for row in range(count):
        values = {key: meanings[key].get(texts[row]) for key, texts in ours.items()}
        yield {key: value for key, value in values.items() if value is not None}


def _columns(headers: list[str], settings: RouteSettings) -> dict[str, Heading]:
    """The attribute for each key: the one that the settings name, or else the best by its name."""
    named = {str(entry.name).casefold(): key for key, entry in settings.columns.items()}
    found = []
    for header in headers:
        whole = [key for key in PROPERTIES if key[:_SHAPEFILE_LETTERS] == header.lower()]
        if key := named.get(header.casefold()):
            unit = settings.columns[key].unit or "".join(re.findall(r"[(\[](.*)[)\]]", header))
            column = _HEADERS.column(
                f"{key.rpartition('_')[0]} ({unit})" if unit and own_unit(key) else key
            )
            column = column or Heading(key, header, odd=unit)
        else:
            column = _HEADERS.column(whole[0] if len(whole) == 1 else header)
            if not column or column.key in settings.columns:
                continue
        found.append(column._replace(header=header))
    best: dict[str, Heading] = {}
    for column in sorted(found, key=lambda each: each.rank):
        first = best.setdefault(column.key, column)
        if first is not column and first.rank == column.rank and column.key != NAME:
            cause = tr("both {one!r} and {other!r} give {key}; name one under [routes.columns]")
            raise Refused(cause.format(one=first.header, other=column.header, key=column.key))
    return best


def _unused(headers: list[str], columns: dict[str, Heading]) -> list[str]:
    """Each with the key that it may have been meant for."""
    used = {column.header for column in columns.values()} | _KML_OWN
    meant = {header: _HEADERS.nearest(header) for header in headers if header not in used}
    return [f"{h} ({key}?)" if key and key not in columns else h for h, key in meant.items()]


def _lowest_voltage(text: str, has_unit: bool) -> str:
    """Towers may carry several voltages, like 187000;66000. The lowest gives the lowest MVA."""
    digits = re.sub(r",(?=\d{3}\b)", "", text)
    numbers = [float(each) for each in re.findall(r"(?<![-\d.])\d+(?:\.\d+)?", digits)]
    scaled = [each if has_unit or each <= HIGHEST_KV else each / 1000 for each in numbers if each]
    return f"{min(scaled):g}" if scaled else ""
