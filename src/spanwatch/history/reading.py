"""One version's bytes to rows of the log."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spanwatch.exports.grids import is_extract
from spanwatch.exports.grids.extract import rows_of
from spanwatch.exports.limits import HEADER_WITHIN_LINES, MB
from spanwatch.exports.merge import stated
from spanwatch.exports.options import Summary, options_for
from spanwatch.exports.problems import LISTED_PER_TOPIC, Problem
from spanwatch.exports.reader import TIME, Reader, runs
from spanwatch.folder import KINDS, Folder, default_series, top_folder
from spanwatch.history.changes import Changes, changes, micros
from spanwatch.history.copies import Addition
from spanwatch.history.log import NO_ROWS, Draft, stacked
from spanwatch.history.versions import Span
from spanwatch.language import tr
from spanwatch.tables.files import Version

_LONG_BYTES = 1 << 18  # a smaller file is read whole as quickly
_HEAD_LINES = HEADER_WITHIN_LINES + 100
_OVERLAP_BYTES = 1 << 15
_MAPPED_FROM_BYTES = 200 * MB
_EARLIER = tr("in an earlier version") + ", "


class Reading(NamedTuple):
    """`tables` hold whole series. With `tail`, they hold only the end of the file."""

    tables: Sequence[pa.Table]
    summary: Summary
    tail: Addition | None = None


def read(project: Folder, version: Version, content: bytes, scratch: Path) -> Reading:
    kind, name = KINDS[top_folder(version.file)], default_series(version.named_after)
    if is_extract(content):
        return Reading(*rows_of(content, project.settings.positions(), name))
    reader = Reader(content, options_for(project.settings, kind, name, version.date_order), scratch)
    is_large = len(content) > _MAPPED_FROM_BYTES or version.file.lower().endswith((".gz", ".zip"))
    tables = [_mapped(table, scratch) if is_large else table for table in reader.tables()]
    return Reading(tables, reader.summary())


def _mapped(table: pa.Table, scratch: Path) -> pa.Table:
    """The same table, held on the disk."""
    with tempfile.TemporaryFile(dir=scratch) as file:
        with pa.ipc.new_stream(file, table.schema) as writer:
            writer.write(table)
        file.flush()
        return pa.ipc.open_stream(pa.py_buffer(np.memmap(file, mode="r"))).read_all()


def read_tail(
    project: Folder, version: Version, content: bytes, new: Addition, scratch: Path
) -> Reading | None:
    """Only the end of a long log, under its first lines. None if that cannot do for the whole.

    It includes some old lines, by which `add` checks that it was read as the whole file was.
    """
    start = content.rfind(b"\n", 0, max(new.shared - _OVERLAP_BYTES, 0)) + 1
    *head, rest = content[: min(start, MB)].split(b"\n", _HEAD_LINES)
    is_forecast = top_folder(version.file) == "forecasts"
    if start < _LONG_BYTES or len(head) < _HEAD_LINES or not rest or new.runs[1:] or is_forecast:
        return None
    tables, summary, _ = read(project, version, b"\n".join([*head, content[start:]]), scratch)
    skipped = new.runs[0][1] - content.count(b"\n", start, new.shared) - _HEAD_LINES
    known = {Problem(*problem) for problem in json.loads(version.problems)}
    for line, text in summary.problems:
        if Problem(line + skipped if line and line > _HEAD_LINES else line, text) not in known:
            return None
    if not tables:
        return None
    rows = stacked(tables)
    line = rows["line"].to_numpy()
    rows = rows.drop_columns("line").append_column("line", pa.array(line + skipped))
    rows = rows.filter(line > _HEAD_LINES)
    return Reading([rows], summary, new) if len(rows) else None


def add(
    draft: Draft, version: Version, reading: Reading, is_first: bool, stamps: np.ndarray | None
) -> Version | None:
    """Add the rows that are new, and describe the version. None if a tail will not do.

    `version` comes with what was known of the one before. `is_first` says that the log has nothing
    of its file. `stamps` are the version, modified_ns and arrived_ns that brought each line.
    """
    spans = {span[0]: Span(*span) for span in json.loads(version.spans)}
    absent = dict(spans)
    first_us, dropped, revised = [], 0, version.revised
    for table in reading.tables:
        names = [name for name, _, _ in runs(table)]
        if is_forecast := top_folder(version.file) == "forecasts":
            table = _with_issue(table, version, reading.summary)
        first_us.append(micros(table, "issued_time" if is_forecast else "time").min())
        since_us = version.first_us if spans and not reading.tail else first_us[-1]
        if is_forecast and since_us < first_us[-1]:  # Its earlier issues need no comparing.
            since_us, dropped = first_us[-1], max(dropped, version.version - 1)
        held = NO_ROWS
        if not is_first:
            held = draft.stated_by(version.named_after, names, min(since_us, first_us[-1]))
        found = changes(held, table, since_us)
        if reading.tail and not _is_borne_out(table, found, reading.tail):
            return None
        draft.add_rows(version.named_after, _stamped(found.rows, version, reading.summary, stamps))
        is_new_path = not (is_first or absent or spans)  # It was moved, and holds what it held.
        counted = Changes(table, np.ones(len(table), int)) if is_new_path else found
        _extend(spans, counted, version.version)
        dropped = max(dropped, found.dropped)
        revised += 0 if is_forecast else int(np.sum(found.growth < 1))
        for name in names:
            absent.pop(name, None)
    version = version._replace(spans=json.dumps(sorted(spans.values())), revised=revised)
    if reading.tail:
        return version._replace(dropped=0)
    gone = [span.version for span in absent.values() if span.last >= version.first_us]
    dropped, summary = max([dropped, *gone]), reading.summary
    return version._replace(
        dropped=dropped,
        first_us=int(min(first_us, default=version.first_us)),
        named_by_file=summary.named_by_file,
        zone_assumed=summary.zone_assumed or bool(dropped and version.zone_assumed),
        matched=" ".join(summary.matched),
        date_order=summary.date_order or version.date_order,
        problems=json.dumps([*_earlier_problems(version, summary, dropped), *summary.problems]),
    )


def _with_issue(table: pa.Table, version: Version, summary: Summary) -> pa.Table:
    """A forecast that does not say is as old as its first row, or as its file if that is older."""
    _, starts, ends = zip(*runs(table), strict=True)
    oldest = np.minimum.reduceat(micros(table), starts).clip(max=version.modified_ns // 1000)
    inferred = pa.array(oldest.repeat(np.subtract(ends, starts)), TIME)
    given = pa.nulls(len(table), TIME)
    if "issued_time" in table.column_names:
        given, table = table["issued_time"], table.drop_columns("issued_time")
    table = table.append_column("issued_time", pc.coalesce(given, inferred))
    table = table.append_column("issue_inferred", given.is_null())
    return table.append_column("zone_assumed", pa.repeat(summary.zone_assumed, len(table)))


def _is_borne_out(table: pa.Table, found: Changes, tail: Addition) -> bool:
    """Whether the old lines gave the rows that are stored, and the new ones only follow them."""
    old_lines = tail.runs[0][1]
    checked = table["series"].filter(table["line"].to_numpy() <= old_lines)
    if found.lacking > 0 or np.sum(found.growth == 0) != tail.removed:
        return False
    are_new = not len(found.rows) or pc.min(found.rows["line"]).as_py() > old_lines
    return are_new and len(checked.unique()) == len(table["series"].unique())


def _stamped(
    rows: pa.Table, version: Version, summary: Summary, stamps: np.ndarray | None
) -> pa.Table:
    if not len(rows):
        return rows
    own = np.array([version.version, version.modified_ns, version.arrived_ns])
    if "line" in rows.column_names:
        if stamps is not None:
            at = rows["line"].fill_null(0).to_numpy() - 1
            own = np.vstack([stamps, own])[np.where(at < len(stamps), at, -1)]
        rows = rows.drop_columns("line")
    return stated(rows, version.named_after, summary.named_by_file, own)


def _extend(spans: dict[str, Span], found: Changes, number: int) -> None:
    time, is_forecast = micros(found.rows), "issued_time" in found.rows.column_names
    issues = micros(found.rows, "issued_time") if is_forecast else None
    for name, start, end in runs(found.rows):
        first, last = int(time[start:end].min()), int(time[start:end].max())
        issued = None if issues is None else int(issues[start:end].max())
        was = spans.get(name) or Span(name, 0, first, last, number, issued)
        rows = was.rows + int(found.growth[start:end].sum())
        issued = max(issued, was.issued) if issued and was.issued else issued
        spans[name] = Span(name, rows, min(first, was.first), max(last, was.last), number, issued)


def _earlier_problems(version: Version, summary: Summary, dropped: int) -> list[Problem]:
    """The newest problems of lines that have rolled out of the file."""
    present = {problem.text for problem in summary.problems}
    earlier = []
    for line, text in json.loads(version.problems):
        if text.startswith(_EARLIER):
            earlier.append(Problem(None, text))
        elif dropped and line and text not in present:
            earlier.append(Problem(None, f"{_EARLIER}line {line}: {text}"))
    return earlier[-LISTED_PER_TOPIC:]
