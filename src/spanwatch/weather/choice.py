"""The one choice of a site's weather forecast. Times are seconds since 1970.

A site takes the forecast that names it, or else the nearest, or else one for all sites. One that
is stale gives way to any of the others that is fresh, and one that ends is continued by them.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from spanwatch.clocks.fleet import LIVE_FOR_S
from spanwatch.clocks.zones import DAY_S, HOUR_S
from spanwatch.exports.columns.positions import Position, split
from spanwatch.exports.grids.sphere import EARTH_KM, km_between, on_sphere

Series = tuple[str, ...]  # names in the table `weather`, which are for one place

# Air that sinks warms by this much a metre, and no layer of it is steeper for long.
DRY_LAPSE_C_PER_M = 0.0098
# Forecasts come at least daily, so one that is older than another by more has stopped coming.
STALE_AFTER_S = DAY_S
LONGER_BY_S = 6 * HOUR_S  # Less is the same forecast, fetched a little later.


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
        """The sources of a line's points, and each point's index among them; -1 if it has none.

        A source's `distance_km` is that of its furthest point, and its `warmer_c` is not set.
        """
        if not self._points:
            source = self._source(name, None)
            return [source] if source else [], np.full(len(latitude), 0 if source else -1)
        at, km = self._grid.nearest(latitude, longitude)
        # Points fare alike if they have the same positions, on the same side of `within_km`.
        alike = np.column_stack([km > self._within_km, at])
        _, firsts, which = np.unique(alike, axis=0, return_index=True, return_inverse=True)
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
        positions = np.column_stack(found)
        positions[self._issued[positions] < self._issued[at, None] - STALE_AFTER_S] = -1
        return positions, km_between(self._tree.data[at], points)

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
