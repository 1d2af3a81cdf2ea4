"""What the pages show of icing events, read from the tables."""

from datetime import datetime
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from spanwatch.icing import paper
from spanwatch.reports import paths
from spanwatch.reports.files import Query
from spanwatch.settings.icing import OFF_SEASON_HOURS
from spanwatch.settings.project import Settings

IN_SEASON = "($1::VARCHAR IS NULL OR season = $1)"
# The events that have a type, with their parameters and curves.
TYPED_EVENTS = """icing_events JOIN icing_features USING (event_id, terminal)
    JOIN icing_event_curves USING (event_id, terminal)
    JOIN (SELECT event_id, type FROM icing_clusters) USING (event_id)"""
# The flag that each count of faults in `icing_terminals` stands for.
_FAULTS = {
    "missing": "missing",
    "out_of_range": "out_of_range",
    "spikes": "spike",
    "dropouts": "dropout",
    "stuck": "stuck",
    "implausible": "implausible",
}


def read_events(folder: Path, query: Query, season: str | None, settings: Settings) -> pd.DataFrame:
    """A season's events, or the archive's, thickest first, with their types and addresses."""
    events = query(
        f"""SELECT event_id, terminal, season, start_time, hours, peak_mm, status, reason,
            at_least IS TRUE AS at_least, replace(status, '_', ' ') AS state,
            nullif(bridged_hours, 0) AS bridged_hours,
            CASE WHEN maybe_melted THEN 'melted?' WHEN regrown_mm > 0 THEN 'melted' END AS melted,
            review, type, stability, distance, CASE WHEN far THEN 'far' END AS far,
            coalesce(type || ': ' || name, replace(status, '_', ' ')) AS outcome
        FROM icing_events LEFT JOIN icing_clusters USING (event_id)
        WHERE {IN_SEASON} ORDER BY peak_mm DESC NULLS LAST, event_id""",
        [season],
    )
    events["design_pct"] = 100 * events["peak_mm"] / _design_mm(events, settings)
    events["stability_pct"] = 100 * events["stability"]
    events["address"] = _addresses(folder, events)
    return events


def _addresses(folder: Path, events: pd.DataFrame) -> list[str | None]:
    """Each event's address in the viewer, if its terminal's plots have been written."""
    pages = {
        name: f"{paths.EVENT_PAGE}#{paths.slug(name)}"
        for name in events["terminal"].unique()
        if (folder / paths.terminal_data(name)).exists()
    }
    # An event in progress gets a new id with each reading. No id means the latest event.
    rows = zip(*(events[name].tolist() for name in ("terminal", "event_id", "status")), strict=True)
    return [
        pages[name] + ("" if status == "in_progress" else f"/{event}") if name in pages else None
        for name, event, status in rows
    ]


def _design_mm(events: pd.DataFrame, settings: Settings) -> np.ndarray:
    """The design thickness that held when each event began."""
    design = np.full(len(events), np.nan)
    began = events["start_time"].to_numpy("datetime64[s]").view(np.int64)
    for name, rows in events.groupby("terminal").indices.items():
        for start, site in settings.terminal_periods(name):
            design[rows[began[rows] >= start]] = site.design_thickness_mm or np.nan
    return design


def summarise(events: pd.DataFrame) -> dict[str, Any]:
    """The headline figures of `read_events`' rows."""
    counts = events["type"].value_counts()
    return {
        "events": len(events),
        "accepted": int((events["status"] == "accepted").sum()),
        "terminals": events["terminal"].nunique(),
        "worst": events.iloc[0] if len(events) else None,
        "longest_hours": events["hours"].max(),
        "with_design": int(events["design_pct"].notna().sum()),
        "over_design": int((events["design_pct"] >= 100).sum()),
        "types": [
            (kind, name, int(counts.get(kind, 0))) for kind, name in paper.TYPE_NAMES.items()
        ],
    }


def types_by(events: pd.DataFrame, column: str) -> pd.DataFrame:
    """The count of each type, and the thickest ice, for each terminal or season."""
    marks = {kind: events["type"].isin([kind]) for kind in paper.TYPE_NAMES}
    marked = pd.DataFrame({**marks, "unclassified": events["type"].isna(), "events": 1})
    marked["hours"] = events["hours"]
    if events["design_pct"].notna().any():
        marked["over_design"] = events["design_pct"] >= 100
    counts = marked.groupby(events[column]).sum()
    worst = events.drop_duplicates(column).set_index(column)[["peak_mm", "at_least"]]
    iced = events.groupby(column)["terminal"].nunique().rename("terminals")
    return worst.join([counts, iced]).reset_index()


def read_quality(query: Query, season: str | None, settings: Settings) -> pd.DataFrame:
    """Each terminal's faulty and missed readings in a season or in all, those with most first."""
    source, bounds, faulty = "icing_terminals", [], " + ".join(_FAULTS)
    if season:
        counts = ", ".join(f"count_if(flag = '{f}') AS {name}" for name, f in _FAULTS.items())
        # Faults that were not repaired lie inside the outages, and must not count twice.
        source = f"""(SELECT * EXCLUDE (lost),
                greatest(round(lost) - ({faulty} - repaired) - backlog, 0) AS missed
            FROM (SELECT terminal, count(*) AS readings, {counts},
                max(time) AS last_time,
                count(thickness_mm) FILTER (flag IN {(*_FAULTS.values(),)}) AS repaired,
                count_if(flag = 'tare_step') AS tare_steps,
                count_if(flag = 'backlog') AS backlog
            FROM (SELECT terminal, time, thickness_mm, coalesce(flag, '') AS flag
                FROM icing_readings WHERE time >= $1 AND time < $2) GROUP BY terminal)
            LEFT JOIN (SELECT terminal,
                    sum(epoch(end_time - start_time) / 60 / step_minutes - 1) AS lost
                FROM icing_outages JOIN icing_terminals USING (terminal)
                WHERE end_time >= $1 AND end_time < $2
                    AND epoch(end_time - start_time) < 3600 * {OFF_SEASON_HOURS}
                GROUP BY terminal) USING (terminal))"""
        year, zone = int(season[:4]), ZoneInfo(settings.zone)
        month = settings.season_start_month
        bounds = [datetime(y, month, 1, tzinfo=zone) for y in (year, year + 1)]
    return query(
        f"""SELECT *, 100 * ({faulty} + missed) / greatest(readings + missed, 1) AS faulty_pct
        FROM {source} ORDER BY faulty_pct DESC, terminal""",
        bounds,
    )


def read_layers(query: Query) -> pd.DataFrame:
    def listed(column: str) -> str:
        return f"array_to_string(list_transform({column}, lambda x: printf('%.2f', x)), ', ')"

    return query(
        f"""SELECT layer, branch || ': ' || name AS branch, events, silhouette,
            chance_silhouette, replace(parameters, ',', ', ') AS parameters,
            {listed("centroid")} AS centroid, {listed("published")} AS published,
            CASE WHEN fitted THEN 'fitted' ELSE 'published' END AS basis
        FROM icing_layers ORDER BY layer, branch"""
    )
