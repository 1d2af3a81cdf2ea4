"""One version's bytes to rows of the log."""

import io
import json
import tempfile
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spanwatch.exports.formats.grid import looks_like_data
from spanwatch.exports.grids import is_extract
from spanwatch.exports.grids.extract import rows_of
from spanwatch.exports.limits import HEADER_WITHIN_LINES
from spanwatch.exports.merge import stamped
from spanwatch.exports.options import Summary, options_for
from spanwatch.exports.problems import LISTED_PER_TOPIC, Problem
from spanwatch.exports.reader import Reader
from spanwatch.exports.rows.intake import NEW_HEADER
from spanwatch.exports.series_rows import NO_TIME, SeriesRows, cells_of
from spanwatch.folder import KINDS, Folder, default_series, top_folder
from spanwatch.history.changes import Changes, changes
from spanwatch.history.copies import Addition
from spanwatch.history.log import Draft
from spanwatch.history.versions import Span
from spanwatch.language import tr
from spanwatch.tables.files import Version

_LONG_BYTES = 1 << 18  # a smaller file is read whole as quickly
_HEAD_ROWS = 100  # well over the samples by which a table is laid out
_OVERLAP_BYTES = 1 << 15
_ROWS_IN_MEMORY = 1_000_000  # of one file
_EARLIER = tr("in an earlier version") + ", "


class Reading(NamedTuple):
    """`parts` hold whole series. With `tail`, they hold only the end of the file."""

    parts: Sequence[SeriesRows]
    summary: Summary
    tail: Addition | None = None


def read(project: Folder, version: Version, content: bytes, scratch: Path) -> Reading:
    kind, name = KINDS[top_folder(version.file)], default_series(version.named_after)
    if is_extract(content):
        return Reading(*rows_of(content, project.settings.positions(), name))
    reader = Reader(content, options_for(project.settings, kind, name, version.date_order), scratch)
    coming, parts, count = reader.rows(), [], 0
    for rows in coming:
        parts.append(rows)
        count += rows.size
        if count > _ROWS_IN_MEMORY:
            parts = _on_disk(chain(parts, coming), scratch)
    return Reading(parts, reader.summary())


def _on_disk(parts: Iterable[SeriesRows], scratch: Path) -> list[SeriesRows]:
    """The same rows, with their numbers in one scratch file, which stays open while they last."""
    written = []
    with tempfile.TemporaryFile(dir=scratch) as file:
        for rows in parts:
            places = {}
            for name, cells in rows.columns.items():
                if cells.dtype != object:
                    places[name] = cells.dtype, rows.size, file.tell()
                    file.write(cells.tobytes())
            written.append((rows.assign(dict.fromkeys(places, np.empty(0))), places))
        file.flush()
        stored = np.memmap(file, mode="r")
    return [
        rows.assign({name: np.frombuffer(stored, *place) for name, place in places.items()})
        for rows, places in written
    ]


def read_tail(
    project: Folder, version: Version, content: bytes, new: Addition, scratch: Path
) -> Reading | None:
    """Only the end of a long log, under its first lines. None if that cannot do for the whole.

    It includes some old lines, by which `add` checks that it was read as the whole file was.
    """
    start = content.rfind(b"\n", 0, max(new.shared - _OVERLAP_BYTES, 0)) + 1
    if start < _LONG_BYTES or new.runs[1:] or top_folder(version.file) == "forecasts":
        return None
    head = _head(content)
    known = {Problem(*problem) for problem in json.loads(version.problems)}
    has_later_header = any(text.startswith(NEW_HEADER.format(headers="")) for _, text in known)
    if sum(map(len, head)) >= start or has_later_header:
        return None
    parts, summary, _ = read(project, version, b"".join([*head, content[start:]]), scratch)
    skipped = new.runs[0][1] - content.count(b"\n", start, new.shared) - len(head)
    found = {Problem(n + skipped if n and n > len(head) else n, t) for n, t in summary.problems}
    of_tail = {problem for problem in known if (problem.line or 0) > len(head) + skipped}
    if not (parts and of_tail <= found <= known):
        return None
    rows = SeriesRows.stack(parts)
    lines = rows.columns["line"].astype(int)
    rows = rows.assign({"line": lines + skipped}).where(lines > len(head))
    return Reading([rows], summary, new) if rows.size else None


