"""A NetCDF file that follows the CF conventions, read one block at a time."""

import math
import re
import warnings
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from spanwatch.errors import Refused
from spanwatch.exports import limits
from spanwatch.exports.columns.fields import DISPENSABLE
from spanwatch.exports.grids import cells
from spanwatch.exports.grids.extra import require_geo
from spanwatch.exports.grids.fields import (
    HIGHEST_M,
    LOWEST_M,
    VARIABLES,
    Field,
    Variable,
    converted,
    unit_of,
)
from spanwatch.exports.problems import ProblemLog, quote
from spanwatch.language import tr
from spanwatch.settings.columns import NamedColumn

_TILE = 256  # cells along each side of a block, unless the file's own chunks are larger
_LONGEST_LEAD_S = 16 * 86400  # An earlier date is that of something else.
# Each is matched with a variable's name and standard name, and the first two with its unit too.
_LATITUDE = re.compile(r"^(lat|latitude|nav_lat|degrees?_?n(orth)?)$")
_LONGITUDE = re.compile(r"^(lon|long|longitude|nav_lon|degrees?_?e(ast)?)$")
_X = re.compile(r"^(x\w?|rlon|west_east|projection_x_coordinate|grid_longitude)$")
_Y = re.compile(r"^(y\w?|rlat|south_north|projection_y_coordinate|grid_latitude)$")
_ISSUED = re.compile(r"ref(erence)?_?time|^(init|issue|run|analysis|base)")
_EDGES = re.compile(r"bnds|bounds|vertices")
_STEP = re.compile(r"step|lead|period")
_MEMBER = re.compile(r"member|realization|^(number|ens\w*|expver)$")
_HEIGHT = re.compile(r"^height(?!_above_(mean|msl))")
_ALOFT = re.compile(r"isobaric|^(plev|pressure(_level)?\d*|h?pa|millibars?|mb)$|hybrid|model_lev")
# A level in a variable's name or description, as in `t850`, `u100` or `wind at 80 m`.
_PRESSURE_LEVEL = re.compile(r"\d[ _]?(hpa|mb)|[a-z]_?([2-9][05]0|9[27]5|1000)\b(?! ?m)")
_METRES = re.compile(r"(\d+(?:\.\d+)?)[ _-]?m(?:et[er]+s?)?(?![a-z/]| s\b)|^[uv](\d+)\b")
_STATISTIC = re.compile(r"max|(?<![a-z])min|gust|spread|std|deviation|percentile|error|anomal")
_TOTAL = re.compile(r"(?<![a-z])acc|cumul|since|integral")


