"""Copies of the current results as Parquet, which anyone can hold open without blocking a run."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import duckdb

from spanwatch.disk import replacing

FOLDER = "current"
_WHOLE = (
    "icing_lines",
    "icing_watch_list",
    "icing_outlook",
    "icing_forecasts",
    "icing_deicing",
    "icing_incidents",
    "icing_events",
    "thermal_incidents",
)
_FORECASTS = "thermal_forecast_ratings"  # by far the longest, and made only once an hour or less


def write_current(
    folder: Path, warehouse: duckdb.DuckDBPyConnection, ratings: Mapping[str, str]
) -> list[Path]:
    """Each file is replaced at once, so a reader sees all of the old one or all of the new.

    ratings: the queries for each "station" and "circuit".
    """
    queries = {table: f"FROM {table}" for table in (*_WHOLE, _FORECASTS)}
    queries |= {f"{owner}_ratings": query for owner, query in ratings.items()}
    files = {name: folder / FOLDER / f"{name}.parquet" for name in queries}
    ((version,),) = warehouse.execute(
        "SELECT coalesce(sum(hash(f)), 0)::VARCHAR FROM fingerprints f WHERE step = ?", [_FORECASTS]
    ).fetchall()
    with suppress(duckdb.Error):  # if the file is missing or damaged
        stamped = "FROM parquet_kv_metadata(?) WHERE value = encode(?)"
        if warehouse.execute(stamped, [str(files[_FORECASTS]), version]).fetchall():
            del queries[_FORECASTS]
    for name, query in queries.items():
        # Ratings seldom repeat, so the search for a dictionary of them can end early.
        options = "FORMAT parquet, DICTIONARY_SIZE_LIMIT 10000"
        if name == _FORECASTS:
            options += f", KV_METADATA {{version: '{version}'}}"
        with replacing(files[name]) as draft:
            warehouse.execute(f"COPY ({query}) TO ? ({options})", [str(draft)])
    return list(files.values())
