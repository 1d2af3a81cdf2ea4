"""How every site stands now. It reads only the last hours of the record, but for silent sites."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from spanwatch.reports.deicing import Advice, advise
from spanwatch.reports.expiry import Limit, Row, limits, read_expiring
from spanwatch.reports.files import Query
from spanwatch.settings.project import Settings

# Readings are old after an hour, or after three of their steps if that is longer.
OLD_AFTER = timedelta(hours=1)
OLD_AFTER_STEPS = 3
# An update may take this long, after a reading or, for a line with no logs, after the hour.
UPDATE_GRACE = timedelta(minutes=5)
_MOSTLY_WITHIN = timedelta(hours=6)  # of the newest reading, in a live feed


class Feed(NamedTuple):
    """A source of what a page shows: its newest time, and when that stops being the present."""

    name: str
    newest: datetime
    old: datetime

    def overdue(self, written: datetime) -> datetime:
        """When a page should have been written again, had the next reading come and been run."""
        return written + max(self.old - self.newest, OLD_AFTER) / OLD_AFTER_STEPS + UPDATE_GRACE


@dataclass
class Present:
    settings: Settings
    logged: Mapping[str, datetime | None]  # the stations with logs, and their newest readings
    outlook: pd.DataFrame
    watch_list: pd.DataFrame
    deicing: pd.DataFrame
    stations: pd.DataFrame
    circuits: pd.DataFrame
    network: pd.DataFrame

    @classmethod
    def read(
        cls, query: Query, settings: Settings, logged: Mapping[str, datetime | None]
    ) -> "Present":
        newest = max(filter(None, logged.values()), default=None)
        since = newest and newest - _MOSTLY_WITHIN
        spans = [
            name
            for name in logged
            if any(period.site.can_be_rated for period in settings.station_periods(name))
        ]
        circuits = {circuit for name in spans if (circuit := settings.station(name).circuit)}
        stations = read_expiring(query, "station", spans, since)
        rated = stations[stations["logged"]]
        return cls(
            settings,
            {**dict(zip(rated["station"], rated["time"], strict=True)), **logged},
            query("FROM icing_outlook ORDER BY terminal"),
            query("FROM icing_watch_list ORDER BY rank"),
            query("FROM icing_deicing"),
            stations,
            read_expiring(query, "circuit", circuits, since),
            query("FROM thermal_network ORDER BY trouble IS NULL, station"),
        )

    @cached_property
    def outlooks(self) -> dict[str, Row]:
        return _by(self.outlook, "terminal")

    @cached_property
    def listed(self) -> dict[str, Row]:
        return _by(self.watch_list, "terminal")

    @cached_property
    def currents(self) -> dict[str, Row]:
        return _by(self.deicing, "terminal")

    @cached_property
    def ratings(self) -> dict[str, Row]:
        return _by(self.stations, "station")

    @cached_property
    def circuit_ratings(self) -> dict[str, Row]:
        return _by(self.circuits, "circuit")

    @cached_property
    def names(self) -> dict[str, set[str]]:
        """Every site that has a page, by kind."""
        settings = self.settings
        # A terminal in the settings may only be the tower that its phases hang from.
        towers = {name.rpartition("/")[0] for name in self.outlooks}
        return {
            "terminal": {*self.outlooks, *(settings.terminals.keys() - towers)},
            "station": {*self.logged, *self.ratings, *settings.stations},
            "circuit": {*self.members, *self.circuit_ratings},
        }

    @cached_property
    def members(self) -> dict[str, list[str]]:
        """Each circuit's stations."""
        members: dict[str, list[str]] = {}
        for station, site in sorted(self.settings.stations.items()):
            if site.circuit:
                members.setdefault(site.circuit, []).append(station)
        return members

    def advice(self, terminal: str) -> Advice | None:
        """What to do about a terminal's ice, if it is on the watch list."""
        if terminal not in self.listed or terminal not in self.outlooks:
            return None
        site = self.settings.terminal(terminal)
        return advise(self.outlooks[terminal], self.currents.get(terminal), site)

    def limits(self, station: str) -> list[Limit]:
        """The current that a station may carry: its own rating, or its circuit's if lower."""
        circuit = self.circuit_ratings.get(self.settings.station(station).circuit or "")
        ratings = [rating for rating in (self.ratings.get(station), circuit) if rating]
        return limits(*ratings) if ratings else []

    def feed(self, kind: str, name: str) -> Feed | None:
        """How fresh one site's figures are."""
        if kind == "terminal":
            row = self.outlooks.get(name)
            return _readings("reading", row["issued_time"], row["step_minutes"]) if row else None
        rating = (self.ratings if kind == "station" else self.circuit_ratings).get(name)
        if rating and rating["logged"]:
            until = rating["valid_until"] if pd.notna(rating["valid_until"]) else rating["time"]
            return Feed("reading" if kind == "station" else "rating", rating["time"], until)
        return _readings("reading", self.logged.get(name), 0) if kind == "station" else None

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
            feeds.append(_readings("icing reading", newest, heard["step_minutes"].median()))
        if own := [feed for name in self.logged if (feed := self.feed("station", name))]:
            newest, old = max(feed.newest for feed in own), max(feed.old for feed in own)
            feeds.append(Feed("station reading", newest, old))
        unlogged = self.stations[~self.stations["logged"]].dropna(subset="valid_until")
        if len(unlogged):
            old = unlogged["valid_until"].max() + UPDATE_GRACE
            feeds.append(Feed("rating of a line with no logs", unlogged["time"].max(), old))
        return [feed for feed in feeds if feed]


def _readings(name: str, newest: datetime | None, step_minutes: float) -> Feed | None:
    if newest is None or pd.isna(newest):
        return None
    step = timedelta(minutes=step_minutes if step_minutes > 0 else 0)
    return Feed(name, newest, newest + max(OLD_AFTER, OLD_AFTER_STEPS * step))


def _by(frame: pd.DataFrame, key: str) -> dict[str, Row]:
    return {row[key]: row for row in frame.to_dict("records")}
