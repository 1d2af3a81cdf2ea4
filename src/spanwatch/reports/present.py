"""How every site and line stands now. It reads only the last hours, but for silent sites."""

import math
from collections.abc import Mapping
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from spanwatch.language import tr
from spanwatch.reports import ratings
from spanwatch.reports.files import Query
from spanwatch.settings.project import Settings
from spanwatch.tables.forecast import lines_outdated

# Readings are old after an hour, or after three of their steps if that is longer.
OLD_AFTER = timedelta(hours=1)
OLD_AFTER_STEPS = 3
# An update may take this long, after a reading or, for a line with no logs, after the hour.
UPDATE_GRACE = timedelta(minutes=5)
UNSEEN = ("silent", "fault", "no readings")  # the states of a terminal whose ice is not known
_LOAD_WITHIN = timedelta(minutes=30)
_LOADS = """
    SELECT station, arg_max(current_a, time) AS load_a FROM thermal_readings
    WHERE time > ? AND current_a IS NOT NULL AND current_flag IS NULL GROUP BY station"""
# A current that could not be worked out again may no longer be safe. Messages give none either.
_NO_CURRENT: dict[str, Any] = {
    **dict.fromkeys(("melt_current_a", "melt_order", "melt_note"), math.nan),
    "instruction": tr("No melting current can be given, since it could not be brought up to date."),
}

Row = Mapping[Any, Any]


class Feed(NamedTuple):
    """A source of what a page shows: its newest time, and when that stops being the present."""

    name: str  # icing, station, or hourly for the lines with no logs
    newest: datetime
    old: datetime

    def overdue(self, written: datetime) -> datetime:
        """When a page should have been written again, had the next reading come and been run."""
        return written + max(self.old - self.newest, OLD_AFTER) / OLD_AFTER_STEPS + UPDATE_GRACE


class Present:
    """`logged` has the stations with logs, and the time of each one's newest reading."""

    def __init__(
        self, query: Query, settings: Settings, logged: Mapping[str, datetime | None]
    ) -> None:
        self.settings, self.written = settings, pd.Timestamp.now("UTC")
        self.written_ms = self.written.value // 1_000_000
        self.outlook = query("FROM icing_outlook ORDER BY terminal")
        self.watch_list = query("FROM icing_watch_list ORDER BY rank")
        self.icing_lines = query("FROM icing_lines ORDER BY rank")
        if lines_outdated(query("SELECT DISTINCT step FROM run_failures")["step"].tolist()):
            self.icing_lines = self.icing_lines.assign(**_NO_CURRENT)
        self.outlooks = {row["terminal"]: row for row in self.outlook.to_dict("records")}
        self.iced = {row["line"]: row for row in self.icing_lines.to_dict("records")}

        stations, circuits = (
            ratings.rounded_down(query(sql).astype({of: "str"}).set_index(of).sort_index())
            for of, sql in ratings.queries(query, settings, logged).items()
        )
        self.logged = {**stations["time"][stations["logged"]].to_dict(), **logged}
        self._hourly = stations[~stations["logged"]].dropna(subset="valid_until")

        names = sorted({*self.logged, *stations.index, *settings.stations})
        circuit_of = {name: settings.station(name).circuit for name in names}
        self.lone = {name for name in names if not circuit_of[name]}
        line_of = pd.Series({name: circuit_of[name] or name for name in names}, dtype="str")
        # A circuit also has a row at each time that a span's rating expired, with no reading.
        read = stations["time"][stations["logged"]].groupby(line_of).max().reindex(circuits.index)
        unrated = {name: _readings("station", time, 0) for name, time in self.logged.items()}
        self._feeds: dict[str, Mapping[str, Feed | None]] = {
            "terminal": {name: self.ice_feed(row) for name, row in self.outlooks.items()},
            "station": unrated | _feeds(stations),
            "circuit": _feeds(circuits.assign(time=read.fillna(circuits["time"]))),
        }
        loads = dict(query(_LOADS, [self.written - _LOAD_WITHIN]).to_numpy().tolist())
        lines = ratings.of_lines(stations, circuits, line_of, self.lone)
        lines["load_a"] = pd.Series(loads, dtype=float).groupby(line_of).max()
        lines["load_pct"] = 100 * lines["load_a"] / lines["rating_a"].clip(lower=1)
        lines = ratings.with_days_ahead(lines, query, sorted(self.lone), self.written)
        self.lines = ratings.with_lapses(lines)
        self.stations = ratings.with_lapses(stations.reindex(names).assign(line=line_of))

        # A terminal in the settings may only be the tower that its phases hang from.
        towers = {name.rpartition("/")[0] for name in self.outlooks}
        terminals = sorted({*self.outlooks, *(settings.terminals.keys() - towers)})
        # Every site that has a page, by kind, and its line.
        self.sites: dict[str, dict[str, str]] = {
            "terminal": {name: settings.line_of(name) for name in terminals},
            "station": line_of.to_dict(),
        }
        self.sites["circuit"] = {
            name: name
            for name in sorted({*self.sites["terminal"].values(), *self.iced, *self.lines.index})
        }

    def feed(self, kind: str, name: str) -> Feed | None:
        """How fresh the figures of one terminal, station or circuit are."""
        return self._feeds[kind].get(name)

    def ice_feed(self, ice: Row) -> Feed | None:
        """How fresh a row of `icing_outlook` or `icing_lines` is. Modelled ice is hourly."""
        step_minutes = self.outlooks.get(ice["terminal"], {}).get("step_minutes", 60)
        return _readings("icing", ice["issued_time"], step_minutes)

    @cached_property
    def feeds(self) -> list[Feed]:
        """How fresh each chain is, as a whole."""
        feeds = []
        heard = self.outlook.dropna(subset="issued_time")
        if len(heard):
            reporting = heard[heard["state"] != "silent"]
            # Not the very newest time, which may come from a wrong clock.
            times = (reporting if len(reporting) else heard)["issued_time"].sort_values()
            newest = times.iloc[3 * (len(times) - 1) // 4]
            feeds.append(_readings("icing", newest, heard["step_minutes"].median()))
        if own := [feed for name in self.logged if (feed := self.feed("station", name))]:
            newest, old = max(feed.newest for feed in own), max(feed.old for feed in own)
            feeds.append(Feed("station", newest, old))
        if len(self._hourly):
            old = self._hourly["valid_until"].max() + UPDATE_GRACE
            feeds.append(Feed("hourly", self._hourly["time"].max(), old))
        return [feed for feed in feeds if feed]


def _feeds(rated: pd.DataFrame) -> dict[str, Feed]:
    """Readings that give ratings are the present until their rating expires."""
    rows = rated[rated["logged"]]
    ends = rows["valid_until"].fillna(rows["time"])
    times = zip(rows.index, rows["time"], ends, strict=True)
    return {name: Feed("station", time, end) for name, time, end in times}


def _readings(name: str, newest: datetime | None, step_minutes: float) -> Feed | None:
    if newest is None or pd.isna(newest):
        return None
    step = timedelta(minutes=step_minutes if step_minutes > 0 else 0)
    return Feed(name, newest, newest + max(OLD_AFTER, OLD_AFTER_STEPS * step))
