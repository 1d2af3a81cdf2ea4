"""Each terminal's data files: its record for `terminal.js`, and its events for `event.js`."""

import time
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import pandas as pd

from spanwatch.icing.paper import PARAMETERS
from spanwatch.language import translate
from spanwatch.reports import charts, paths
from spanwatch.reports.files import write_parts
from spanwatch.reports.icing_record import READING_COLUMNS, Record
from spanwatch.reports.series import clock
from spanwatch.settings.project import Settings

_Frames = dict[str, pd.DataFrame]  # by the names in `QUERIES`

EVENTS_PER_PART = 10
_OF_TERMINALS = "WHERE terminal IN (SELECT unnest(?::VARCHAR[]))"
QUERIES = {
    "icing_readings": f"SELECT terminal, {READING_COLUMNS} FROM icing_readings {_OF_TERMINALS}",
    "icing_events": f"""FROM icing_events LEFT JOIN icing_features USING (event_id, terminal)
        LEFT JOIN (SELECT event_id, d FROM icing_event_curves) USING (event_id) {_OF_TERMINALS}""",
    "icing_terminals": f"""SELECT terminal, source, step_minutes, breaks, zero_band_mm, offset_mm
        FROM icing_terminals {_OF_TERMINALS}""",
}


def by_terminal(terminals: list[str], tables: _Frames) -> Iterator[tuple[str, _Frames]]:
    """Share out many terminals' rows. None is converted here, where a fault would stop them all."""
    rows = {table: frame.groupby("terminal").indices for table, frame in tables.items()}
    for name in terminals:
        yield name, {table: tables[table].take(rows[table].get(name, [])) for table in tables}


def _rows(frame: pd.DataFrame) -> list[dict[str, Any]]:
    names = frame.columns.tolist()
    return [dict(zip(names, row, strict=True)) for row in frame.to_numpy(na_value=None).tolist()]


def write_terminal(
    folder: Path, terminal: str, tables: _Frames, settings: Settings
) -> tuple[list[Path], dict[str, Any]]:
    """Write a terminal's record, and every event, accepted or not, with the readings around it.

    Returns the files, and for each season a value that changes only if its readings or events do.
    """
    record, zone = Record(tables["icing_readings"], settings.zone), ZoneInfo(settings.zone)
    listed, plots = [], []
    for event in sorted(_rows(tables["icing_events"]), key=_span):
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
        quality=next(iter(_rows(tables["icing_terminals"])), {}),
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
