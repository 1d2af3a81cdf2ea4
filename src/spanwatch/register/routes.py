"""The lines of register/routes.*. A broken file or line gives way to the last good one.

A run keeps what was read in one file, so that the GIS libraries are imported only after a change.
"""

import hashlib
import io
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from importlib.resources import files as package_files
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING
from zipfile import BadZipFile

import numpy as np

from spanwatch.disk import write_whole
from spanwatch.errors import Refused
from spanwatch.exports.grids.extra import require_geo
from spanwatch.fingerprints import code_digest, digest
from spanwatch.language import tr
from spanwatch.settings.project import Settings
from spanwatch.settings.routes import Route
from spanwatch.settings.sites import Register, Remark, SiteTables

if TYPE_CHECKING:
    from spanwatch.register.routes_sections import Section

KEPT = ".spanwatch/routes.npz"
_FORMATS = (".geojson", ".json", ".kml", ".kmz", ".gpkg", ".zip", ".shp")
_BESIDE = (".shx", ".dbf", ".prj", ".cpg", ".qix", ".sbn", ".sbx", ".qmd", ".xml", "-wal", "-shm")


def add_routes(
    register: Register,
    root: Path,
    files: Sequence[tuple[str, str]],
    settings: Settings,
    tables: SiteTables,
) -> None:
    """Add the routes of some `register_files`. Sections that differ are rated apart, as parts."""
    near = [*_middle_of_sites(register, tables), *_city_of(settings.zone)]
    stamp = digest(files, settings.routes, settings.encoding, near, code_digest(__name__))
    kept_stamp, routes, remarks = _load(root / KEPT)
    if stamp != kept_stamp:
        # With only what lies beside a shapefile, the shapefile itself is missing.
        names = [file for file, _ in files if not file.lower().endswith(_BESIDE)] or [files[0][0]]
        routes, remarks = _read(root, names, settings, near, routes)
    # A refusal may pass with no change to the file, as when the geo extra is installed.
    lasting = "" if any(remark.refused for remark in remarks) else stamp
    register.routes_read = lasting, remarks
    register.remarks += remarks
    for name, parts in _by_name(routes).items():
        for number, part in enumerate(parts, 1):
            register.routes[f"{name} (part {number})" if parts[1:] else name] = part


def _read(
    root: Path,
    files: list[str],
    settings: Settings,
    near: Sequence[tuple[float, float]],
    kept: list[Route],
) -> tuple[list[Route], list[Remark]]:
    before, remarks = _by_name(kept), []
    lines: dict[str, list[tuple[str, Section]]] = defaultdict(list)
    unread = set()
    for file in files:
        notes: list[str] = []
        try:
            if not file.lower().endswith(_FORMATS):
                message = tr(
                    "is no GeoJSON, KML, GeoPackage or shapefile. A table of the routes' "
                    "properties belongs in register/stations"
                )
                raise Refused(message)
            require_geo("pyogrio", "shapely", "pyproj")
            from spanwatch.register.routes_sections import read_sections  # slow to import

            for section in read_sections(root / file, settings, near, notes):
                lines[section.name].append((file, section))
        except Refused as refusal:
            remarks.append(Remark(file, None, _with_outcome(refusal.cause, bool(kept))))
            unread.add(file)
        else:
            remarks += [Remark(file, None, note, False) for note in dict.fromkeys(notes)]
    # A file that was read before may have been replaced by one in another format.
    replaced = any(file.lower().endswith(_FORMATS) for file in unread) or not lines
    lost = {r.name for r in kept if r.file in unread or (replaced and r.file not in files)}
    routes = [route for route in kept if route.name in lost]
    for name, sections in lines.items():
        file, broken = next(((f, each.broken) for f, each in sections if each.broken), ("", None))
        if not (broken or any(each.parts for _, each in sections)):
            file, broken = sections[0][0], tr("it has no length")
        good = [route for route in before.get(name, ()) if route.sections]
        if name in lost:
            continue
        if broken and good:
            cause = tr("{name}: {cause}", name=name, cause=broken)
            remarks.append(Remark(file, None, _with_outcome(cause, True)))
            routes += good
        else:
            routes += _parts([each for each in sections if broken or each[1].parts], broken)
    return routes, remarks


