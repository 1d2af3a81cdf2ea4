"""A station's report: its record, whether its models can be trusted, and its studies.

Its present rating, warnings and forecast are not in the page, which takes them from `site_files`.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from spanwatch.reports import charts, paths, thermal_figures
from spanwatch.reports.files import Query, pack_series, write_parts
from spanwatch.reports.pages import write_page
from spanwatch.reports.series import gap_seconds, wall_seconds
from spanwatch.reports.station_limits import spells, with_loading
from spanwatch.reports.studies import read_studies, with_model_names
from spanwatch.settings.project import Settings
from spanwatch.tables.thermal import FLAG_COLUMNS
from spanwatch.thermal.twin.parameters import PARAMETERS, SECTORS

TILE_ROWS = 6000  # in each file that a zoomed plot loads
# A terminal may share the station's name, and a failure to write this very page is over.
_OWN = "key = ? AND starts_with(step, 'thermal_')"
_RECORD = """
    SELECT time, current_a, current_flag, conductor_temp_c, conductor_temp_flag, estimate_c,
        upper_c, rating_a, ieee738_a, ambient_adjusted_a, static_a
    FROM (FROM thermal_readings WHERE station = $1)
    LEFT JOIN (FROM thermal_estimates WHERE station = $1) USING (time)
    LEFT JOIN (FROM thermal_ratings WHERE station = $1) USING (time) ORDER BY time"""
# How often each logged quantity was missing or faulty.
_FAULTS = ", ".join(
    f"""{{quantity: '{charts.quantity(column)[0]}', readings: count({column}), flags: count({flag}),
        missing: count_if({flag} = 'missing'), dropouts: count_if({flag} = 'dropout'),
        stuck: count_if({flag} = 'stuck'), spikes: count_if({flag} = 'spike')}}"""
    for column, flag in FLAG_COLUMNS.items()
)
_QUALITY = f"""
    SELECT *, flags - missing - dropouts - stuck - spikes AS other
    FROM (SELECT unnest([{_FAULTS}], recursive := true) FROM thermal_readings WHERE station = ?)
    WHERE readings > 0"""


def read_station(station: str, query: Query, zone: str) -> dict[str, Any]:
    """All that the page needs of the warehouse, which can then be closed while it is drawn."""

    def rows(table: str, columns: str = "*", rest: str = "ORDER BY ALL") -> pd.DataFrame:
        return query(f"SELECT {columns} FROM {table} WHERE station = ? {rest}", [station])

    counted = "count(*) AS rows, 100 * count(*) / sum(count(*)) OVER () AS share_pct"
    highest = "max(estimate_c) AS estimate_c, max(upper_c) AS upper_c"
    own = [station]
    return {
        "record": query(_RECORD, own),
        "predictions": rows("thermal_predictions", "* EXCLUDE (station)", "ORDER BY time"),
        "metrics": with_model_names(rows("thermal_metrics")),
        "parameters": rows("thermal_parameters"),
        "capability": rows("thermal_capability"),
        "verdict": _first(rows("thermal_verdicts")),
        "capacity": _first(rows("thermal_capacity")),
        "folds": rows("thermal_folds"),
        "estimated_by": with_model_names(
            rows("thermal_estimates", f"model, {counted}, {highest}", "GROUP BY model")
        ),
        "bases": rows(
            "thermal_ratings",
            f"basis, flag, {counted}, avg(rating_a) AS mean_a, min(rating_a) AS lowest_a",
            "GROUP BY basis, flag ORDER BY rows DESC, basis, flag",
        ),
        "trained_pct": rows("thermal_ratings", "100 * avg(in_training::INT)").iloc[0, 0],
        "studies": read_studies(query, station, zone),
        "quality": query(_QUALITY, own).fillna(0),
        "models": with_model_names(rows("thermal_models")),
        "notes": query(f"SELECT DISTINCT note FROM run_notes WHERE {_OWN} ORDER BY 1", own),
        "failures": query(f"SELECT step, error FROM run_failures WHERE {_OWN} ORDER BY 1", own),
    }


def draw_station(
    folder: Path, station: str, tables: dict[str, Any], settings: Settings, studies_stale: bool
) -> list[Path]:
    """Write a station's page, and the readings that its plots load when they are zoomed."""
    zone, site = settings.zone, settings.station(station)
    record = with_loading(tables["record"], settings.station_periods(station))
    predictions = tables["predictions"].merge(record[["time", "limit_c"]], "left", "time")
    parameters, sectors = _split_parameters(tables["parameters"])
    rated = record["rating_a"].notna().any()
    figures = {
        "shelter": thermal_figures.wind_by_direction(sectors),
        "folds": thermal_figures.fold_errors(tables["metrics"]),
        "errors": thermal_figures.error_distributions(predictions),
        "measured": thermal_figures.measured_and_estimated(predictions, zone),
        "estimates": thermal_figures.estimates(record, site.max_temp_c, zone),
        "ratings": thermal_figures.ratings(record, zone) if rated else None,
        "capability": thermal_figures.capability(tables["capability"]),
    }
    files = []
    for name, frame in (("measured", predictions), ("estimates", record), ("ratings", record)):
        stem = f"data/stations/{paths.slug(station)}/{name}"
        files += _write_tiles(folder, stem, figures[name], frame, zone)
    page = write_page(
        folder,
        paths.station_page(station),
        "station.html",
        settings,
        **(tables | {"record": record, "parameters": parameters}),
        plots=True,
        station=station,
        site=site,
        over_limit=spells(record, "hottest_c", "limit_c"),
        over_rating=spells(record, "current_a", "allowed_a"),
        figures=figures,
        studies_stale=studies_stale,
    )
    return [page, *files]


def _write_tiles(
    folder: Path, stem: str, figure: charts.Figure | None, frame: pd.DataFrame, zone: str
) -> list[Path]:
    """Write the rows behind a figure, whose traces name their columns in `meta`, and tell it."""
    name_of, parts = f"{stem}.{{}}.js".format, []
    if figure and len(frame) > 2 * thermal_figures.OUTLINE_BUCKETS:
        seconds, tiles = wall_seconds(frame["time"], zone), []
        columns = {each["meta"]: frame[each["meta"]].to_numpy(float) for each in figure["data"]}
        for tile, start in enumerate(range(0, len(frame), TILE_ROWS)):
            rows = slice(start, start + TILE_ROWS)
            parts.append(pack_series(seconds[rows], {name: y[rows] for name, y in columns.items()}))
            tiles.append([name_of(tile), int(seconds[rows].min()), int(seconds[rows].max())])
        gaps = {name: gap_seconds(seconds[np.isfinite(y)]) for name, y in columns.items()}
        figure["layout"]["meta"] = {"tiles": tiles, "gaps": gaps}
    return write_parts(folder, name_of, parts)


def _first(frame: pd.DataFrame) -> dict[str, Any] | None:
    return frame.to_dict("records")[0] if len(frame) else None


def _split_parameters(parameters: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The parameters in the twin's own order, and apart from them the factors by wind direction."""
    order = {parameter.name: position for position, parameter in enumerate(PARAMETERS)}
    ordered = parameters.sort_values("parameter", key=lambda names: names.map(order), kind="stable")
    sector = ordered["parameter"].map({f"wind_from_{name}": name for name in SECTORS})
    return ordered[sector.isna()], ordered.assign(sector=sector)[sector.notna()]
