"""The weather forecasts that the warehouse holds. Times are seconds since 1970.

`choice` says which serves a site, and `rows` how the rows of its files become one forecast.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from spanwatch.clocks.zones import DAY_S, HOUR_S, utc
from spanwatch.exports.columns.positions import split
from spanwatch.fingerprints import digest
from spanwatch.folder import default_series
from spanwatch.settings.project import Settings
from spanwatch.tables.weather import VALUES
from spanwatch.weather import rows
from spanwatch.weather.choice import DRY_LAPSE_C_PER_M, Choice, Place, Series, Source

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["DRY_LAPSE_C_PER_M", "HASHED_S", "Choice", "Forecasts", "Place", "Series", "Source"]

HASHED_S = 6 * HOUR_S  # the length of a row of `weather_hours`

# A misdated issue counts as no later than its arrival, lest it make all others stale.
_SERIES = """
    SELECT series, max(issued), max(last), sum(version),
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
_HASHES = f"""
    SELECT site, if(day < since, '-inf', day), sum(hash) FROM (
        SELECT *, floor((start_s - $late_s) / {DAY_S}) * {DAY_S} AS day FROM weather_hours
    ) JOIN (
        SELECT unnest($sites) AS site, unnest($names) AS series, unnest($since::DOUBLE[]) AS since
    ) USING (series)
    GROUP BY ALL ORDER BY ALL"""


class _Held(NamedTuple):
    issued: float
    last: float
    version: int  # a hash of those of its files
    named_after: list[str] | None  # files that lie directly in forecasts/
    is_gridded: bool


class Forecasts(Choice):
    """The forecasts that the warehouse holds, by the terminals and stations that they serve."""

    def __init__(self, session: Any, settings: Settings) -> None:
        self._series = held = {name: _Held(*row) for name, *row in session.rows(_SERIES)}
        terminals, stations = (
            dict(session.rows(f"SELECT series, epoch(max(last_time)) FROM {table} GROUP BY 1"))
            for table in ("icing_exports", "thermal_logs")
        )
        places = _places(settings, terminals, stations) if held else {}
        parents = {name: name.rpartition("/")[0] for name in places if "/" in name}
        places = dict.fromkeys(parents.values(), Place()) | places
        # A position that no forecast gives any more is dropped.
        placed = {name for name in held if split(name)[1]}
        newest = max((held[name].issued for name in placed), default=0)
        ends = {name: series.last for name, series in held.items()}
        issued = {n: held[n].issued for n in held if n not in placed or ends[n] >= newest}
        general = [n for n in issued if _named_by_file(n, held[n]) and split(n)[0] not in places]
        super().__init__(issued, general, settings.forecasts.within_km, ends)
        self.sources = self.for_sites(places, parents)

    def source(self, site: str) -> Source:
        """The site's, which has no series if nothing serves it."""
        return self.sources.get(site) or Source(())

    def serving(self, site: str) -> Series:
        return () if (source := self.source(site)).too_far else source.series

    def fingerprint(self, site: str) -> str:
        """Stands for the site's source, and for all its issues."""
        source = self.source(site)
        return digest(source, [self._series[name].version for name in source.names])

    def last(self, site: str) -> float | None:
        """The latest time that the site's forecast is for."""
        return self.last_of([self.source(site)])

    def last_of(self, sources: Iterable[Source]) -> float | None:
        names = (name for source in sources if not source.too_far for name in source.names)
        return max((self._series[name].last for name in names), default=None)

    def day_hashes(
        self, session: Any, since: Mapping[str, float], late_s: int = 0
    ) -> dict[str, dict[float, str]]:
        """A hash of what was forecast for each day, by site and by the day's midnight.

        The days before a site's time in `since` count as one, which begins at minus infinity.
        Days begin `late_s` after midnight UTC, which is a multiple of six hours.
        """
        days: dict[str, dict[float, str]] = {site: {} for site in since}
        served = [(site, name, since[site]) for site in since for name in self.serving(site)]
        if served:
            sites, names, starts = map(list, zip(*served, strict=True))
            params = {"sites": sites, "names": names, "since": starts, "late_s": late_s}
            for site, day, hashed in session.rows(_HASHES, params):
                days[site][day] = f"{hashed:x}"
        return days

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
        values = rows.columns_sql(quantities, is_gridded, len(members) > len(groups), for_ice)
        frame = session.frame(
            rows.QUERY.format(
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
        return rows.joined(frame, for_ice) if is_gridded else frame


def _places(
    settings: Settings, terminals: dict[str, float], stations: dict[str, float]
) -> dict[str, Place]:
    """Every site's. `terminals` and `stations` have the times of their newest readings."""
    sites: dict[str, Any] = {n: settings.terminal(n) for n in [*terminals, *settings.terminals]}
    sites |= {name: settings.station(name) for name in [*stations, *settings.stations]}
    lasts = terminals | stations
    return {
        name: Place(site.latitude, site.longitude, site.altitude_m, lasts.get(name, math.inf))
        for name, site in sorted(sites.items())
    }


def _named_by_file(series: str, held: _Held) -> bool:
    own, position = split(series)
    return any(not position or own == default_series(file) for file in held.named_after or ())