def _with_outcome(cause: str, has_earlier: bool) -> str:
    if not has_earlier:
        return cause
    return tr("{cause}. The last good routes stay in use", cause=cause.removesuffix("."))


def _parts(sections: list[tuple[str, "Section"]], broken: str | None) -> Iterator[Route]:
    """A line's sections by their properties. Voltage and height are no reason to part them."""
    alike = defaultdict(list)
    for file, section in sections:
        values = {k: v for k, v in section.values.items() if k not in ("altitude_m", "voltage_kv")}
        alike[digest(values)].append((file, values, section))
    voltages = [each.values["voltage_kv"] for _, each in sections if "voltage_kv" in each.values]
    for group in alike.values():
        file, values, first = group[0]
        course = [
            np.nan_to_num(part, nan=section.values.get("altitude_m", np.nan))
            for _, _, section in group
            for part in ([] if broken else section.parts)
        ]
        stamp = hashlib.sha256(b"|".join(part.tobytes() for part in course)).hexdigest()[:20]
        fault = broken or next((each.fault for _, _, each in group if each.fault), None)
        values |= {"voltage_kv": min(voltages)} if voltages else {}
        yield Route(first.name, file, values, course, stamp, fault)


def _by_name(routes: list[Route]) -> dict[str, list[Route]]:
    named = defaultdict(list)
    for route in routes:
        named[route.name].append(route)
    return named


def _middle_of_sites(register: Register, tables: SiteTables) -> list[tuple[float, float]]:
    """The latitude and longitude of the stations and terminals, in whole degrees."""
    given = [table for section in tables.values() for table in section.values()]
    given += [row.values for rows in register.rows.values() for row in rows]
    places = [(each.get("latitude"), each.get("longitude")) for each in given]
    places = [place for place in places if all(isinstance(x, int | float) for x in place)]
    if not places:
        return []
    north, east = (median(axis) // 1 for axis in zip(*places, strict=True))
    return [(north, east)]


def _city_of(zone: str) -> list[tuple[float, float]]:
    """The latitude and longitude of the city that a time zone is named for, in whole degrees."""
    table = (package_files("tzdata") / "zoneinfo" / "zone.tab").read_text("utf-8")
    found = re.findall(rf"\t([+-]\d\d)\d+([+-]\d\d\d)\d+\t{re.escape(zone)}\s", table)
    return [(float(north), float(east)) for north, east in found]


def keep_routes(register: Register, root: Path) -> list[str]:
    """Store what `add_routes` read, or forget it once its file is gone. Gives what it wrote."""
    if register.routes_read is None:
        (root / KEPT).unlink(missing_ok=True)
        return []
    (stamp, remarks), routes = register.routes_read, register.routes.values()
    listed = [
        [r.name, r.file, r.values, list(map(len, r.sections)), r.stamp, r.fault] for r in routes
    ]
    vertices = [np.empty((0, 3)), *(each for route in routes for each in route.sections)]
    content, text = io.BytesIO(), json.dumps([stamp, listed, remarks]).encode()
    np.savez(content, vertices=np.concatenate(vertices), listed=np.frombuffer(text, np.uint8))
    write_whole(root / KEPT, content.getvalue())
    return [KEPT]


def _load(path: Path) -> tuple[str, list[Route], list[Remark]]:
    try:
        with np.load(path) as kept:
            vertices = kept["vertices"]
            stamp, listed, remarks = json.loads(kept["listed"].tobytes())
    except (OSError, ValueError, EOFError, BadZipFile):
        return "", [], []
    sections = iter(
        np.split(vertices, np.cumsum([n for each in listed for n in each[3]], dtype=int))
    )
    routes = [
        Route(name, file, values, [next(sections) for _ in sizes], *rest)
        for name, file, values, sizes, *rest in listed
    ]
    return stamp, routes, [Remark(*remark) for remark in remarks]