class NetCDF:
    """`fields` also finds the `cells`, and the `turn_deg` of wind that is relative to the grid."""

    def __init__(
        self, path: Path, positions: np.ndarray, named: dict[str, NamedColumn], log: ProblemLog
    ) -> None:
        require_geo("xarray", "netCDF4", "pyproj")
        self._path, self._positions, self._named = path, positions, named
        self._log = log
        self.cells: cells.Cells | None = None
        self.turn_deg: np.ndarray | None = None
        self.matched: list[str] = []

    def fields(self) -> Iterator[Field]:
        import netCDF4
        import xarray as xr

        with netCDF4.Dataset(self._path) as header:  # xarray loads every axis as it opens a file.
            cells.check_size(max(map(len, header.dimensions.values()), default=0))
        with xr.open_dataset(self._path, engine="netcdf4", decode_cf=False, cache=False) as raw:
            _check_whole(self._path, raw)
            steps = {str(name): name in raw.dims or _is(raw[name], _STEP) for name in raw.variables}
            data = xr.decode_cf(raw, decode_timedelta=steps)
            north, east = _coordinates(data)
            self._space = north.dims
            self.cells = cells.wanted(north.values, east.values, self._positions)
            for variable in VARIABLES.values():
                if (array := self._array(data, variable)) is None:
                    continue
                if variable.key in ("wind_u", "wind_v") and _is_turned(data, array, north):
                    self.turn_deg = _turn_deg(data, north, east, self.cells.flat)
                yield from self._fields(data, array, variable)

    def _array(self, data: Any, variable: Variable) -> Any:
        """The variable that the settings name, or else the best by height and by name."""
        entry, names = self._named.get(variable.key), variable.names.split()
        if entry and entry.name in data.variables:
            self.matched.append(variable.key)
            candidates = [data[entry.name]]
        else:
            candidates = [
                array
                for array in map(data.__getitem__, data.variables)
                if array.name.lower() in names
                or array.attrs.get("standard_name") in variable.standard.split()
                if not _STATISTIC.search(f"{_labels(array)} {array.attrs.get('cell_methods')}")
            ]
        ranked: dict[tuple[float, int], list[Any]] = {}
        usual = [*names, *variable.standard.split()]
        for array in candidates:
            if {*self._space} <= {*array.dims} and (low := self._low(data, array, variable)):
                known = (usual.index(label) for label in _labels(array).split() if label in usual)
                ranked.setdefault((low[0], min(known, default=0)), []).append(low[1])
        if candidates and not ranked:
            text = tr(
                "left out: {name} is not for one level near the ground, or has an axis that is "
                "no time with a unit and the usual calendar"
            )
            self._log.add("columns", None, text.format(name=quote(candidates[0].name)))
        if not ranked:
            return None
        best, *rivals = ranked[min(ranked)]
        if rivals and variable.key and variable.height_m:
            cause = tr(
                "both {first} and {second} may be for near the ground; name one as {key} under "
                "[forecasts.columns]"
            )
            raise Refused(
                cause.format(first=quote(best.name), second=quote(rivals[0].name), key=variable.key)
            )
        return best

    def _low(self, data: Any, array: Any, variable: Variable) -> tuple[float, Any] | None:
        """How far it is from its usual height, and itself at that level. None if it is aloft."""
        levels = [*array.dims, str(array.attrs.get("GRIB_typeOfLevel"))]
        is_known = array.name.lower() in variable.names.split() and re.search(r"\d", array.name)
        levels += [] if is_known else [name for name in array.coords if not data[name].ndim]
        levels += [str(data[name].attrs.get("units")) for name in levels if name in array.coords]
        said = array.name.lower() if variable.key in self.matched else _description(array)
        if any(_ALOFT.search(name.lower()) for name in levels) or _PRESSURE_LEVEL.search(said):
            return None
        metres_said = _METRES.search(said)
        height_m = float(metres_said[metres_said.lastindex or 0]) if metres_said else None
        for heights in array.coords.values() if variable.height_m else ():
            if _is_height(heights) and heights.ndim < 2:
                metres = np.atleast_1d(heights.values)
                at = np.where(metres < LOWEST_M, np.inf, abs(metres - variable.height_m)).argmin()
                if heights.ndim and heights.dims[0] not in self._space:
                    array, height_m = array.isel({heights.dims[0]: at}), metres[at]
                elif height_m is None and not heights.ndim:
                    height_m = metres[at]
        timed = {dim for each in data.variables.values() if _is_time(each) for dim in each.dims}
        others = [
            dim
            for dim in array.dims
            if dim not in (*self._space, *timed) and not _is(array[dim], _MEMBER)
        ]
        if any(array.sizes[dim] > 1 for dim in others):
            return None
        if variable.height_m is None or height_m is None:
            return LOWEST_M, array.squeeze(others)  # A height that is stated and near comes first.
        off_m = abs(height_m - variable.height_m)
        return (off_m, array.squeeze(others)) if LOWEST_M <= height_m <= HIGHEST_M else None

    def _fields(self, data: Any, array: Any, variable: Variable) -> Iterator[Field]:
        import xarray as xr

        entry = self._named.get(variable.key) if variable.key in self.matched else None
        stated = (entry and entry.unit) or str(array.attrs.get("units", ""))
        if variable.column == "altitude_m":
            first = array.isel({dim: [0] for dim in array.dims if dim not in self._space})
            unit = unit_of(variable, array.name, stated or "m")
            yield Field(
                variable.column, np.nan, np.nan, None, converted(self._read(first)[0], unit)
            )
            return
        try:
            unit = unit_of(variable, array.name, stated)
        except Refused as refusal:
            if (variable.key and variable.key not in DISPENSABLE) or entry:
                raise
            self._log.leave_out(None, refusal.cause)
            return
        dims = {dim: size for dim, size in array.sizes.items() if dim not in self._space}
        issued, time, hours = _times(data, array)
        member = next((array[n] for n in [*dims, *array.coords] if _is(array[n], _MEMBER)), None)
        if member is None or member.size == 1:
            number = member.values.item() if member is not None else 0
            members = xr.Variable((), number if isinstance(number, int) and number else -1)
        else:
            members = xr.Variable(member.dims, np.arange(member.size))
        members = members if member is None or member.name != "expver" else members * 0 - 1
        is_total = bool(_TOTAL.search(f"{_labels(array)} {array.attrs.get('long_name')}".lower()))
        is_total |= array.attrs.get("GRIB_stepType") == "accum" and time.size == 1
        values = converted(self._read(array), unit)
        if variable.key == "air_temp" and values.size and np.isnan(values).all():
            raise Refused(tr("{name} is empty at every site", name=quote(array.name)))
        labels = (each.set_dims(dims).values.ravel() for each in (issued, time, hours, members))
        for row, run, moment, period, number in zip(values, *labels, strict=True):
            if np.isfinite(moment) and not np.isnan(row).all():
                period, number = period if unit.per_row else None, None if number < 0 else number
                yield Field(variable.column, run, moment, number, row, period, is_total)

    def _read(self, array: Any) -> np.ndarray:
        """A row for each time and member, and a column for each cell.

        Only the blocks that hold a cell are read, and they are whole chunks of the file.
        """
        assert self.cells is not None
        dims = [dim for dim in array.dims if dim not in self._space]
        sizes, chunks = array.sizes, array.encoding.get("preferred_chunks", {})
        shape = [sizes[dim] for dim in dims]
        count = math.prod(shape)
        if count > limits.GRID_FIELDS or count * len(self.cells.flat) > limits.GRID_VALUES:
            raise Refused(tr("holds more times and members than the limit; split it by run"))
        if math.prod(chunks.values()) * array.dtype.itemsize > limits.GRID_CHUNK_BYTES:
            cause = tr("is stored in chunks too large to read; save it with one for each time")
            raise Refused(cause)
        block = {dim: chunks.get(dim, 1) for dim in dims}
        if self.cells.of <= cells.SMALL:
            block = {dim: max(sizes[dim], 1) for dim in dims}
        sides = [chunks.get(dim, sizes[dim]) for dim in self._space]
        sides = [side * math.ceil(_TILE / side) for side in sides]
        at = np.zeros((len(self.cells.flat), 0), int)
        if self._space:
            at = np.column_stack(np.unravel_index(self.cells.flat, [sizes[d] for d in self._space]))
        values = np.full((*shape, len(at)), np.nan)
        tiles = at // np.array(sides, int)
        for tile in set(map(tuple, tiles)):
            ours = np.flatnonzero((tiles == tile).all(axis=1))
            low, high = at[ours].min(axis=0), at[ours].max(axis=0) + 1
            box = dict(zip(self._space, map(slice, low, high), strict=True))
            for starts in product(*(range(0, sizes[dim], block[dim]) for dim in dims)):
                part = {d: slice(s, s + block[d]) for d, s in zip(dims, starts, strict=True)}
                read = array.variable.isel(part | box).load().transpose(*dims, *self._space).values
                picked = read[..., *(at[ours] - low).T] if self._space else read[..., None]
                values[tuple(part.values())][..., ours] = picked
        return values.reshape(count, len(at))


