"""Reading only the lines that a long log has gained, where that equals reading all of it.

The reader lays a table out by its first lines, and decides the rest from all rows. So the new
lines are read under those first lines, and are accepted on these conditions:

- that sample and the earlier whole file lead to the same decisions, each by a margin that more
  rows of the same kind cannot overturn (`Reader.inferred`);
- the new lines have no problem, and each series' times rise from where they ended;
- no change of the clocks is near, since a repeated hour is told by the rows around it;
- any lines that they replace are few, and are exactly the last rows of their series.
"""

import tempfile
from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from spanwatch.errors import Refused
from spanwatch.exports import limits
from spanwatch.exports.convert import schema_of, table_of
from spanwatch.exports.formats.grid import SAMPLE_ROWS
from spanwatch.exports.options import Inferred, ReadOptions, SeriesSpan
from spanwatch.exports.problems import Problem
from spanwatch.exports.reader import Reader
from spanwatch.exports.rows.overlap import as_datetime
from spanwatch.exports.rows.series import RESET_GAP
from spanwatch.exports.times.timetext import HOUR
from spanwatch.exports.times.zones import first_reading
from spanwatch.history.readings import Readings, Shared
from spanwatch.history.snapshots import Tail

_HEAD_LINES = limits.HEADER_WITHIN_LINES + SAMPLE_ROWS
_ROWS_AFTER_A_CHANGE = 60  # twice as many as `to_utc` looks at


class Base(NamedTuple):
    """The earlier version, which was read whole."""

    copy: Path
    readings: Readings
    spans: Mapping[str, SeriesSpan]
    problems: Collection[Problem]
    inferred: Inferred


class Appended(NamedTuple):
    own: dict[str, pa.Table]
    shared: Shared
    spans: list[SeriesSpan]


class _Unproven(Exception):
    """The lines may read differently as part of the whole file."""


def read_appended(base: Base, tail: Tail, options: ReadOptions) -> Appended | None:
    """The readings of the file that ends in `tail`; None if it has to be read whole."""
    try:
        return _read(base, tail, options)
    except (_Unproven, Refused):
        return None


def _require(condition: object) -> None:
    if not condition:
        raise _Unproven


def _read(base: Base, tail: Tail, options: ReadOptions) -> Appended:
    with base.copy.open("rb") as copy:
        head = b"".join(islice(copy, _HEAD_LINES))
    _require(len(head) <= min(tail.kept, limits.MB) and head.count(b"\n") == _HEAD_LINES)
    _require(head.count(b"\r") == head.count(b"\r\n"))
    added, zones = _read_lines(base, head, tail.added, options)
    removed: dict[str, pa.Table] = {}
    if tail.removed:
        removed = _read_lines(base, head, tail.removed.removesuffix(b"\n") + b"\n", options)[0]
        _require(base.inferred.in_order and tail.removed.count(b"\n") < limits.REVISED_LINES)
    _require(removed.keys() <= added.keys() <= base.spans.keys())

    shared = {name: (0, span.rows) for name, span in base.spans.items()}
    spans = dict(base.spans)
    for name, rows in added.items():
        span, gone = spans[name], removed.get(name, rows.slice(0, 0))
        end = base.readings.own(name, last=len(gone) + _ROWS_AFTER_A_CHANGE)
        stay, kept = len(end) - len(gone), span.rows - len(gone)
        _require(stay > 0 and end.slice(stay).equals(gone))
        before, times = _times(end)[:stay][-_ROWS_AFTER_A_CHANGE:], _times(rows)
        last = as_datetime(times[-1])
        _require(before[-1] < times[0] and span.last <= last)
        _require((last - span.first).total_seconds() * 1e6 < RESET_GAP)
        _require(kept + len(rows) <= limits.SERIES_ROWS)
        near = np.array([before[0] - 3 * HOUR, times[-1] + 3 * HOUR])
        for zone in zones:
            _require(not any(near[0] < c.at < near[1] for c in first_reading(near, zone)[1]))
        shared[name], spans[name] = (0, kept), replace(span, rows=kept + len(rows), last=last)
    _require(sum(span.rows for span in spans.values()) <= limits.ROWS)
    return Appended(added, shared, list(spans.values()))


def _read_lines(
    base: Base, head: bytes, lines: bytes, options: ReadOptions
) -> tuple[dict[str, pa.Table], set[str]]:
    """The rows of each series in some lines, and the time zones that they were read in."""
    # An open quote would join lines, and a byte that is not UTF-8 may change the encoding.
    _require(b'"' not in lines or not any(line.count(b'"') % 2 for line in lines.split(b"\n")))
    _require(
        lines.isascii() or (base.inferred.utf_8 and lines.decode(errors="ignore").encode() == lines)
    )
    options = replace(options, date_order=base.inferred.date_order or options.date_order)
    with tempfile.TemporaryDirectory() as folder:
        (sample := Path(folder, "sample")).write_bytes(head + lines)
        with Reader(sample, options) as reader:
            reader.load()
            schema, tables = schema_of(reader), {}
            for name, rows in reader.series():
                _require("line" in rows)
                if (new := rows["line"] > _HEAD_LINES).any():
                    ours = {name: {column: cells[new] for column, cells in rows.items()}}
                    table = table_of(ours, schema, reader.state.wind_sources)
                    tables[name] = table.drop_columns("series")
    _require(reader.inferred(dates_settled=True) == base.inferred._replace(in_order=True))
    for problem in reader.problems():
        in_head = (
            problem.line <= _HEAD_LINES if problem.line else problem.text.startswith("assumed")
        )
        _require(in_head and problem in base.problems)
    return tables, {channel.zone for channel in reader.state.channels if channel.zone}


def _times(table: pa.Table) -> np.ndarray:
    return table["time"].cast(pa.int64()).to_numpy()
