"""Format 1's icing warnings, which belonged to no incident."""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta

from spanwatch.alerts.lifecycle import Incident, incident_of
from spanwatch.alerts.sightings import ICE, Row

_RECENT = timedelta(hours=48)
UNADOPTED = f"""
    SELECT * RENAME (terminal AS site) FROM icing_warnings
    WHERE terminal NOT IN (SELECT terminal FROM icing_warnings WHERE kind = '{ICE}')
      AND kind IS NULL
    ORDER BY time, warning_id"""


def adopt(warnings: Iterable[Row], ice: Mapping[str, Row], as_of: datetime) -> list[Incident]:
    """Make incidents of the `UNADOPTED` warnings, so that none is sent again.

    `ice` holds each terminal's `level`, `now_mm` and the `start_time` of its present spell.
    """
    incidents: dict[str, Incident] = {}
    # The warning of the present level comes last, and so stands for the incident.
    for row in sorted(warnings, key=lambda w: w["level"] == ice.get(w["site"], {}).get("level")):
        now = ice.get(row["site"], {})
        start = now.get("start_time")
        in_spell = bool(now.get("level")) and (start is None or row["time"] >= start)
        if in_spell or as_of - row["time"] < _RECENT:
            before = incidents.get(row["site"])
            first = before.incident_id if before else row["warning_id"]
            whole = {**row, "kind": ICE, "incident_id": first, "now_mm": now.get("now_mm")}
            incidents[row["site"]] = incident_of(whole, before, min(row["time"], as_of))
    return list(incidents.values())
