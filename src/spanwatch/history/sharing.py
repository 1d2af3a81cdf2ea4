"""Store a version of a file as what it adds to an earlier one, and let go of those it replaces."""

import hashlib
from collections.abc import Iterable
from functools import partial

import pyarrow as pa

from spanwatch.disk import write_whole
from spanwatch.exports.options import Inferred, ReadOptions, Summary
from spanwatch.folder import top_folder
from spanwatch.history import lines
from spanwatch.history.appended import Base, read_appended
from spanwatch.history.descriptions import drafted, keep_revised, read_description
from spanwatch.history.index import History, summary_in
from spanwatch.history.readings import Readings, write_added
from spanwatch.history.snapshots import Tail
from spanwatch.history.succession import Succession, succeed, succeed_appended
from spanwatch.history.versions import Version, rank

# The version as it is to be described, what it holds, and the versions that it replaces.
Stored = tuple[Version, Summary, list[str]]


def appendable(history: History, file: str) -> Version | None:
    """The version to which the file's new lines might be added without reading it again."""
    if not (earlier := history.by_file.get(file)):
        return None
    last = earlier[-1]
    base = earlier[-2] if earlier[1:] and earlier[-2].version == last.base else last
    current = base.recipe == last.recipe == history.recipe(file)
    return base if current and base.inferred and not base.base else None


def append(
    history: History, version: Version, base: Version, tail: Tail, options: ReadOptions
) -> Stored | None:
    """Store a version by reading only its `tail`. None if it has to be read whole."""
    folder, last = history.folder, history.by_file[version.file][-1]
    if version.version in history.versions or not (known := read_description(folder, base.version)):
        return None
    was = summary_in(known)
    try:
        readings, spans = Readings(history.parquet(base)), {span.name: span for span in was.series}
        inferred = Inferred.parse(base.inferred)
        new = read_appended(
            Base(folder / base.copy_name, readings, spans, set(was.problems), inferred),
            tail,
            options,
        )
        found = new and succeed_appended(folder, last, base, new.own, new.shared)
    except (OSError, pa.ArrowException):  # damage to an earlier version is no fault of this one
        return None
    if not (new and found):
        return None
    added = lines.encode(base.copy_name, [[0, tail.kept, len(tail.added)]], tail.added)
    version = _write(history, version, found, added, readings.schema, new.own.items())
    version = version._replace(
        named_by_file=base.named_by_file, zone_assumed=base.zone_assumed, matched=base.matched
    )
    summary = Summary(new.spans, was.problems, was.named_by_file, was.zone_assumed, was.matched)
    return _replacing(history, version, summary, found)


def share(history: History, version: Version, summary: Summary) -> Stored:
    """Cut a version that is stored whole down to what is new in it."""
    folder, earlier = history.folder, history.by_file.get(version.file)
    if not earlier or version.version in history.versions:
        return version, summary, []
    rows = sum(span.rows for span in summary.series)
    revisable = top_folder(version.file) != "forecasts"  # each issue of a forecast counts
    found = succeed(folder, earlier, version, rows, revisable, partial(_contested, history))
    copy = folder / version.copy_name
    if found.base and (old := _intact_copy(history, found.base, copy.stat().st_size)):
        added = lines.added_lines(found.base.copy_name, old, copy.read_bytes())
        whole, names = Readings(history.parquet(version)), [span.name for span in summary.series]
        own = [(name, whole.own(name).slice(found.shared.get(name, (0, 0))[1])) for name in names]
        schema = whole.schema
        del whole  # Windows cannot replace a file that is open
        version = _write(history, version, found, added, schema, own)
        copy.unlink()
    return _replacing(history, version, summary, found)


def _intact_copy(history: History, base: Version, new_bytes: int) -> bytes | None:
    copy = history.folder / base.copy_name
    if not copy.is_file() or max(copy.stat().st_size, new_bytes) > lines.LARGEST_BYTES:
        return None
    content = copy.read_bytes()
    return content if hashlib.sha256(content).hexdigest() == base.sha256 else None


def _write(
    history: History,
    version: Version,
    found: Succession,
    added: bytes,
    schema: pa.Schema,
    own: Iterable[tuple[str, pa.Table]],
) -> Version:
    assert found.base is not None
    write_whole(history.folder / version.added_name, added)
    with drafted(history.parquet(version)) as draft:
        write_added(draft, schema, own, found.base.parquet_name, found.shared)
    return version._replace(base=found.base.version, inferred="")


def _replacing(history: History, version: Version, summary: Summary, found: Succession) -> Stored:
    if rows := [row for table in found.revised for row in table.to_pylist()]:
        before = sum(each.revised for each in history.by_file[version.file])
        keep_revised(history.folder, version.file, before, rows)
    revised = len(rows) + sum(old.revised for old in found.replaced)
    return version._replace(revised=revised), summary, [old.version for old in found.replaced]


def _contested(history: History, version: Version) -> bool:
    """Whether a version between this one and its base has the same quantities at the same time."""
    if not (base := history.versions.get(version.base)):
        return True
    readings, low, high = Readings(history.parquet(version)), rank(base), rank(version)
    rivals = set()
    for name in readings.shared:
        pieces = history.pieces[top_folder(version.file)][name]
        ours = next(piece for piece in reversed(pieces) if piece.version == version)
        overlapping = (p.version for p in pieces if p.first <= ours.last and ours.first <= p.last)
        rivals |= {other for other in overlapping if low < rank(other) < high}
    quantities = set(readings.schema.names) - {"time", "issued_time"}
    try:
        return any(quantities & set(Readings(history.parquet(v)).schema.names) for v in rivals)
    except (OSError, pa.ArrowException):
        return True
