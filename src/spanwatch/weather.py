"""The one choice of a site's weather forecast, and its rows. Times are seconds since 1970.

A site takes the forecast that names it, or else the nearest, or else one for all sites. One that
is stale gives way to any of the others that is fresh, and one that ends is continued by them.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from spanwatch.clocks.fleet import LIVE_FOR_S
from spanwatch.clocks.zones import DAY_S, HOUR_S, utc
from spanwatch.exports.columns.positions import Position, split
from spanwatch.exports.columns.quantities import WIND_SOURCE
from spanwatch.exports.grids.parts import ICING_AIR_C, join
from spanwatch.exports.grids.sphere import EARTH_KM, km_between, on_sphere
from spanwatch.fingerprints import digest
from spanwatch.folder import default_series
from spanwatch.settings.project import Settings
from spanwatch.tables.weather import GRID_VALUES, VALUES

if TYPE_CHECKING:
    import pandas as pd

K = TypeVar("K")
Series = tuple[str, ...]  # names in the table `weather`, which are for one place

# Air that sinks warms by this much a metre, and no layer of it is steeper for long.
DRY_LAPSE_C_PER_M = 0.0098
# Forecasts come at least daily, so one that is older than another by more has stopped coming.
STALE_AFTER_S = DAY_S
LONGER_BY_S = 6 * HOUR_S  # Less is the same forecast, fetched a little later.
HASHED_S = 6 * HOUR_S  # the length of a row of `weather_hours`

# One row for each source, stated issue and time: in each column, the later file's value. Undated
# forecasts may come in parts, so with the newest go those that began up to three days before it.
_ROWS = """
    WITH wanted AS (
        SELECT unnest($sources) AS source, unnest($names) AS series,
            to_timestamp(unnest($newest::DOUBLE[])) AS newest
    ), issues AS (  -- The times before `$settled` for which the next issue says as much.
        SELECT series, issued_time, {filled} AS filled,
            lead(min(time)) OVER by_issue + INTERVAL 6 HOURS AS replaced_from,
            least(lead(max(time)) OVER by_issue - INTERVAL 6 HOURS, $settled) AS replaced_until,
            lead(filled) OVER by_issue AS next_filled
        FROM weather SEMI JOIN wanted USING (series)
        WHERE time BETWEEN $since AND $until AND $settled > $since AND NOT issue_inferred
        GROUP BY series, issued_time WINDOW by_issue AS (PARTITION BY series ORDER BY issued_time)
    ), stated AS (
        SELECT *, modified_ns + (hash(file) % 1000)::INT AS said  -- The file only breaks a tie.
        FROM weather JOIN wanted USING (series) LEFT JOIN issues USING (series, issued_time)
        WHERE (time > replaced_from AND time < replaced_until AND next_filled >= filled) IS NOT TRUE
            AND series BETWEEN list_min($names) AND list_max($names)  -- The rest is passed over.
            AND time BETWEEN $since AND $until AND (newest IS NULL
            OR issued_time >= newest - INTERVAL 24 HOURS
            OR issue_inferred AND issued_time >= newest - INTERVAL 72 HOURS
                AND time >= newest - INTERVAL 24 HOURS)
    )
    SELECT source, time, issue_inferred, bool_or(zone_assumed) AS zone_assumed,
        coalesce(max(newest) FILTER (issue_inferred), arg_max(issued_time, said)) AS issued_time,
        {values},
        arg_max_null(wind_source, said) FILTER (wind_speed_ms IS NOT NULL) AS wind_source
    FROM stated GROUP BY source, time, issue_inferred, if(issue_inferred, NULL, stated.issued_time)
    ORDER BY source, if(issue_inferred, NULL, stated.issued_time) NULLS FIRST, time"""
_WORST = dict.fromkeys(("air_temp_c", "humidity_pct", "irradiance_wm2", "precipitation_mmh"), "max")
_WORST |= {"wind_speed_ms": "min", "precipitation_mm": "max", "irradiation_whm2": "max"}

# A misdated issue counts as no later than its arrival, lest it make all others stale.
_SERIES = """
    SELECT series, max(issued), max(last), list((last, version) ORDER BY part),
        list(DISTINCT named) FILTER (named IS NOT NULL), bool_or(part = '')
    FROM (
        -- A grid's recipe has a second part, for the sites. Its files count as one.
        SELECT series, if(contains(recipe, '-'), '', file) AS part,
            max(least(epoch(coalesce(issued_time, first_time)), arrived_ns / 1e9)) AS issued,
            epoch(max(last_time)) AS last,
            sum(hash(file, f.version, split_part(recipe, '-', 1))) AS version,
            max(named_after) FILTER (file NOT LIKE '%/%/%' AND named_by_file) AS named
        FROM weather_forecasts f JOIN file_versions USING (file) GROUP BY 1, 2
    ) GROUP BY 1 ORDER BY 1"""
_HASHES = """
    SELECT series, list((start_s, hash)) FROM (
        SELECT series, start_s, sum(hash) AS hash FROM weather_hours
        WHERE series IN (SELECT unnest(?::VARCHAR[])) GROUP BY ALL
    ) GROUP BY 1"""


class Source(NamedTuple):
    """A forecast as it serves a site. `warmer_c` is the allowance for altitude.

    `then` are the next best forecasts that go on for longer, for the hours that this one lacks.
    """

    series: Series
    distance_km: float | None = None
    warmer_c: float = 0.0
    too_far: bool = False
    then: tuple[Source, ...] = ()

    @property
    def names(self) -> list[str]:
        """Its series, and those that continue it."""
        return [name for each in (self, *self.then) for name in each.series]

    @property
    def altitude_m(self) -> float | None:
        """The height that the forecast is for, if it says."""
        positions = (split(name)[1] for name in self.series)
        heights = (at.altitude_m for at in positions if at and at.altitude_m is not None)
        return max(heights, default=None)

    def at_altitude(self, altitude_m: float | None) -> Source:
        """A site above the forecast's gets no credit: under an inversion it is the warmer."""
        own_m = self.altitude_m
        below_m = 0 if own_m is None or altitude_m is None else max(own_m - altitude_m, 0)
        return self._replace(warmer_c=DRY_LAPSE_C_PER_M * below_m)