def _check_whole(path: Path, data: Any) -> None:
    """The library reads zeros from beyond the end of a classic file, and says nothing."""
    from scipy.io import netcdf_file

    with path.open("rb") as file:
        magic = file.read(4)
    if magic.startswith(b"CDF") and data.nbytes > path.stat().st_size:
        raise EOFError(tr("it is shorter than its header says"))
    if magic in (b"CDF\x01", b"CDF\x02"):
        warnings.filterwarnings("ignore", "Cannot close a netcdf_file")  # which it failed to open
        netcdf_file(path, mmap=True).close()


def _labels(array: Any) -> str:
    return f"{array.name} {array.attrs.get('standard_name', '')}".lower()


def _description(array: Any) -> str:
    """What a variable says of its level. By GRIB, the `surface` is the ground and not its air."""
    height, level, words = (array.attrs.get(key, "") for key in ("height", "level", "long_name"))
    is_ground = array.attrs.get("GRIB_typeOfLevel") == "surface"
    return f"{array.name}; {height} m; {level}; {words}{'; 0 m' * is_ground}".lower()


def _is(array: Any, pattern: re.Pattern[str]) -> bool:
    return any(map(pattern.search, _labels(array).split()))


def _is_height(array: Any) -> bool:
    """Whether a coordinate is the height above the ground."""
    is_upward = (array.attrs.get("positive"), array.attrs.get("units")) == ("up", "m")
    return _is(array, _HEIGHT) or (is_upward and not re.search("alt|elev|sea|msl", _labels(array)))


def _is_time(variable: Any) -> bool:
    return variable.dtype.kind in "mM"


def _find(data: Any, pattern: re.Pattern[str]) -> Any:
    """A coordinate. A rotated grid's own may be called `lat`, so the standard name comes first."""
    for array in map(data.__getitem__, data.variables):
        labels = array.attrs.get("standard_name", array.name), array.attrs.get("units", "")
        is_edges = _EDGES.search(array.name)
        if not is_edges and any(pattern.search(str(label).lower()) for label in labels):
            return array
    return None


