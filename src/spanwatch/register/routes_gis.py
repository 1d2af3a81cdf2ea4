"""A GIS file's lines in longitude and latitude, with their attributes as text."""

import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError
from pyproj import CRS, Transformer
from pyproj.exceptions import ProjError

from spanwatch.errors import Refused
from spanwatch.language import tr, trn
from spanwatch.settings.routes import RouteSettings

MOST_MB = 200  # unpacked; the lines of a whole continent are less
MOST_FEATURES = 200_000
_NO_LINES = ("Point", "MultiPoint", "Polygon", "MultiPolygon")


class Layer(NamedTuple):
    """For each feature, its attributes and the vertices of its parts: x, y and height, m."""

    cells: dict[str, list[str]]
    parts: list[list[np.ndarray]]


def read_layers(
    path: Path, settings: RouteSettings, encoding: str | None, notes: list[str]
) -> list[Layer]:
    """Every layer that has lines. Raises `Refused` if there is none, or the file is broken."""
    try:
        # GDAL warns of repeated ids and the like. A geometry that it cannot read comes as none.
        with warnings.catch_warnings(action="ignore"):
            layers = [
                _layer(source, name, settings, encoding, notes)
                for source in _sources(path)
                for name, kind in pyogrio.list_layers(source)
                if kind
            ]
    except UnicodeDecodeError:
        cause = tr(
            'its text is not UTF-8. Name its encoding in the settings, like encoding = "gbk"'
        )
        raise Refused(cause) from None
    except (DataSourceError, DataLayerError, zipfile.BadZipFile, OSError, ValueError) as error:
        cause = str(error).replace(str(path), path.name).partition("; It might help")[0]
        raise Refused(tr("is damaged or incomplete: {cause}", cause=cause)) from None
    except ProjError as error:
        raise Refused(tr("its coordinate system is unknown: {cause}", cause=error)) from None
    if not any(parts for layer in layers for parts in layer.parts):
        raise Refused(tr("has no lines"))
    return [layer for layer in layers if layer.parts]


def _sources(path: Path) -> Iterator[str]:
    """What GDAL is to open. An archive may have several shapefiles, in any folder."""
    size, sources = path.stat().st_size, [str(path)]
    if path.suffix.lower() in (".zip", ".kmz"):
        with zipfile.ZipFile(path) as archive:
            members = [each for each in archive.infolist() if "__MACOSX" not in each.filename]
        size = sum(member.file_size for member in members)
        sources = [
            f"/vsizip/{{{path}}}/{member.filename}"
            for member in members
            if member.filename.lower().endswith((".shp", ".kml", ".gpkg", ".geojson"))
        ]
    if size > MOST_MB * 1e6:
        raise Refused(tr("is larger than the limit of {mb} MB", mb=MOST_MB))
    yield from sources


def _layer(
    source: str, name: str, settings: RouteSettings, encoding: str | None, notes: list[str]
) -> Layer:
    undeclared = pyogrio.read_info(source, name)["encoding"] != "UTF-8"
    meta, _, shapes, columns = pyogrio.raw.read(
        source,
        layer=name,
        encoding=(encoding or "UTF-8") if undeclared else None,
        max_features=MOST_FEATURES + 1,
        datetime_as_string=True,
    )
    if len(shapes) > MOST_FEATURES:
        raise Refused(tr("has more than the limit of {most:,} features", most=MOST_FEATURES))
    geometries = shapely.from_wkb(shapes, on_invalid="ignore")
    # A feature with no geometry stays, since a part of its line is missing.
    kept = np.array([each is None or each.geom_type not in _NO_LINES for each in geometries], bool)
    if others := int((~kept).sum()):
        notes.append(
            trn("{n:,} point or area is not used", "{n:,} points or areas are not used", others)
        )
    fields = zip(meta["fields"], columns, strict=True)
    cells = {header: [_text(value) for value in values[kept]] for header, values in fields}
    parts = [_lines(geometry) for geometry in geometries[kept]]
    if lines := [line for ours in parts for line in ours]:
        vertices = _in_degrees(np.concatenate(lines), settings.crs or meta["crs"], settings, notes)
        placed = iter(np.split(vertices, np.cumsum([len(line) for line in lines])))
        parts = [[next(placed) for _ in ours] for ours in parts]
    modes = cells.get("altitudeMode") or [""] * len(parts)
    for mode, ours in zip(modes, parts, strict=True):
        for part in ours:
            # Flat drawings have a height of 0 throughout, and KML may measure from the ground.
            if mode.startswith("relative") or not part[:, 2].any():
                part[:, 2] = np.nan
    return Layer(cells, parts)


def _lines(geometry: Any) -> list[np.ndarray]:
    return [
        shapely.get_coordinates(part, include_z=True)
        for part in shapely.get_parts(shapely.get_parts(geometry))
        if part.geom_type == "LineString" and not part.is_empty
    ]


def _in_degrees(
    vertices: np.ndarray, stated: str | None, settings: RouteSettings, notes: list[str]
) -> np.ndarray:
    """On WGS 84. Heights are in the unit of the system's last axis, as a GIS takes them."""
    x, y, z = vertices.T
    if settings.axis_order == "north-first":
        x, y = y, x
    crs = CRS(stated or "EPSG:4326")
    if not (crs.is_geographic or crs.is_projected) or crs.name.startswith("Undefined"):
        crs, stated = CRS("EPSG:4326"), None
    if crs.is_geographic and np.nanmedian(np.abs([x, y]).max(axis=0)) > 360:
        cause = tr(
            "what is its coordinate system? Its coordinates are not degrees. Save it with one, or "
            'name it under [routes], like crs = "EPSG:32633"'
        )
        raise Refused(cause)
    if not stated:
        notes.append(tr("what is its coordinate system? It names none, and is taken as WGS 84"))
    last = crs.axis_info[-1]
    if (crs.is_projected or last.direction == "up") and last.unit_conversion_factor != 1:
        z = z * last.unit_conversion_factor
        if np.nan_to_num(z).any():
            notes.append(tr("assumed: its heights are in {unit}", unit=last.unit_name))
    x, y = Transformer.from_crs(crs.to_2d(), "EPSG:4326", always_xy=True).transform(x, y)
    return np.column_stack([np.where(x > 180, x - 360, x), y, z])


def _text(value: Any) -> str:
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else np.format_float_positional(value, trim="-")
    return "" if value is None else str(value).strip()
