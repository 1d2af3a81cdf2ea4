"""The part of a grid that serves some positions, as bytes that the history keeps in its place.

An extract is a line with the hash of the grid's file, a line of JSON, and a Parquet file with a row
for each cell and moment.
"""

import io
import json
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from spanwatch.errors import Refused
from spanwatch.exports import limits
from spanwatch.exports.files import stem
from spanwatch.exports.grids import EXTRACT, format_of
from spanwatch.exports.grids.cells import Cells
from spanwatch.exports.grids.fields import VARIABLES
from spanwatch.exports.grids.grib import Grib
from spanwatch.exports.grids.netcdf import NetCDF
from spanwatch.exports.grids.series import weather_of
from spanwatch.exports.options import Summary
from spanwatch.exports.problems import Problem, ProblemLog
from spanwatch.exports.series_rows import NO_TIME, SeriesRows
from spanwatch.fingerprints import file_digest
from spanwatch.language import tr
from spanwatch.settings.columns import WeatherColumns
from spanwatch.settings.project import Settings

# Every grid's cells have this name, so that the files of one model add to the same series.
NAME = "cell"

_WHOLE_ROWS = 250_000  # A small grid with no more is kept whole.
_DECIMALS = 4  # A grid's numbers have seven digits.
_ONE_AT_A_TIME = threading.Lock()  # Neither library is safe in threads.
_NO_SITE = tr("no station, terminal or route lies within this grid")


def cut(path: Path, positions: np.ndarray, named: WeatherColumns) -> bytes:
    """The extract of a grid's file for some rows of latitude and longitude. Raises `Refused`."""
    limits.check_file_size(path.stat().st_size)
    form, log, entries = format_of(path), ProblemLog(), named.entries()
    grid = Grib(path, positions) if form == "GRIB" else NetCDF(path, positions, entries, log)
    switched_off = named.switched_off()
    try:
        with _ONE_AT_A_TIME:
            fields = [f for f in grid.fields() if VARIABLES[f.column].key not in switched_off]
    except (Refused, MemoryError):
        raise
    except Exception as error:  # The libraries raise errors of many kinds for a damaged file.
        cause = getattr(error, "strerror", None) or error
        text = tr("is {form} that is damaged or cut short ({cause})", form=form, cause=cause)
        raise Refused(text) from None
    heights = [field.values for field in fields if field.column == "altitude_m"]
    fields = [field for field in fields if field.column != "altitude_m"]
    cells, columns = grid.cells, {}
    if heights and len(heights[0]) and not fields:
        message = tr("holds only the terrain, which counts only in a file that has weather too")
        raise Refused(message)
    if cells is None or (len(cells.flat) and not fields):
        advice = tr(
            "holds no weather for near the ground. In NetCDF, give each variable its CF "
            "standard_name, or name it under [forecasts.columns]"
        )
        raise Refused("; ".join(problem.text for problem in log.problems()[:2]) or advice)
    altitude_m = heights[0] if heights else np.full(len(cells.flat), np.nan)
    if len(cells.flat):
        columns = weather_of(fields, grid.turn_deg, log)
    issued, time = (columns.pop(name, np.empty(0)) for name in ("issued", "time"))
    kept = np.arange(len(cells.flat))
    if len(kept) * len(time) > _WHOLE_ROWS:
        kept = cells.serving(positions)
    about = {
        "of": cells.of,
        "cells": [values[kept].tolist() for values in (*cells[1:], altitude_m)],
        "problems": log.problems(),
        "matched": getattr(grid, "matched", []),
    }
    rows = {"time": np.tile(time, len(kept)), "issued_time": np.tile(issued, len(kept))}
    for name, values in sorted(columns.items()):
        by_cell = values[:, kept].T if values.ndim > 1 else np.tile(values, len(kept))
        rows[name] = by_cell.ravel().astype(np.float32)
    content = io.BytesIO()
    pq.write_table(pa.table(rows), content, compression="zstd")
    heading = f"{file_digest(path)[:16]}\n{json.dumps(about)}\n"
    return EXTRACT + heading.encode() + content.getvalue()


def rows_of(
    extract: bytes, positions: np.ndarray | None, own_name: str
) -> tuple[list[SeriesRows], Summary]:
    """The rows of the cells that serve the positions, as the reader gives those of a table.

    With no positions, it is all cells. A grid of one cell has the name of its file, as any
    forecast for one place has.
    """
    _, heading, content = extract.split(b"\n", 2)
    about = json.loads(heading)
    *placed, altitude_m = map(np.array, about["cells"])
    cells = Cells(about["of"], *placed)
    stored = pq.read_table(pa.py_buffer(content))
    names = {}
    for at in range(len(cells.flat)) if positions is None else cells.serving(positions):
        name = own_name if cells.of == 1 else NAME
        height = f",{round(altitude_m[at])}" if -500 <= altitude_m[at] <= 9000 else ""
        names[f"{name} @{cells.latitude[at]:.4f},{cells.longitude[at]:.4f}{height}"] = at
    problems = [Problem(*each) for each in about["problems"]]
    summary = Summary(problems, cells.of == 1, False, about["matched"])
    if not names:
        return [], replace(summary, problems=[Problem(None, _NO_SITE)])
    ordered, moments = sorted(names), len(stored) // len(cells.flat)
    firsts = moments * np.array([names[name] for name in ordered])
    stored = stored.take((firsts[:, None] + np.arange(moments)).ravel())
    columns, is_filled = {}, np.zeros(len(stored), bool)
    for name in stored.column_names:
        values = stored[name].to_numpy().astype(float)
        if name.endswith("time"):
            micros = np.nan_to_num(values).round().astype(np.int64) * 1_000_000
            columns[name] = np.where(np.isnan(values), NO_TIME, micros)
        else:
            columns[name] = values.round(_DECIMALS)
            is_filled |= ~np.isnan(values) & (not name.endswith("hours"))
    rows = SeriesRows(ordered, moments * np.arange(len(ordered) + 1), columns).where(is_filled)
    return [rows] if rows.size else [], summary


def read_grid(path: Path, named: WeatherColumns, positions: np.ndarray) -> pd.DataFrame:
    """The rows for some positions, or with none those of every cell of a small grid."""
    extract = cut(path, positions, named)
    parts, summary = rows_of(extract, positions if len(positions) else None, stem(path))
    if not parts:
        raise Refused(_NO_SITE)
    frame = parts[0].frame().dropna(axis=1, how="all")
    frame.attrs["problems"] = summary.problems
    return frame


def describe_grid(path: Path, settings: Settings) -> tuple[str, bool]:
    """What `spanwatch inspect` says of a grid, and whether it can be read."""
    lines = [f"{path.name}, read as a gridded forecast in {format_of(path)}", ""]
    try:
        frame = read_grid(path, settings.forecasts.columns, settings.positions())
    except Refused as refusal:
        return "\n".join([*lines, f"Refused: {path.name}: {refusal.cause}"]), False
    names = frame.pop("series").unique()
    lines.append(f"Cells: {len(names):,}, such as {names[0]}")
    lines += [f"  {name}: {values.min()} to {values.max()}" for name, values in frame.items()]
    return "\n".join([*lines, *(problem.text for problem in frame.attrs["problems"])]), True
