"""The one choice of a site's weather forecast, and its rows. Times are seconds since 1970.

A site takes the forecast that names it, or else the nearest, or else one for all sites. One that
is stale gives way to any of the others that is fresh.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from spanwatch.clocks.fleet import LIVE_FOR_S
from spanwatch.clocks.zones import DAY_S, HOUR_S, utc
from spanwatch.exports.columns.positions import Position, split
from spanwatch.exports.columns.quantities import WIND_SOURCE
from spanwatch.fingerprints import digest
from spanwatch.folder import default_series
from spanwatch.settings.project import Settings
from spanwatch.tables.weather import VALUES

if TYPE_CHECKING:
    import pandas as pd

EARTH_KM = 6371.0
# Air that sinks warms by this much a metre, and no layer of it is steeper for long.
DRY_LAPSE_C_PER_M = 0.0098
# Forecasts come at least daily, so one that is older than another by more has stopped coming.
STALE_AFTER_S = DAY_S
HASHED_S = 6 * HOUR_S  # the length of a row of `weather_hours`

# One row for each source, stated issue and time: in each column, the later file's value. Undated
# forecasts may come in parts, so with the newest go those that began up to three days before it.
_ROWS = f"""
    WITH wanted AS (
        SELECT unnest($sources) AS source, unnest($names) AS series,
            to_timestamp(unnest($newest::DOUBLE[])) AS newest
    ), stated AS (
        SELECT *, modified_ns + (hash(file) % 1000)::INT AS said  -- The file only breaks a tie.
        FROM weather JOIN wanted USING (series)
        WHERE time BETWEEN $since AND $until AND (newest IS NULL
            OR issued_time >= newest - INTERVAL 24 HOURS
            OR issue_inferred AND issued_time >= newest - INTERVAL 72 HOURS
                AND time >= newest - INTERVAL 24 HOURS)
    )
    SELECT source, time, issue_inferred, bool_or(zone_assumed) AS zone_assumed,
        coalesce(max(newest) FILTER (issue_inferred), arg_max(issued_time, said)) AS issued_time,
        {", ".join(f"arg_max({name}, said) AS {name}" for name in VALUES)},
        arg_max_null(wind_source, said) FILTER (wind_speed_ms IS NOT NULL) AS wind_source
    FROM stated GROUP BY source, time, issue_inferred, if(issue_inferred, NULL, stated.issued_time)
    ORDER BY source, if(issue_inferred, NULL, stated.issued_time) NULLS FIRST, time"""


class Source(NamedTuple):
    """`series` are names in `weather`. `warmer_c` is the allowance for altitude."""

    series: tuple[str, ...]
    distance_km: float | None = None
    warmer_c: float = 0.0
    too_far: bool = False


class Place(NamedTuple):
    latitude: float | None = None
    longitude: float | None = None
    altitude_m: float | None = 0.0
    last: float = math.inf  # its newest reading


class _Series(NamedTuple):
    issued: float
    lasts: list[float]  # where it ends in each of its files
    versions: list[str]
    names_no_site: bool


class Forecasts:
    """The forecasts that the warehouse holds, by the terminals and stations that they serve."""

    def __init__(self, session: Any, settings: Settings) -> None:
        self._series = _series(session)
        self.sources: dict[str, Source] = {}
        self._hashes: dict[str, list[list[int]]] = {}
        if not self._series:
            return
        terminals, stations = (
            dict(session.rows(f"SELECT series, epoch(max(last_time)) FROM {table} GROUP BY 1"))
            for table in ("icing_exports", "thermal_logs")
        )
        self.sources = self._choose(settings, terminals, stations)
        wanted = {name for station in stations for name in self._serving(station)}
        for name, *hours in session.rows(
            """SELECT series, list(start_s), list(hash) FROM (
                   SELECT series, start_s, sum(hash) AS hash FROM weather_hours
                   WHERE series IN (SELECT unnest(?::VARCHAR[])) GROUP BY ALL
               ) GROUP BY 1""",
            [sorted(wanted)],
        ):
            self._hashes[name] = hours

    def _choose(
        self, settings: Settings, terminals: dict[str, float], stations: dict[str, float]
    ) -> dict[str, Source]:
        sites: dict[str, Any] = {n: settings.terminal(n) for n in [*terminals, *settings.terminals]}
        sites |= {name: settings.station(name) for name in [*stations, *settings.stations]}
        lasts = terminals | stations
        places = {
            name: Place(site.latitude, site.longitude, site.altitude_m, lasts.get(name, math.inf))
            for name, site in sorted(sites.items())
        }
        parents = {name: name.rpartition("/")[0] for name in sites if "/" in name}
        places = dict.fromkeys(parents.values(), Place()) | places
        # A position that no forecast gives any more is dropped.
        placed = {name: series for name, series in self._series.items() if split(name)[1]}
        newest = max((series.issued for series in placed.values()), default=0)
        issued = {
            name: series.issued
            for name, series in self._series.items()
            if name not in placed or max(series.lasts) >= newest
        }
        general = [n for n in issued if self._series[n].names_no_site and split(n)[0] not in places]
        return choose(places, issued, general, settings.forecasts.within_km, parents)

    def _serving(self, site: str, even_too_far: bool = False) -> tuple[str, ...]:
        source = self.sources.get(site)
        return source.series if source and (even_too_far or not source.too_far) else ()

    def fingerprint(self, site: str, after: float = -math.inf) -> str:
        """Stands for the site's source, and for its issues that reach past a time."""
        coming = [
            version
            for series in map(self._series.__getitem__, self._serving(site, even_too_far=True))
            for last, version in zip(series.lasts, series.versions, strict=True)
            if last > after
        ]
        return digest(self.sources.get(site), coming)

    def last(self, site: str) -> float | None:
        """The latest time that the site's forecast is for."""
        return max((max(self._series[name].lasts) for name in self._serving(site)), default=None)

    def day_hashes(self, station: str, late_s: int = 0) -> dict[float, str]:
        """A hash of what was forecast for each day, by its midnight, for a station with logs.

        The days begin `late_s` after midnight UTC, which is a multiple of six hours.
        """
        days: dict[float, int] = defaultdict(int)
        for name in self._serving(station):
            for start, hashed in zip(*self._hashes.get(name, ()), strict=True):
                days[float((start - late_s) // DAY_S * DAY_S)] += hashed
        return {day: f"{hashed:x}" for day, hashed in sorted(days.items())}

    def rows(
        self,
        session: Any,
        sites: Iterable[str],
        since: float = -math.inf,
        until: float = math.inf,
        newest_only: bool = False,
    ) -> dict[str, pd.DataFrame]:
        """Each site's forecast from `since` up to `until`, sorted by issue and time.

        Sites that share a forecast share its frame, and one with no rows is left out. Forecasts
        that state no issue count as one, in which the later file wins.

        With `newest_only`, it is the newest issue and those of the day before, which bridge the
        time until its first row; and a forecast that is too far away is given too.
        """
        serving = {site: self._serving(site, newest_only) for site in sites}
        groups = [series for series in dict.fromkeys(serving.values()) if series]
        if not groups:
            return {}
        newest = [max(self._series[name].issued for name in series) for series in groups]
        members = [(at, name) for at, series in enumerate(groups) for name in series]
        frame = session.frame(
            _ROWS,
            {
                "sources": [at for at, _ in members],
                "names": [name for _, name in members],
                "newest": [newest[at] if newest_only else None for at, _ in members],
                "since": utc(since),
                "until": utc(until),
            },
        )
        frames = _by_source(frame)
        numbers = {series: at for at, series in enumerate(groups)}
        return {
            s: frames[numbers[ours]] for s, ours in serving.items() if numbers.get(ours) in frames
        }


def _series(session: Any) -> dict[str, _Series]:
    """A misdated issue counts as no later than its arrival, lest it make all others stale."""
    rows = session.rows(
        """SELECT series,
               max(least(epoch(coalesce(issued_time, first_time)), arrived_ns / 1e9)),
               list(epoch(last_time) ORDER BY file),
               list(concat_ws(' ', file, f.version, recipe) ORDER BY file),
               list(DISTINCT named_after) FILTER (file NOT LIKE '%/%/%' AND named_by_file)
           FROM weather_forecasts f JOIN file_versions USING (file) GROUP BY 1 ORDER BY 1"""
    )
    found = {}
    for name, issued, lasts, versions, files in rows:
        # It is named after a file that lies directly in forecasts/.
        own, position = split(name)
        is_general = any(not position or own == default_series(file) for file in files or ())
        found[name] = _Series(issued, lasts, versions, is_general)
    return found


def _by_source(frame: pd.DataFrame) -> dict[int, pd.DataFrame]:
    """Each source's rows, with the columns that it fills."""
    import pandas as pd

    filled = frame[[*VALUES, WIND_SOURCE]].notna().groupby(frame["source"]).any()
    frames, numbers = {}, frame["source"].to_numpy()
    for pattern, sources in filled.groupby(list(filled.columns)).groups.items():
        names = [name for name, is_filled in zip(filled, pattern, strict=True) if is_filled]
        ours = frame[["time", "issued_time", *names, "issue_inferred", "zone_assumed"]]
        starts, ends = (np.searchsorted(numbers, sources, side) for side in ("left", "right"))
        for source, start, end in zip(sources, starts, ends, strict=True):
            frames[source] = ours.iloc[start:end]
            frames[source].index = pd.RangeIndex(end - start)
    return frames


def choose(
    sites: Mapping[str, Place],
    issued: Mapping[str, float],
    general: Sequence[str],
    within_km: float,
    parents: Mapping[str, str],
) -> dict[str, Source]:
    """The source of each site that has one.

    `issued` has each series' newest issue, and `general` are those that name no site. A phase
    with no forecast in its own name takes the one in its parent's.
    """
    own: dict[str, list[str]] = defaultdict(list)
    points: dict[Position, list[str]] = defaultdict(list)
    for series in issued:
        name, position = split(series)
        own[name].append(series)
        if position:
            points[position].append(series)
    one_place = {
        name for name, ours in own.items() if len({split(s)[1] for s in ours} - {None}) < 2
    }
    everywhere = tuple(series for series in general if split(series)[1] is None)
    # A site with no position of its own cannot choose among several.
    anywhere = tuple(series for series in general if split(series)[0] in one_place)
    are_placed = any(site.latitude is not None for site in sites.values())
    grid = _Grid(points, issued, within_km) if points and are_placed else None

    found = {}
    for name, site in sites.items():
        named = name if name in own else parents.get(name, name)
        options = [Source(tuple(own[named]))] if named in one_place else []
        far = None
        if grid and site.latitude is not None and site.longitude is not None:
            near = grid.nearest(site.latitude, site.longitude)
            far = near if near.too_far else None
            options += [] if far else [near]
            options += [Source(everywhere)] if everywhere else []
        elif anywhere:
            options.append(Source(anywhere))
        source = _first_fresh(options, issued, site.last) if options else far
        if source:
            found[name] = source._replace(warmer_c=_warmer_c(site, source.series))
    return found


def _first_fresh(options: list[Source], issued: Mapping[str, float], last: float) -> Source:
    """A site whose readings ended long ago keeps to any forecasts of its own time."""
    issues = {option: max(issued[series] for series in option.series) for option in options}
    issues = {option: at for option, at in issues.items() if at <= last + LIVE_FOR_S} or issues
    return next(o for o, at in issues.items() if at >= max(issues.values()) - STALE_AFTER_S)


class _Grid:
    """The positions that forecasts are for."""

    def __init__(
        self, points: Mapping[Position, list[str]], issued: Mapping[str, float], within_km: float
    ) -> None:
        from scipy.spatial import KDTree

        positions = sorted(points, key=lambda position: (*position[:2], position.altitude_m or 0))
        self._series = [tuple(points[position]) for position in positions]
        self._issued = np.array([max(issued[name] for name in ours) for ours in self._series])
        self._newest = self._issued.max()
        self._tree = KDTree([_on_sphere(*position[:2]) for position in positions])
        self._within_km = within_km

    def nearest(self, latitude: float, longitude: float) -> Source:
        """The nearest of the fresh positions within reach, or else the nearest of all."""
        here = _on_sphere(latitude, longitude)
        _, at = self._tree.query(here)
        if self._issued[at] < self._newest - STALE_AFTER_S:
            reach = 2 * math.sin(min(self._within_km / EARTH_KM, math.pi) / 2)
            near = np.array([at, *self._tree.query_ball_point(here, reach, return_sorted=True)])
            fresh = near[self._issued[near] >= self._issued[near].max() - STALE_AFTER_S]
            at = fresh[np.linalg.norm(self._tree.data[fresh] - here, axis=1).argmin()]
        km = 2 * EARTH_KM * math.asin(min(math.dist(self._tree.data[at], here) / 2, 1))
        return Source(self._series[at], km, too_far=km > self._within_km)


def _on_sphere(latitude: float, longitude: float) -> tuple[float, float, float]:
    north, east = math.radians(latitude), math.radians(longitude)
    return math.cos(north) * math.cos(east), math.cos(north) * math.sin(east), math.sin(north)


def _warmer_c(site: Place, series: Iterable[str]) -> float:
    """A site above the forecast's gets no credit: under an inversion it is the warmer."""
    if site.altitude_m is None:
        return 0.0
    positions = (split(name)[1] for name in series)
    heights = [at.altitude_m for at in positions if at and at.altitude_m is not None]
    return DRY_LAPSE_C_PER_M * (max([site.altitude_m, *heights]) - site.altitude_m)
