"""Each terminal's data files: its record for `terminal.js`, and its events for `event.js`."""

import time
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import pandas as pd

from spanwatch.icing.paper import PARAMETERS
from spanwatch.language import translate
from spanwatch.reports import charts, paths
from spanwatch.reports.files import write_parts
from spanwatch.reports.icing_record import READING_COLUMNS, Record, records
from spanwatch.reports.series import clock
from spanwatch.settings.project import Settings

EVENTS_PER_PART = 10
_OF_TERMINALS = "WHERE terminal IN (SELECT unnest(?::VARCHAR[]))"
# For the tables that `by_terminal` takes. Each is given the list of terminals.
QUERIES = {
    table: f"SELECT {columns} FROM {table} {_OF_TERMINALS}"
    for table, columns in {
        "icing_readings": ", ".join(["terminal", *READING_COLUMNS]),
        "icing_events": "*",
        "icing_features": "*",
        "icing_event_curves": "terminal, event_id, d",
        "icing_terminals": "terminal, source, step_minutes, breaks, zero_band_mm, offset_mm",
    }.items()
}


class Plotted(NamedTuple):
    """A terminal's readings, and its rows of the other tables in `QUERIES`."""

    terminal: str
    record: Record
    rows: dict[str, list[dict[str, Any]]]


def by_terminal(terminals: list[str], tables: dict[str, pd.DataFrame], zone: str) -> list[Plotted]:
    """Share out the rows of many terminals, since a frame for each would be slow."""
    small = QUERIES.keys() - {"icing_readings"}
    rows: dict[str, Any] = {terminal: {table: [] for table in small} for terminal in terminals}
    for table in small:
        names = tables[table].columns.tolist()
        for cells in tables[table].to_numpy(na_value=None).tolist():
            row = dict(zip(names, cells, strict=True))
            rows[row["terminal"]][table].append(row)
    own = zip(terminals, records(terminals, tables["icing_readings"], zone), strict=True)
    return [Plotted(terminal, record, rows[terminal]) for terminal, record in own]


def write_plots(
    folder: Path, plotted: Plotted, settings: Settings
) -> tuple[list[Path], dict[str, Any]]:
    """Write a terminal's record, and every event, accepted or not, with the readings around it.

    Returns the files, and for each season a value that changes only if its readings or events do.
    """
    (terminal, record, rows), zone = plotted, ZoneInfo(settings.zone)
    features = {row["event_id"]: row for row in rows["icing_features"]}
    curves = {row["event_id"]: row["d"] for row in rows["icing_event_curves"]}
    listed, plots = [], []
    for event in sorted(rows["icing_events"], key=_span):
        plot = record.event(*_span(event))
        counts = {name: plot.pop(name) for name in ("readings", "tally")}
        if shape := features.get(event["event_id"]):
            plot["parameters"] = {name: round(shape[name], 4) for name in PARAMETERS}
            plot["curve"] = charts.values(curves[event["event_id"]])
        listed.append(_described(event, settings) | counts)
        plots.append(plot)
    seasons, contents = record.seasons(settings.season_start_month), {}
    for season in seasons:
        events = [event for event in listed if event["season"] == season["season"]]
        contents[season["season"]] = season.pop("checksum"), season["tally"], events
    parts: list[dict[str, Any]] = [
        {"plots": plots[first : first + EVENTS_PER_PART]}
        for first in range(0, max(len(plots), 1), EVENTS_PER_PART)
    ]
    parts[0].update(
        terminal=terminal,
        events=listed,
        perPart=EVENTS_PER_PART,
        seasons=seasons,
        kinds=record.kinds,
        quality=next(iter(rows["icing_terminals"]), {}),
        written=datetime.fromtimestamp(int(time.time()), zone).isoformat(),
        newest=datetime.fromtimestamp(record.seconds[-1], zone).isoformat() if seasons else None,
    )
    return write_parts(folder, partial(paths.terminal_data, terminal), parts), contents


def _span(event: dict[str, Any]) -> tuple[int, int]:
    return int(event["start_time"].timestamp()), int(event["end_time"].timestamp())


def _described(event: dict[str, Any], settings: Settings) -> dict[str, Any]:
    """What the viewer says of a row of `icing_events`."""
    hours, peak = charts.values([event["hours"], event["peak_mm"]], 1)
    return {
        "id": event["event_id"],
        "season": event["season"],
        "start": clock(event["start_time"], settings.zone),
        "end": clock(event["end_time"], settings.zone),
        "hours": hours,
        "peak": peak,
        "peakTime": clock(event["peak_time"], settings.zone),
        "atLeast": event["at_least"] is True,
        "status": event["status"],
        "reason": translate(event["reason"] or "", settings.language),
        "review": event["review"] or "",
        "reviewNote": event["review_note"] or "",
    }
