"""Each terminal's data files: its record for `terminal.js`, and its events for `event.js`."""

import time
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
from spanwatch.reports.record import READING_COLUMNS, Record
from spanwatch.reports.series import clock
from spanwatch.settings.project import Settings

EVENTS_PER_PART = 10
# The tables that `write_terminal` takes a terminal's rows of, and the columns that it needs.
SOURCES = {
    "icing_readings": READING_COLUMNS,
    "icing_events": None,
    "icing_features": None,
    "icing_event_curves": ("event_id", "d"),
    "icing_terminals": ("source", "step_minutes", "breaks", "zero_band_mm", "offset_mm"),
}


def write_terminal(
    folder: Path, terminal: str, tables: dict[str, pd.DataFrame], settings: Settings
) -> tuple[list[Path], dict[str, Any]]:
    """Write a terminal's record, and every event, accepted or not, with the readings around it.

    Returns the files, and for each season a value that changes only if its readings or events do.
    """
    record, zone = Record(tables["icing_readings"], settings.zone), ZoneInfo(settings.zone)
    features = {row["event_id"]: row for row in _rows(tables["icing_features"])}
    curves = {row["event_id"]: row["d"] for row in _rows(tables["icing_event_curves"])}
    listed, plots = [], []
    for event in sorted(_rows(tables["icing_events"]), key=_span):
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
        quality=next(iter(_rows(tables["icing_terminals"])), {}),
        written=datetime.fromtimestamp(int(time.time()), zone).isoformat(),
        newest=datetime.fromtimestamp(record.seconds[-1], zone).isoformat() if seasons else None,
    )
    return write_parts(folder, partial(paths.terminal_data, terminal), parts), contents


def _rows(frame: pd.DataFrame) -> list[dict[str, Any]]:
    # A tenth of the cost of `to_dict`, and a fleet has thousands of calls.
    names = frame.columns.tolist()
    return [dict(zip(names, row, strict=True)) for row in frame.to_numpy(na_value=None).tolist()]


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
