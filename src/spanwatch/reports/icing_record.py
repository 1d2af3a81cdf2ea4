"""A terminal's readings, cut and thinned for drawing, with every flagged reading accounted for."""

import zlib
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from spanwatch.arrays import column
from spanwatch.clocks.zones import HOUR_S, utc
from spanwatch.exports.merge import microseconds
from spanwatch.reports.files import pack_series
from spanwatch.reports.series import extremes, gap_seconds, outline_rows, wall_seconds
from spanwatch.seasons import season_start, seasons_between

EVENT_ROWS, EVENT_MARKS = 2000, 400
SEASON_BUCKETS, SEASON_MARKS = 700, 1000
_DRAWN = ("raw_mm", "thickness_mm", "air_temp_c", "humidity_pct")
READING_COLUMNS = ", ".join(["time", "flag", *_DRAWN])
# What became of a flagged reading. Those with these flags were suspect, but were used as read.
_USED = ("tare_step", "no_swing", "uncertain", "wind_iced", "backlog")


class Record:
    """A terminal's rows of `icing_readings`, in any order, to cut events and seasons from."""

    def __init__(self, readings: pd.DataFrame, zone: str) -> None:
        readings = readings.sort_values("time", kind="stable")
        self.zone, times = zone, readings["time"]
        self.seconds, self.wall = microseconds(readings) // 10**6, wall_seconds(times, zone)
        self.columns = {name: column(readings, name) for name in _DRAWN if name in readings}
        flags, names = readings["flag"].factorize()
        self.flagged = np.flatnonzero(flags >= 0)
        filled = np.isfinite(self.columns["thickness_mm"][self.flagged])
        self.codes = 2 * flags[self.flagged] + filled
        # Each code's flag, and what became of the reading.
        self.kinds = [
            (name, "used" if name in _USED else outcome)
            for name in names
            for outcome in ("empty", "repaired")
        ]

    def event(self, start: int, end: int) -> dict[str, Any]:
        """The readings of an event and a margin around it. The tally is of the event alone."""
        margin = max((end - start) // 8, 3 * HOUR_S)
        edges = [start - margin, start, end + 1, end + margin + 1]
        first, inner_first, inner_last, last = self.seconds.searchsorted(edges).tolist()
        window = {name: values[first:last] for name, values in self.columns.items()}
        wall = self.wall[first:last]
        gap = gap_seconds(self.seconds[first:last])
        kept: Any = slice(None)
        if len(wall) > EVENT_ROWS:
            buckets = EVENT_ROWS // 4
            kept = extremes([window["raw_mm"], window["thickness_mm"]], len(wall), buckets)
            gap = max(gap, 3 * float(np.ptp(wall)) / buckets)
        return {
            "series": pack_series(wall[kept], {name: y[kept] for name, y in window.items()}),
            "gap": gap,
            "marks": self._marks(first, last, EVENT_MARKS),
            "readings": inner_last - inner_first,
            "tally": self._tally(inner_first, inner_last),
        }

    def seasons(self, start_month: int) -> list[dict[str, Any]]:
        """Each season that has readings: the outline of its ice, its marks and their tally."""
        if not len(self.wall):
            return []
        first, last = (utc(float(time)) for time in self.seconds[[0, -1]])
        seasons = seasons_between(first, last, self.zone, start_month)
        starts = [season_start(season, self.zone, start_month) for season in seasons]
        edges = pairwise(self.seconds.searchsorted([*starts, np.inf]).tolist())
        return [
            {"season": season, **self._season(begin, end)}
            for season, (begin, end) in zip(seasons, edges, strict=True)
            if end > begin
        ]

    def _season(self, first: int, last: int) -> dict[str, Any]:
        thickness = self.columns["thickness_mm"][first:last]
        known = np.isfinite(thickness)
        wall, mm = self.wall[first:last][known], thickness[known]
        span = self.seconds[last - 1] - self.seconds[first]
        kept, before_gap = outline_rows(wall, mm, span, SEASON_BUCKETS)
        checksum = 0
        for values in self.seconds, *self.columns.values():
            checksum = zlib.crc32(values[first:last].tobytes(), checksum)
        return {
            "series": pack_series(wall[kept], {"thickness_mm": mm[kept]}),
            "breaks": wall[before_gap].tolist(),
            "marks": self._marks(first, last, SEASON_MARKS),
            "readings": last - first,
            "tally": self._tally(first, last),
            "checksum": checksum,
        }

    def _tally(self, first: int, last: int) -> list[tuple[str, str, int]]:
        """How many rows have each flag and outcome."""
        counts = np.bincount(self.codes[slice(*self.flagged.searchsorted([first, last]))])
        return sorted((*self.kinds[code], n) for code, n in enumerate(counts.tolist()) if n)

    def _marks(self, first: int, last: int, most: int) -> list[tuple[Any, ...]]:
        """Time, count, kind, cleaned and raw value of each flagged row.

        Where there are over `most`, a mark stands for all the rows of its kind in a short stretch.
        """
        among = slice(*self.flagged.searchsorted([first, last]))
        rows, codes = self.flagged[among], self.codes[among]
        counts = np.ones(len(rows), int)
        if len(rows) > most:
            stretches = most // len(np.unique(codes))
            groups = codes * stretches + (rows - first) * stretches // (last - first)
            _, leaders, counts = np.unique(groups, return_index=True, return_counts=True)
            rows, codes = rows[leaders], codes[leaders]
        values = (self.columns[name][rows].round(2) for name in ("thickness_mm", "raw_mm"))
        columns = self.wall[rows], counts, codes, *values
        return list(zip(*(each.tolist() for each in columns), strict=True))
