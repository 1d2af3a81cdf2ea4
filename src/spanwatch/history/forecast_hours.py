"""Load the newest weather forecast of many stations at once, straight into arrays."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from spanwatch.history.index import History
from spanwatch.history.readings import Readings
from spanwatch.history.versions import Piece, Version
from spanwatch.thermal.ratings.forecast_hours import Forecast, Hours


def load_hours(
    history: History, pieces: Mapping[str, list[Piece]], zone: str
) -> dict[str, tuple[Hours, bool]]:
    """Each station's hours, and whether their zone is known. Pieces come oldest file first."""
    wanted: dict[Version, set[str]] = defaultdict(set)
    for piece in (piece for ours in pieces.values() for piece in ours):
        wanted[piece.version].add(piece.series)
    files = {version: _read(history, version, names) for version, names in wanted.items()}
    shared: dict[tuple[Piece, ...], tuple[Hours, bool]] = {}
    for ours in map(tuple, pieces.values()):
        if ours and ours not in shared:
            parts = [files[piece.version][piece.series] for piece in ours]
            rows = Forecast._make(map(np.concatenate, zip(*parts, strict=True)))
            known = not any(piece.version.zone_assumed for piece in ours)
            shared[ours] = Hours.of(rows, zone, _issue(ours)), known
    return {station: shared[tuple(ours)] for station, ours in pieces.items() if ours}


def _issue(pieces: tuple[Piece, ...]) -> float:
    """When a forecast that does not say was issued: no later than its first row or its file.

    Of several files it is the newest that counts, unless that only carries on where another ends.
    """
    newest = max(pieces, key=lambda piece: piece.first)
    written = newest.version.modified_ns / 1e9
    return min(newest.first, max(written, min(piece.first for piece in pieces)))


def _read(history: History, version: Version, names: set[str]) -> dict[str, Forecast]:
    readings = Readings(history.parquet(version))
    tables = {name: readings.table(name) for name in sorted(names)}
    table = pa.concat_tables(tables.values())

    def values(name: str) -> np.ndarray:
        if name not in table.column_names:
            return np.full(len(table), np.nan)
        if name.endswith("time"):
            return table[name].cast(pa.int64()).to_numpy() / 1e6
        return table[name].to_numpy()

    assumed = np.zeros(len(table), bool)
    if "wind_source" in table.column_names:
        assumed = table["wind_source"].is_valid().to_numpy()
    rows, series, start = Forecast._make([*map(values, Forecast._fields[:-1]), assumed]), {}, 0
    for name, ours in tables.items():
        series[name] = rows.rows(slice(start, start := start + len(ours)))
    return series
