"""Each terminal's data files: its record for `terminal.js`, and its events for `event.js`."""

import time
from collections import defaultdict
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
QUERIES = {
    "icing_readings": f"SELECT terminal, {READING_COLUMNS} FROM icing_readings {_OF_TERMINALS}",
    "icing_events": f"""FROM icing_events LEFT JOIN icing_features USING (event_id, terminal)
        LEFT JOIN (SELECT event_id, d FROM icing_event_curves) USING (event_id) {_OF_TERMINALS}""",
    "icing_terminals": f"""SELECT terminal, source, step_minutes, breaks, zero_band_mm, offset_mm
        FROM icing_terminals {_OF_TERMINALS}""",
}


class Plotted(NamedTuple):
    terminal: str
    record: Record
    events: list[dict[str, Any]]
    quality: list[dict[str, Any]]  # its one row of `icing_terminals`


def by_terminal(terminals: list[str], tables: dict[str, pd.DataFrame], zone: str) -> list[Plotted]:
    """Share out what `QUERIES` give for many terminals, since a frame for each would be slow."""
    events, quality = _rows(tables["icing_events"]), _rows(tables["icing_terminals"])
    own = zip(terminals, records(terminals, tables["icing_readings"], zone), strict=True)
    return [Plotted(name, record, events[name], quality[name]) for name, record in own]


def _rows(frame: pd.DataFrame) -> dict[str, list[dict[str, Any]]]:
    names, rows = frame.columns.tolist(), defaultdict(list)
    for cells in frame.to_numpy(na_value=None).tolist():
        rows[cells[names.index("terminal")]].append(dict(zip(names, cells, strict=True)))
    return rows


def write_plots(
    folder: Path, plotted: Plotted, settings: Settings
) -> tuple[list[Path], dict[str, Any]]:
    """Write a terminal's record, and every event, accepted or not, with the readings around it.

    Returns the files, and for each season a value that changes only if its readings or events do.
    """
    terminal, record, zone = plotted.terminal, plotted.record, ZoneInfo(settings.zone)
    listed, plots = [], []
    for event in sorted(plotted.events, key=_span):
        plot = record.event(*_span(event))
        counts = {name: plot.pop(name) for name in ("readings", "tally")}
        if event.get("d") is not None:
            plot["parameters"] = {name: round(event[name], 4) for name in PARAMETERS}
            plot["curve"] = charts.values(event["d"])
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
        quality=next(iter(plotted.quality), {}),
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