def _head(content: bytes) -> list[bytes]:
    """The first lines: the header, what stands around it, and some rows."""
    lines, rows = [], 0
    for line in islice(io.BytesIO(content), HEADER_WITHIN_LINES + _HEAD_ROWS):
        lines.append(line)
        rows += looks_like_data([line[:200].decode(errors="replace")])
        if rows == _HEAD_ROWS:
            break
    return lines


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
    for rows in reading.parts:
        if is_forecast := top_folder(version.file) == "forecasts":
            rows = _with_issue(rows, version, reading.summary)
        first_us.append(rows.columns["issued_time" if is_forecast else "time"].min())
        since_us = version.first_us if spans and not reading.tail else first_us[-1]
        if is_forecast and since_us < first_us[-1]:  # Its earlier issues need no comparing.
            since_us, dropped = first_us[-1], max(dropped, version.version - 1)
        held = {}
        if not is_first:
            held = draft.stated_by(version.named_after, rows.names, min(since_us, first_us[-1]))
        found = changes(held, rows, since_us)
        if reading.tail and not _is_borne_out(rows, found, reading.tail):
            return None
        if found.rows.size:
            draft.add_rows(_stamped(found.rows, version, reading.summary, stamps))
        is_new_path = not (is_first or absent or spans)  # It was moved, and holds what it held.
        _extend(spans, changes({}, rows, 0) if is_new_path else found, version.version)
        dropped = max(dropped, found.dropped)
        revised += 0 if is_forecast else int(np.sum(found.growth < 1))
        for name in rows.names:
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


def _with_issue(rows: SeriesRows, version: Version, summary: Summary) -> SeriesRows:
    """A forecast that does not say is as old as its first row, or as its file if that is older."""
    oldest = np.minimum.reduceat(rows.columns["time"], rows.edges[:-1])
    inferred = oldest.clip(max=version.modified_ns // 1000).repeat(rows.counts)
    given = cells_of(rows.columns, "issued_time")
    is_inferred, is_assumed = given == NO_TIME, np.full(rows.size, summary.zone_assumed)
    issued = np.where(is_inferred, inferred, given) if is_inferred.any() else given
    columns = {"issued_time": issued, "issue_inferred": is_inferred, "zone_assumed": is_assumed}
    return rows.assign(columns)


def _is_borne_out(rows: SeriesRows, found: Changes, tail: Addition) -> bool:
    """Whether the old lines gave the rows that are stored, and the new ones only follow them."""
    if found.lacking > 0 or np.count_nonzero(found.growth == 0) != tail.removed:
        return False
    old_lines = tail.runs[0][1]
    each_has_old = np.minimum.reduceat(rows.columns["line"], rows.edges[:-1]).max() <= old_lines
    return bool(each_has_old and (found.rows.columns["line"] > old_lines).all())


def _stamped(
    rows: SeriesRows, version: Version, summary: Summary, stamps: np.ndarray | None
) -> SeriesRows:
    own = np.array([version.version, version.modified_ns, version.arrived_ns])
    if "line" in rows.columns and stamps is not None:
        at = rows.columns["line"].astype(int) - 1
        own = np.vstack([stamps, own])[np.where(at < len(stamps), at, -1)]
    return stamped(rows, version.named_after, summary.named_by_file, own)


def _extend(spans: dict[str, Span], found: Changes, number: int) -> None:
    names, edges, columns, _ = found.rows
    firsts = np.minimum.reduceat(columns["time"], edges[:-1]).tolist()
    lasts = np.maximum.reduceat(columns["time"], edges[:-1]).tolist()
    gains, issues = np.add.reduceat(found.growth, edges[:-1]).tolist(), [None] * len(names)
    if "issued_time" in columns:
        issues = np.maximum.reduceat(columns["issued_time"], edges[:-1]).tolist()
    for name, first, last, gain, issued in zip(names, firsts, lasts, gains, issues, strict=True):
        was = spans.get(name) or Span(name, 0, first, last, number, issued)
        rows = was.rows + gain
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
