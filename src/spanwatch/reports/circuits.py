"""The pages of circuits: the lowest rating among the spans and equipment of each."""

from pathlib import Path

import pandas as pd

from spanwatch.reports import paths, thermal_figures
from spanwatch.reports.files import Query
from spanwatch.reports.pages import existing, write_page
from spanwatch.reports.present import Present
from spanwatch.settings.project import Settings

MOST_PLOTS = 20


def write_circuits(folder: Path, present: Present) -> Path:
    """The ratings in force. The page shows one circuit in full where its address names one."""
    settings = present.settings
    members = pd.DataFrame(
        [
            (circuit, station, settings.station(station).equipment_limit_a)
            for circuit, stations in sorted(present.members.items())
            for station in stations
        ],
        columns=["circuit", "station", "equipment_limit_a"],
    )
    return write_page(
        folder,
        paths.CIRCUITS_PAGE,
        "circuits.html",
        settings,
        plots=bool(present.names["circuit"]),
        present=present,
        members=members.join(present.stations.set_index("station"), on="station"),
        history=existing(folder, paths.CIRCUIT_HISTORY_PAGE),
    )


def write_circuit_history(folder: Path, query: Query, settings: Settings) -> list[Path]:
    """What has limited each circuit, and its ratings over the whole record."""
    limits = query(
        """SELECT circuit, limited_by, limit_kind, avg(rating_a) AS mean_a,
            100 * count(*) / sum(count(*)) OVER (PARTITION BY circuit) AS share_pct,
            max(time) FILTER (NOT forecast) AS newest
        FROM thermal_circuit_ratings
        WHERE NOT forecast OR circuit NOT IN (
            SELECT DISTINCT circuit FROM thermal_circuit_ratings WHERE NOT forecast)
        GROUP BY circuit, limited_by, limit_kind
        ORDER BY circuit, share_pct DESC, limited_by, limit_kind"""
    )
    logged, figures = limits.dropna(subset="newest")["circuit"].unique(), {}
    for circuit in logged[:MOST_PLOTS]:
        ratings = query(
            """SELECT time, rating_a FROM thermal_circuit_ratings
            WHERE circuit = ? AND NOT forecast ORDER BY time""",
            [circuit],
        )
        figures[circuit] = thermal_figures.circuit_rating(ratings, settings.zone)
    page = write_page(
        folder,
        paths.CIRCUIT_HISTORY_PAGE,
        "circuit_history.html",
        settings,
        plots=bool(figures),
        newest=limits["newest"].max(),
        limits=limits,
        figures=figures,
        logged=len(logged),
    )
    return [page]
