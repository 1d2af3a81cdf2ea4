"""The console's rows: what is wrong at each tower and station, grouped by line, the worst first."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from spanwatch.alerts.failures import FAILURE
from spanwatch.alerts.lifecycle import LEVELS
from spanwatch.alerts.lines import MODELLED_ICE, advice
from spanwatch.alerts.sightings import ICE
from spanwatch.reports.files import Query
from spanwatch.reports.present import UNSEEN, Present, Row

ORDER = (*LEVELS, "watch", "ice")  # the last two raise no warning
MOST_SITES = 1000  # on the console, which then stays under 5 MB
# The first screen has room for so many rows, with each line's heading counted as more than one.
_SCREEN_ROWS, _HEADING_ROWS, _SCREEN_LINES = 21, 1.3, 10
_PLOT_HEIGHT, _PAST_HOURS, _AHEAD_STEP = 40, 24, 3

# A warning stands for a while after its cause has gone, and a cause may be found before its warning
# is raised. Both count, so that neither delay nor failure in the one hides the other.
_TROUBLES = f"""
    WITH seen AS (
        SELECT 'terminal' AS site_kind, terminal AS site, '{ICE}' AS kind, level, reason,
            issued_time AS time
        FROM icing_watch_list
        UNION ALL SELECT 'circuit', line, '{MODELLED_ICE}', level, reason, issued_time
        FROM icing_lines WHERE basis = 'modelled'
        UNION ALL SELECT 'station', station, kind, level, reason, time FROM thermal_conditions),
    raised AS (
        SELECT if(kind = '{MODELLED_ICE}', 'circuit', 'terminal') AS site_kind, terminal AS site,
            kind, level, reason, since, seen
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
# Each listed terminal's last day and its forecast, by the hours from its last reading.
_COURSE = f"""
    SELECT terminal, CAST(ceil((epoch(time) - epoch(issued_time)) / 3600) AS INT) AS hour,
        max(thickness_mm) AS mm
    FROM icing_readings JOIN icing_outlook USING (terminal)
    WHERE time > $1 AND hour BETWEEN -{_PAST_HOURS} AND -1 AND terminal IN (SELECT unnest($2))
    GROUP BY ALL
    UNION ALL SELECT terminal, hours_ahead, forecast_mm FROM icing_forecasts
    WHERE hours_ahead % {_AHEAD_STEP} = 0 AND terminal IN (SELECT unnest($2))
    ORDER BY hour"""


class Trouble(NamedTuple):
    level: str
    reason: str
    since: datetime  # when its warning was raised; NaT if it has none yet
    time: datetime  # of the latest reading that showed it
    held: bool  # whether the newest reading no longer shows it, but no all-clear has come
    latest: str | None  # what the newest reading shows instead


class Limit(NamedTuple):
    amperes: float  # NaN if it is not known
    fallback: bool = False  # whether it lacks readings or has expired
    since: datetime | None = None
    until: datetime | None = None


@dataclass(eq=False)
class Alarm:
    kind: str  # terminal, station, or circuit for ice that is modelled along it
    site: str
    ice: Row | None  # its row of icing_outlook or, if modelled, of icing_lines
    troubles: list[Trouble] = field(default_factory=list)  # the most urgent first
    course: dict[int, float] = field(default_factory=dict)  # mm, by hours from the last reading

    @property
    def level(self) -> str:
        return self.troubles[0].level

    @property
    def seen(self) -> bool:
        """Whether its present ice is known."""
        if not self.ice or self.level == "silent" or self.ice.get("state") in UNSEEN:
            return False
        return bool(pd.notna(self.ice["now_mm"]))

    @property
    def urgency(self) -> tuple[int, bool, float, float]:
        """By level; then stations, as an overload harms soonest; by time left; and by ice."""
        if not self.ice:
            return ORDER.index(self.level), False, 0, 0
        due, share = self.ice["design_time"], self.ice["now_mm"] / self.ice["design_thickness_mm"]
        left = due.timestamp() if self.level != "danger" and pd.notna(due) else math.inf
        return ORDER.index(self.level), True, left, -share if share > 0 else 0

    @property
    def plot(self) -> dict[str, str | int] | None:
        """SVG paths, with hours across and the last reading at 0, and the design's height."""
        if not self.ice or not self.ice["design_thickness_mm"] > 0:
            return None
        course = self.course | ({0: self.ice["now_mm"]} if self.seen else {})
        points = sorted((hour, max(mm, 0)) for hour, mm in course.items() if pd.notna(mm))
        top = 1.1 * max([self.ice["design_thickness_mm"], *(mm for _, mm in points)])
        placed = [(hour, round(_PLOT_HEIGHT * (1 - mm / top))) for hour, mm in points]
        return {
            "past": _path((point for point in placed if point[0] <= 0), 1),
            "ahead": _path((at for at in placed if at[0] >= 0 and self.seen), _AHEAD_STEP),
            "design": round(_PLOT_HEIGHT * (1 - self.ice["design_thickness_mm"] / top)),
        }


@dataclass(eq=False)
class Line:
    name: str  # empty for what belongs to no line, such as a failure of the pipeline
    rows: list[tuple[Alarm, ...]]  # each one site or a tower's phases; the worst first, in both
    ice: Row | None  # its row of icing_lines
    rating: Row | None  # its row of `Present.lines`
    shown: int = 1  # how many of its rows are not folded away

    @property
    def level(self) -> str:
        return self.rows[0][0].level

    @property
    def alarms(self) -> Iterable[Alarm]:
        return chain.from_iterable(self.rows)

    @property
    def warned(self) -> int:
        """How many of its rows are warnings."""
        return sum(row[0].level in LEVELS for row in self.rows)

    @property
    def station_levels(self) -> set[str]:
        """Those of its stations' warnings. With one, its rating is part of the instruction."""
        return {each.level for it in self.alarms if it.kind == "station" for each in it.troubles}

    @property
    def limits(self) -> list[Limit]:
        """Its rating until that expires, and then its fallback."""
        if not self.rating:
            return [Limit(math.nan)]
        now = Limit(self.rating["rating_a"], self.rating["basis"] == "fallback")
        if self.rating["state"] != "valid":
            return [now]
        end = self.rating["valid_until"]
        return [now._replace(until=end), Limit(self.rating["fallback_a"], True, since=end)]

    def advice(self, limit: Limit) -> Row:
        return advice(self.ice or {}, limit.amperes, limit.fallback, self.station_levels)

    @property
    def urgency(self) -> tuple[object, ...]:
        level, icing, *rest = self.rows[0][0].urgency
        rank = self.ice["rank"] if self.ice else math.inf
        return level, icing, rank, *rest, self.name


def read_lines(query: Query, present: Present) -> list[Line]:
    """Every line with a warning, or with ice now or ahead."""
    alarms: dict[tuple[str, str], Alarm] = {}
    figures = {"terminal": present.outlooks, "circuit": present.iced, "station": {}}
    for kind, site, *trouble in query(_TROUBLES, [list(ORDER)]).itertuples(index=False):
        alarm = alarms.setdefault((kind, site), Alarm(kind, site, figures[kind].get(site)))
        alarm.troubles.append(Trouble(*trouble))
    _add_courses(query, alarms)

    towers: dict[str, dict[tuple[str, str], list[Alarm]]] = defaultdict(dict)
    for alarm in sorted(alarms.values(), key=lambda alarm: alarm.urgency):
        tower = alarm.kind == "terminal" and alarm.site.rpartition("/")[0]
        line = present.sites[alarm.kind].get(alarm.site, "")
        towers[line].setdefault((alarm.kind, tower or alarm.site), []).append(alarm)
    rated = present.lines[present.lines.index.isin(towers)].to_dict("index")
    lines = [
        Line(name, [*map(tuple, rows.values())], present.iced.get(name), rated.get(name))
        for name, rows in towers.items()
    ]
    lines.sort(key=lambda line: line.urgency)
    _fill_the_screen(lines)
    return lines


def most_urgent(lines: Sequence[Line]) -> tuple[list[Line], int]:
    """The lines cut down to the rows that the console holds, and how many rows that drops."""
    # Each line's worst row goes before any other of its level, so that no line hides another.
    ranks = sorted(
        (ORDER.index(row[0].level), place, number)
        for number, line in enumerate(lines)
        for place, row in enumerate(line.rows)
    )
    sites = accumulate(len(lines[number].rows[place]) for _, place, number in ranks)
    most = sum(total <= MOST_SITES for total in sites)
    counts = {number: place + 1 for _, place, number in ranks[:most]}
    if most == len(ranks):
        return list(lines), 0
    kept = [replace(lines[n], rows=lines[n].rows[: counts[n]]) for n in sorted(counts)]
    return kept, len(ranks) - most


def _fill_the_screen(lines: Sequence[Line]) -> None:
    """Unfold as many rows as leave the worst lines on the first screen. Warnings come first."""
    first = ([line for line in lines if line.warned] or lines)[:_SCREEN_LINES]
    room = _SCREEN_ROWS - _HEADING_ROWS * len(first)
    all_fit = sum(len(line.rows) for line in first) <= room

    def shown(line: Line, most: int) -> int:
        return min(len(line.rows) if all_fit else max(line.warned, 1), most)

    most = _SCREEN_ROWS
    while most > 1 and sum(shown(line, most) for line in first) > room:
        most -= 1
    for line in lines:
        line.shown = shown(line, most)


def _add_courses(query: Query, alarms: dict[tuple[str, str], Alarm]) -> None:
    read = {}
    for alarm in alarms.values():
        if alarm.ice and alarm.kind == "circuit":
            past, ahead = (_listed(alarm.ice[name]) for name in ("past_mm", "ahead_mm"))
            alarm.course = dict(enumerate(past, -len(past)))
            alarm.course |= {h: mm for h, mm in enumerate(ahead, 1) if h % _AHEAD_STEP == 0}
        elif alarm.ice and pd.notna(alarm.ice["issued_time"]):
            read[alarm.site] = alarm.ice["issued_time"]
    if read:
        # One terminal that fell silent long ago must not make every update read the whole winter.
        start = max(min(read.values()), max(read.values()) - pd.Timedelta(days=3))
        rows = query(_COURSE, [start - pd.Timedelta(hours=_PAST_HOURS + 1), list(read)])
        for terminal, hour, mm in rows.to_numpy().tolist():
            alarms["terminal", terminal].course[hour] = mm


def _listed(values: object) -> list[float]:
    return values.tolist() if isinstance(values, np.ndarray) else []


def _path(points: Iterable[tuple[int, int]], step: int) -> str:
    """A line that is broken where points are more than a step apart."""
    words, last = [], -math.inf
    for x, y in points:
        words.append(f"{' ' if x - last <= step else 'M'}{x} {y}")
        last = x
    return "".join(words)