def _coordinates(data: Any) -> tuple[Any, Any]:
    """The latitude and longitude of every cell, as the file has them or from its projection."""
    import xarray as xr

    pair = _find(data, _LATITUDE), _find(data, _LONGITUDE)
    mappings = [each.attrs for each in data.variables.values() if _is_mapping(each)]
    is_projected = pair[0] is None or pair[1] is None
    if is_projected:
        pair = _find(data, _Y), _find(data, _X)
        if pair[0] is None or pair[1] is None or not mappings:
            raise Refused(tr("has neither latitude and longitude nor a grid_mapping with x and y"))
    sizes = {**pair[0].sizes, **pair[1].sizes}
    cells.check_size(math.prod(sizes.values()))
    north, east = (each.variable.set_dims(sizes) for each in pair)
    if not is_projected:
        return north, east
    from pyproj import CRS, Transformer

    crs = CRS.from_cf(mappings[0])
    globe = crs.source_crs if crs.is_derived else crs.geodetic_crs
    metres = 1000 if pair[0].attrs.get("units") in ("km", "kilometers", "kilometres") else 1
    transformer = Transformer.from_crs(crs, globe, always_xy=True)
    longitude, latitude = transformer.transform(east.values * metres, north.values * metres)
    return xr.Variable(north.dims, latitude), xr.Variable(north.dims, longitude)


def _is_mapping(variable: Any) -> bool:
    return "grid_mapping_name" in variable.attrs or "crs_wkt" in variable.attrs


def _is_turned(data: Any, wind: Any, north: Any) -> bool:
    is_plain = north.ndim < 2 or any(_is(data[dim], _LATITUDE) for dim in north.dims)
    is_named = str(wind.attrs.get("standard_name")).startswith(("x_", "y_", "grid_"))
    return not is_plain and bool(wind.attrs.get("GRIB_uvRelativeToGrid", is_named))


def _turn_deg(data: Any, north: Any, east: Any, index: np.ndarray) -> np.ndarray:
    """The angle of the x axis, whichever dimension that is and whichever way it is stored."""
    is_first = _is(data[north.dims[0]], _X)
    x = data[north.dims[0 if is_first else 1]].values
    latitude, longitude = north.values, east.values
    if is_first:
        index = np.ravel_multi_index(np.unravel_index(index, north.shape)[::-1], north.shape[::-1])
        latitude, longitude = latitude.T, longitude.T
    return cells.turn_deg(latitude, longitude, index) + 180 * (x[-1] < x[0])


def _issue_among(attributes: dict[str, Any], first_s: float) -> float:
    """The time of issue that a file's own attributes give, if that is by its first; else NaN."""
    texts = [str(text) for name, text in attributes.items() if _ISSUED.search(name.lower())]
    stamps = [text.replace("_", " ").removesuffix(" UTC") for text in texts]
    issues = pd.to_datetime(stamps, format="ISO8601", utc=True, errors="coerce").dropna()
    issued_s = issues.max().timestamp() if len(issues) else np.nan
    return issued_s if first_s - _LONGEST_LEAD_S <= issued_s <= first_s else np.nan


def _times(data: Any, array: Any) -> tuple[Any, Any, Any]:
    """A variable's times of issue and validity, in seconds, and the hours that it sums."""
    import xarray as xr

    def seconds(times: Any) -> Any:
        origin = np.datetime64(0, "s") if times.dtype.kind == "M" else np.timedelta64(0, "s")
        return xr.Variable(times.dims, (times.values - origin) / np.timedelta64(1, "s"))

    ours = [
        data[name].squeeze([dim for dim in each.dims if dim not in array.dims])
        for name, each in data.variables.items()
        if _is_time(each) and all(d in array.dims or n == 1 for d, n in each.sizes.items())
        if not _EDGES.search(name)
    ]
    step = next((each for each in ours if each.dtype.kind == "m"), None)
    dates = [each for each in ours if each.dtype.kind == "M"]
    dates.sort(key=lambda each: ("valid" not in each.name, each.name not in array.dims))
    if not dates:
        raise Refused(tr("{name} has no time in the usual calendar", name=quote(array.name)))
    issued = next((each for each in dates if _is(each, _ISSUED)), None)
    valid = next((each for each in dates if each is not issued), None)
    if issued is None and len(dates) > 1 and "valid" in dates[0].name:
        issued = dates[1]
    elif issued is None and step is not None and "valid" not in dates[0].name:
        # `time` beside `step` is the run's, unless the two go together row by row.
        issued, valid = (None, valid) if {*step.dims} & {*dates[0].dims} else (valid, None)
    if valid is None:
        run = seconds(issued)
        time = run if step is None else run + seconds(step)
    else:
        time = seconds(valid)
        run = xr.Variable((), _issue_among(data.attrs, float(time.min())))
        if issued is not None or step is not None:
            run = time - seconds(step) if issued is None else seconds(issued)
    hours = xr.Variable((), np.nan)
    bounds = valid.attrs.get("bounds") if valid is not None else None
    if bounds in data.variables and "sum" in array.attrs.get("cell_methods", ""):
        edges = seconds(data[bounds])
        time, hours = edges[..., 1], (edges[..., 1] - edges[..., 0]) / 3600
    return run, time, hours