class Place(NamedTuple):
    latitude: float | None = None
    longitude: float | None = None
    altitude_m: float | None = 0.0
    last: float = math.inf  # its newest reading


class _Held(NamedTuple):
    issued: float
    last: float
    files: list[tuple[float, int]]  # where it ends in each, and that file's version
    names_no_site: bool
    is_gridded: bool


class Forecasts:
    """The forecasts that the warehouse holds, by the terminals and stations that they serve."""

    def __init__(self, session: Any, settings: Settings) -> None:
        self._series = _series(session)
        self.sources: dict[str, Source] = {}
        self._hashes: dict[str, list[tuple[int, int]]] = {}
        self._choice = Choice({}, (), settings.forecasts.within_km)
        if not self._series:
            return
        terminals, stations = (
            dict(session.rows(f"SELECT series, epoch(max(last_time)) FROM {table} GROUP BY 1"))
            for table in ("icing_exports", "thermal_logs")
        )
        self.sources = self._choose(settings, terminals, stations)
        wanted = {name for station in stations for name in self.serving(station)}
        self._hashes = dict(session.rows(_HASHES, [sorted(wanted)]))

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
        placed = {name for name in self._series if split(name)[1]}
        newest = max((self._series[name].issued for name in placed), default=0)
        ends = {name: series.last for name, series in self._series.items()}
        issued = {
            name: series.issued
            for name, series in self._series.items()
            if name not in placed or series.last >= newest
        }
        general = [n for n in issued if self._series[n].names_no_site and split(n)[0] not in places]
        self._choice = Choice(issued, general, settings.forecasts.within_km, ends)
        return self._choice.for_sites(places, parents)

    def along(
        self, name: str, latitude: np.ndarray, longitude: np.ndarray
    ) -> tuple[list[Source], np.ndarray]:
        """The sources of a line's points, and each point's index among them; -1 if it has none.

        A source's `distance_km` is that of its furthest point. It has no allowance for altitude
        until `at_altitude` gives it one.
        """
        return self._choice.along(name, latitude, longitude)

    def source(self, site: str) -> Source:
        """The site's, which has no series if nothing serves it."""
        return self.sources.get(site) or Source(())

    def serving(self, site: str) -> Series:
        return () if (source := self.source(site)).too_far else source.series

    def fingerprint(self, site: str, after: float = -math.inf) -> str:
        """Stands for the site's source, and for its issues that reach past a time."""
        source = self.source(site)
        files = (file for name in source.names for file in self._series[name].files)
        return digest(source, [version for last, version in files if last > after])

    def last(self, site: str) -> float | None:
        """The latest time that the site's forecast is for."""
        return self.last_of([self.source(site)])

    def last_of(self, sources: Iterable[Source]) -> float | None:
        names = (name for source in sources if not source.too_far for name in source.names)
        return max((self._series[name].last for name in names), default=None)

    def day_hashes(self, station: str, late_s: int = 0) -> dict[float, str]:
        """A hash of what was forecast for each day, by its midnight, for a station with logs.

        The days begin `late_s` after midnight UTC, which is a multiple of six hours.
        """
        days: dict[float, int] = defaultdict(int)
        for name in self.serving(station):
            for start, hashed in self._hashes.get(name, ()):
                days[float((start - late_s) // DAY_S * DAY_S)] += hashed
        return {day: f"{hashed:x}" for day, hashed in sorted(days.items())}

    def rows_of(
        self, session: Any, sources: Mapping[K, Source], **which: Any
    ) -> dict[K, pd.DataFrame]:
        """Each source's part of the `table`, with the columns that it fills.

        Keys that share a forecast share its frame. One that is too far or empty is left out.
        """
        serving = {key: s.series for key, s in sources.items() if s.series and not s.too_far}
        if not (groups := list(dict.fromkeys(serving.values()))):
            return {}
        parts = _by_source(self.table(session, groups, **which))
        frames = {groups[number]: rows for number, rows in parts.items()}
        return {key: frames[series] for key, series in serving.items() if series in frames}

    def table(
        self,
        session: Any,
        groups: Sequence[Series],
        since: float = -math.inf,
        until: float = math.inf,
        newest_only: bool = False,
        for_ice: bool = False,
        settled: float = -math.inf,
        quantities: Sequence[str] = VALUES,
    ) -> pd.DataFrame:
        """Some forecasts from `since` up to `until`, by their number in `source`, issue and time.

        Forecasts that state no issue count as one, in which the later file wins.

        newest_only: the newest issue and those of the day before, which bridge to its first row.
        for_ice: an ensemble gives its freezing and windy side, in place of its warm and calm one.
        settled: before this time, rows that a later issue has replaced are mostly left out.
        quantities: those that it must have.
        """
        newest = [max(self._series[name].issued for name in series) for series in groups]
        members = [(at, name) for at, series in enumerate(groups) for name in series]
        is_gridded = any(self._series[name].is_gridded for _, name in members)
        values = _values(quantities, is_gridded, len(members) > len(groups), for_ice)
        frame = session.frame(
            _ROWS.format(
                values=", ".join(f"{sql} AS {name}" for name, sql in values.items()),
                filled=" + ".join(f"sign(count({name}))" for name in values),
            ),
            {
                "sources": [at for at, _ in members],
                "names": [name for _, name in members],
                "newest": [newest[at] if newest_only else None for at, _ in members],
                "since": utc(since),
                "until": utc(until),
                "settled": utc(settled),
            },
        )
        return _joined(frame, for_ice) if is_gridded else frame


def _series(session: Any) -> dict[str, _Held]:
    found = {}
    for name, issued, last, files, named, is_gridded in session.rows(_SERIES):
        # It is named after a file that lies directly in forecasts/.
        own, position = split(name)
        is_general = any(not position or own == default_series(file) for file in named or ())
        found[name] = _Held(issued, last, files, is_general, is_gridded)
    return found


def _values(
    quantities: Sequence[str], is_gridded: bool, several: bool, for_ice: bool
) -> dict[str, str]:
    """How each column is taken from the rows for one time: as a rule, from the later file."""
    names = [*VALUES, *GRID_VALUES] if is_gridded else quantities
    values = {name: f"arg_max({name}, said)" for name in names}
    if several:  # One table may have several series for a position, such as an ensemble's members.
        air, wind = ("-", "+") if for_ice else ("+", "-")
        signs = {"air_temp_c": air, "wind_speed_ms": wind, "precipitation_mmh": "+"}
        values |= {name: f"arg_max({name}, (said, {sign}{name}))" for name, sign in signs.items()}
    if is_gridded:  # Members may come in a file each, and then the worst counts.
        ensemble = "count(coalesce(icing_air_temp_c, icing_wind_speed_ms)) > 0"
        values |= {n: f"if({ensemble}, {worst}({n}), {values[n]})" for n, worst in _WORST.items()}
        values["icing_wind_speed_ms"] = "max(icing_wind_speed_ms)"
        values["icing_air_temp_c"] = f"""coalesce(max(icing_air_temp_c)
            FILTER (icing_air_temp_c <= {ICING_AIR_C}), min(icing_air_temp_c))"""
    elif "precipitation_type" in values:
        # A later table with an amount and no kind takes back the earlier kind. Grids come in parts.
        values["precipitation_type"] = """arg_max_null(precipitation_type, said)
            FILTER (coalesce(precipitation_type, precipitation_mmh) IS NOT NULL)"""
    return values


def _joined(frame: pd.DataFrame, for_ice: bool) -> pd.DataFrame:
    """With what the files of a grid say between them."""
    columns = {n: frame[n].to_numpy(float, na_value=np.nan) for n in (*VALUES, *GRID_VALUES)}
    runs = frame.groupby(
        ["source", frame["issued_time"].mask(frame["issue_inferred"])], dropna=False
    )
    join(columns, runs.ngroup().to_numpy(), frame["time"].to_numpy("M8[s]").astype(float))
    for name in ("air_temp_c", "wind_speed_ms") if for_ice else ():
        icing = columns[f"icing_{name}"]
        columns[name] = np.where(np.isnan(icing), columns[name], icing)
    return frame.assign(**{name: columns[name] for name in VALUES})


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


class Choice:
    """`issued` has each series' newest issue, and `ends` its last time. `general` name no site."""

    def __init__(
        self,
        issued: Mapping[str, float],
        general: Sequence[str],
        within_km: float,
        ends: Mapping[str, float] | None = None,
    ) -> None:
        self._issued, self._within_km, self._ends = issued, within_km, ends or issued
        self._own: dict[str, list[str]] = defaultdict(list)
        self._points: dict[Position, list[str]] = defaultdict(list)
        for series in issued:
            name, position = split(series)
            self._own[name].append(series)
            if position:
                self._points[position].append(series)
        self._one_place = {
            name
            for name, ours in self._own.items()
            if len({split(series)[1] for series in ours} - {None}) < 2
        }
        self._everywhere = tuple(series for series in general if split(series)[1] is None)
        # A site with no position of its own cannot choose among several.
        self._anywhere = tuple(s for s in general if split(s)[0] in self._one_place)

    @cached_property
    def _grid(self) -> _Grid:
        return _Grid(self._points, self._issued, self._ends, self._within_km)

    def for_sites(
        self, sites: Mapping[str, Place], parents: Mapping[str, str]
    ) -> dict[str, Source]:
        """The source of each site that has one. A phase may take the one in its parent's name."""
        placed = {name: site[:2] for name, site in sites.items() if None not in site[:2]}
        near = {}
        if placed and self._points:
            found = self._grid.nearest(*np.array(list(placed.values())).T)
            near = dict(zip(placed, map(self._grid.source, *found), strict=True))
        sources = {}
        for name, site in sites.items():
            named = name if name in self._own else parents.get(name, name)
            if source := self._source(named, near.get(name), site.last):
                sources[name] = source.at_altitude(site.altitude_m)
        return sources

    def along(
        self, name: str, latitude: np.ndarray, longitude: np.ndarray
    ) -> tuple[list[Source], np.ndarray]:
        if not self._points:
            source = self._source(name, None)
            return [source] if source else [], np.full(len(latitude), 0 if source else -1)
        at, km = self._grid.nearest(latitude, longitude)
        # Points fare alike if they have the same positions, on the same side of `within_km`.
        which = (km > self._within_km).astype(int)
        for position in at.T:
            pairs = which * (position.max() + 2) + position
            _, firsts, which = np.unique(pairs, return_index=True, return_inverse=True)
        furthest_km = np.zeros(len(firsts))
        np.maximum.at(furthest_km, which, km)
        nearest = map(self._grid.source, at[firsts], furthest_km)
        chosen = [self._source(name, near) or near for near in nearest]
        numbers = {source: number for number, source in enumerate(dict.fromkeys(chosen))}
        return list(numbers), np.array([numbers[source] for source in chosen], int)[which]

    def _source(self, name: str, near: Source | None, last: float = math.inf) -> Source | None:
        options = [Source(tuple(self._own[name]))] if name in self._one_place else []
        if near and not near.too_far:
            options.append(near)
        if general := self._everywhere if near else self._anywhere:
            options.append(Source(general))
        if not options:
            return near
        best, *others = self._fresh(options, last)
        then, end = list(best.then), self._end(best)
        for other in others:
            if self._end(other) > end + LONGER_BY_S:
                then, end = [*then, other, *other.then], self._end(other)
        return best._replace(then=tuple(then))

    def _end(self, source: Source) -> float:
        return max(self._ends[name] for name in source.names)

    def _fresh(self, options: list[Source], last: float) -> list[Source]:
        """A site whose readings ended long ago keeps to any forecasts of its own time."""
        issues = {option: max(self._issued[name] for name in option.series) for option in options}
        issues = {option: at for option, at in issues.items() if at <= last + LIVE_FOR_S} or issues
        return [o for o, at in issues.items() if at >= max(issues.values()) - STALE_AFTER_S]


class _Grid:
    """The positions that forecasts are for."""

    def __init__(
        self,
        points: Mapping[Position, list[str]],
        issued: Mapping[str, float],
        ends: Mapping[str, float],
        within_km: float,
    ) -> None:
        from scipy.spatial import KDTree

        # Of a model's files, often only one has the terrain. The others are for the same height.
        with_height = {position[:2] for position in points if position.altitude_m is not None}
        series = {
            position: {*ours, *points.get(position._replace(altitude_m=None), ())}
            for position, ours in points.items()
            if position.altitude_m is not None or position[:2] not in with_height
        }
        positions = sorted(series)
        self._series = [tuple(sorted(series[position])) for position in positions]
        self._issued = np.array([max(issued[name] for name in ours) for ours in self._series])
        self._tree = KDTree(on_sphere(*np.array([position[:2] for position in positions]).T))
        self._ends = np.array([max(ends[name] for name in ours) for ours in self._series])
        self._within_km = within_km
        self._reach = 2 * math.sin(min(within_km / EARTH_KM, math.pi) / 2)
        self._outlasting: dict[float, tuple[np.ndarray, Any]] = {}

    def nearest(self, latitude: np.ndarray, longitude: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each point a row of positions, filled up with -1; and the km to the first.

        That is the nearest fresh one within reach, or else the nearest. The others continue it.
        """
        points = on_sphere(latitude, longitude)
        _, at = self._tree.query(points)
        for row in np.flatnonzero(self._issued[at] < self._issued.max() - STALE_AFTER_S):
            here = points[row]
            within = self._tree.query_ball_point(here, self._reach, return_sorted=True)
            near = np.array([at[row], *within])
            fresh = near[self._issued[near] >= self._issued[near].max() - STALE_AFTER_S]
            at[row] = fresh[np.linalg.norm(self._tree.data[fresh] - here, axis=1).argmin()]
        found = [at]
        while np.any((longer := self._longer(found[-1], points)) >= 0):
            found.append(longer)
        later = np.array(found[1:], int).reshape(len(found) - 1, len(at))
        later[self._issued[later] < self._issued[at] - STALE_AFTER_S] = -1
        return np.column_stack([at, *later]), km_between(self._tree.data[at], points)

    def _longer(self, at: np.ndarray, points: np.ndarray) -> np.ndarray:
        """For each point the nearest position within reach that outlasts its own, or else -1."""
        from scipy.spatial import KDTree

        found = np.full(len(at), -1)
        for end in np.unique(self._ends[at[at >= 0]]):
            if end not in self._outlasting:
                longer = np.flatnonzero(self._ends > end + LONGER_BY_S)
                self._outlasting[end] = np.append(longer, -1), KDTree(self._tree.data[longer])
            numbers, tree = self._outlasting[end]
            ours = (at >= 0) & (self._ends[at] == end)
            found[ours] = numbers[tree.query(points[ours], distance_upper_bound=self._reach)[1]]
        return found

    def source(self, at: np.ndarray, km: float) -> Source:
        then = tuple(Source(self._series[later]) for later in at[1:] if later >= 0)
        return Source(self._series[at[0]], float(km), too_far=bool(km > self._within_km), then=then)
