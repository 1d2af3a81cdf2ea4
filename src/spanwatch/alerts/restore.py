"""Find the open incidents in the record of messages, where no list of them has been kept."""

from collections.abc import Iterable, Mapping
from datetime import datetime

from spanwatch.alerts.lifecycle import ENDINGS, HAZARDS, Incident, hazard
from spanwatch.alerts.sightings import Row


def open_incidents(messages: Iterable[Row], read: Mapping[str, datetime]) -> list[Incident]:
    """Replay messages, oldest first. Each hold starts afresh, from the site's newest reading."""
    incidents: dict[str, Incident] = {}
    for row in messages:
        before = incidents.pop(row["incident_id"], None)
        if row["event"] not in ENDINGS:
            seen = read.get(row["site"], row["time"])
            incidents[row["incident_id"]] = incident_of(row, before, seen)
    return list(incidents.values())


def incident_of(row: Row, before: Incident | None, seen: datetime) -> Incident:
    level, mm = row["level"], row.get("now_mm")
    return Incident(
        site=row["site"],
        kind=row["kind"],
        incident_id=row["incident_id"],
        warning_id=row["warning_id"],
        level=level,
        hazard=hazard(level, before),
        since=before.since if before else row["time"],
        seen=seen,
        reason=row["reason"],
        told_mm=mm,
        most_mm=mm if level in HAZARDS else None,
    )
