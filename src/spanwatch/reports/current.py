"""Copies of the current results as Parquet, which anyone can hold open without blocking a run."""

from pathlib import Path

from duckdb import DuckDBPyConnection

from spanwatch.disk import replacing
from spanwatch.tables import latest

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
    "thermal_forecast_ratings",
)


def write_current(folder: Path, warehouse: DuckDBPyConnection) -> list[Path]:
    """Each file is replaced at once, so a reader sees all of the old one or all of the new."""
    queries = {table: f"FROM {table}" for table in _WHOLE}
    queries |= {f"{owner}_ratings": latest.ratings(owner) for owner in latest.OWNERS}
    files = [folder / FOLDER / f"{name}.parquet" for name in queries]
    for file, query in zip(files, queries.values(), strict=True):
        with replacing(file) as draft:
            # Ratings seldom repeat, so the search for a dictionary of them can end early.
            warehouse.execute(
                f"COPY ({query}) TO ? (FORMAT parquet, DICTIONARY_SIZE_LIMIT 10000)", [str(draft)]
            )
    return files
