"""What needs action now: one entry for each site with a warning, from both chains."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import pandas as pd

from spanwatch.alerts.failures import FAILURE
from spanwatch.alerts.lifecycle import LEVELS
from spanwatch.alerts.sightings import ICE
from spanwatch.reports.files import Query
from spanwatch.reports.present import Present

# A warning stands for a while after its cause has gone, and a cause may be found before its warning
# is raised. Both count, so that neither delay nor failure in the one hides the other.
_TROUBLES = f"""
    WITH seen AS (
        SELECT 'terminal' AS site_kind, terminal AS site, '{ICE}' AS kind, level, reason,
            issued_time AS time
        FROM icing_watch_list
        UNION ALL SELECT 'station', station, kind, level, reason, time FROM thermal_conditions),
    raised AS (
        SELECT 'terminal' AS site_kind, terminal AS site, kind, level, reason, since, seen
        FROM icing_incidents
        UNION ALL SELECT 'station', station, kind, level, reason, since, seen
        FROM thermal_incidents)
    SELECT site_kind, site, if(held, r.level, s.level) AS level,
        if(held, r.reason, s.reason) AS reason, r.since, if(held, r.seen, s.time) AS time,
        held AND (s.level IS NOT NULL OR kind != '{FAILURE}') AS held,
        if(held, s.reason, NULL) AS latest
    FROM seen s FULL JOIN raised r USING (site_kind, site, kind),
        LATERAL (SELECT coalesce(list_position($1, r.level), 99)
                      < coalesce(list_position($1, s.level), 99) AS held)
    WHERE held OR list_contains($1, s.level)
    ORDER BY list_position($1, if(held, r.level, s.level)), site, kind"""


class Trouble(NamedTuple):
    level: str
    reason: str
    since: datetime  # when its warning was raised; NaT if it has none yet
    time: datetime  # of the latest reading that showed it
    held: bool  # whether the newest reading no longer shows it, but no all-clear has come
    latest: str | None  # what the newest reading shows instead


@dataclass
class Action:
    kind: str  # terminal or station
    site: str
    troubles: list[Trouble]  # the most urgent first
    design_time: datetime | None = None  # when a terminal's ice reaches its design thickness

    @property
    def level(self) -> str:
        return self.troubles[0].level


def read_actions(query: Query, present: Present) -> list[Action]:
    """The most urgent first: by level, then what is due now, then by when it is due."""
    actions: dict[tuple[str, str], Action] = {}
    for kind, site, *trouble in query(_TROUBLES, [list(LEVELS)]).itertuples(index=False):
        actions.setdefault((kind, site), Action(kind, site, [])).troubles.append(Trouble(*trouble))
    for terminal, row in present.listed.items():
        if (action := actions.get(("terminal", terminal))) and pd.notna(row["design_time"]):
            action.design_time = row["design_time"]

    def urgency(action: Action) -> tuple[int, float]:
        due = action.design_time
        return LEVELS.index(action.level), due.timestamp() if due else 0

    return sorted(actions.values(), key=urgency)
