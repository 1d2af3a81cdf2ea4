"""Make the log's rows again from the stored bytes: under new settings, after damage, or to forget.

Of a log that grows or rolls, only as many versions are read as it takes to see every row. Each row
is then given the times of the version that brought its line, so that it counts as it did before.
"""

import json
import shutil
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spanwatch.errors import Refused
from spanwatch.folder import Folder
from spanwatch.history import copies
from spanwatch.history.intake import refusal_for
from spanwatch.history.layout import Segment, has_gaps, last_version, segments
from spanwatch.history.log import Draft, in_order, merge, scan, write_versions
from spanwatch.history.reading import Reading, add, read
from spanwatch.history.versions import LOST, Span, recipe, recipes
from spanwatch.language import tr
from spanwatch.outcome import Mapper
from spanwatch.tables.files import Version

_VERSIONS_AT_ONCE = 100_000
_KEPT = tr("{cause} (its earlier readings are kept; `spanwatch forget` removes them)")


class _Task(NamedTuple):
    version: Version
    content: bytes | Refused | None = None  # None if it need not be read
    stamps: np.ndarray | None = None


def read_again(
    project: Folder,
    folder: str,
    origins: Collection[str],
    mapper: Mapper,
    without: Collection[str] = (),
    beyond: int = 0,
) -> None:
    """Rewrite a log as one segment, with new rows for the files that are named after `origins`.

    So it does for those whose rows are missing. Where that fails, the earlier rows stand. The
    paths `without` are left out for good. The segment ends after version number `beyond`.
    """
    log, recipe_for = project.history / folder, recipes(project.settings, folder)
    old = segments(log)
    damaged = [segment.versions for segment in old if not segment.rows.exists()]
    lost = set(scan(damaged).to_table(["named_after"])[0].to_pylist()) if damaged else set()
    origins = {*origins, *lost}
    draft, failed = Draft(log, []), []

    def attempt(task: _Task) -> tuple[_Task, Reading | Exception | None]:
        if task.content is None or isinstance(task.content, Refused):
            return task, task.content
        try:
            return task, read(project, task.version, task.content, draft.folder)
        except Exception as error:
            return task, error

    tasks = (
        task
        for versions in _by_origin(old, origins, without)
        for task in _tasks(project, versions, draft.folder)
    )
    for origin, results in groupby(
        mapper(attempt, tasks), lambda each: each[0].version.named_after
    ):
        before, after, error = [], [], None
        newest: dict[str, Version] = {}
        for task, reading in results:
            version = task.version
            before.append(version)
            if isinstance(reading, Exception):
                error = error or reading
            elif reading and not error:
                is_first = not newest
                ours = recipe_for(version.sha256)
                version = _as_first_read(version, newest.get(version.file), ours)
                version = add(draft, version, reading, is_first, task.stamps) or version
                newest[version.file] = version
            after.append(version)
        if error:
            failed.append(origin)
            ours = recipe_for(before[-1].sha256)
            after = _failed(before, error, ours, origin in lost or bool(without))
        draft.add_versions(after)

    parts, replaced = draft.parts(), list(origins if without else origins.difference(failed))
    rows = [(s.rows, replaced) for s in old if s.rows.exists()] + [(p.rows, failed) for p in parts]
    versions = [(s.versions, list(origins)) for s in old] + [(p.versions, []) for p in parts]
    merge(log, 1, max(beyond, old[-1].last if old else 0) + 1, rows, versions)


def _by_origin(
    among: list[Segment], origins: Collection[str], without: Collection[str]
) -> Iterator[list[Version]]:
    """Each origin's versions, oldest first. Only so many are in memory at once."""
    if not (among and origins):
        return
    stored = scan([segment.versions for segment in among])
    wanted = ~pc.field("file").isin(pa.array(without, pa.string()))
    wanted &= pc.field("named_after").isin(list(origins))
    for table in in_order([stored.filter(wanted)], ["named_after", "version"], _VERSIONS_AT_ONCE):
        for _, versions in groupby(table.to_pylist(), lambda row: row["named_after"]):
            yield [Version(**row) for row in versions]


def _tasks(project: Folder, versions: list[Version], scratch: Path) -> Iterator[_Task]:
    by_file = defaultdict(list)
    for version in versions:
        by_file[version.file].append(version)
    streams = {file: _file_tasks(project, ours, scratch) for file, ours in by_file.items()}
    return (next(streams[version.file]) for version in versions)


def _file_tasks(project: Folder, versions: list[Version], scratch: Path) -> Iterator[_Task]:
    """Follow one path's versions, and give the bytes of those that have to be read."""
    stamps = np.array([(v.version, v.modified_ns, v.arrived_ns) for v in versions])
    lines: list[bytes] = []
    brought_by: list[int] = []  # for each line, the index of its version
    read_at = -1
    for at, (version, after) in enumerate(zip(versions, [*versions[1:], None], strict=True)):
        whole = b"" if version.runs else _whole(project, version, scratch)
        if version.runs:
            added = copies.split_lines(version.content)
            copies.follow(lines, json.loads(version.runs), added)
            copies.follow(brought_by, json.loads(version.runs), [at] * len(added))
        elif after and after.runs:
            lines = copies.split_lines(whole)
            brought_by = [at] * len(lines)
        is_needed = not after or after.dropped > (versions[read_at].version if read_at >= 0 else 0)
        # Before a version that rewrites most lines, these must be tied to their own times.
        if not (is_needed or (after and _is_rewritten(after))):
            yield _Task(version)
            continue
        content = b"".join(lines) if version.runs else whole
        if copies.checksum(content) != version.sha256:
            yield _Task(version, _missing(project, version) if is_needed else None)
            continue
        owners = np.array(brought_by if version.runs else [], int)
        yield _Task(version, content, stamps[np.where(owners > read_at, owners, at)])
        read_at = at


def _is_rewritten(version: Version) -> bool:
    runs = json.loads(version.runs or "[]")
    return sum(added for _, _, added in runs) >= sum(kept for _, kept, _ in runs)


def _whole(project: Folder, version: Version, scratch: Path) -> bytes:
    """A missing or damaged copy is replaced from the file itself, if that is still as it was."""
    if not version.copy:
        return version.content
    for path in copies.copy_path(project, version), project.root / version.file:
        content = copies.load(path, scratch)[0] if path.is_file() else b""
        if copies.checksum(content) == version.sha256:
            if path != copies.copy_path(project, version):
                copies.store(project, version, content, None)
            return content
    return b""


def _missing(project: Folder, version: Version) -> Refused:
    where = f", {project.relative(copies.copy_path(project, version))}," if version.copy else ""
    text = tr("its copy{where} is missing or damaged; put that back from a backup", where=where)
    return Refused(text)


def _as_first_read(version: Version, last: Version | None, ours: str) -> Version:
    """With what was known when it arrived: nothing, or what its file's `last` version gave."""
    last = last or Version(*version[:7])
    carried = "first_us", "revised", "spans", "problems", "zone_assumed"
    known = {field: getattr(last, field) for field in carried}
    return version._replace(recipe=ours, tried=ours, refusal="", **known)


def _failed(versions: list[Version], error: Exception, ours: str, lost: bool) -> list[Version]:
    refusal = refusal_for(error)
    cause = str(Refused(refusal.cause, refusal.line))
    lost = lost or versions[-1].recipe == LOST
    return [
        version._replace(
            recipe=LOST if lost else version.recipe,
            tried=ours if refusal is error else "",
            refusal=cause if lost else _KEPT.format(cause=cause),
        )
        for version in versions
    ]


def repair(
    project: Folder, folder: str, reached: int, mapper: Mapper, tell: Callable[[str], None]
) -> bool:
    """Make up for missing files of a log, which is known to have `reached` some version.

    Returns whether bytes were lost, on which the stored versions may build.
    """
    log = project.history / folder
    undescribed = [segment for segment in segments(log) if not segment.versions.exists()]
    for segment in undescribed:
        if segment.rows.exists():
            _describe_from_rows(project, folder, segment)
        else:
            shutil.rmtree(segment.path)
    has_lost_rows = has_gaps(segments(log)) or reached > last_version(log)
    if has_lost_rows:
        text = tr(
            "Part of {log} is missing, so its readings were removed. Those of the files that are "
            "still in the project are read again."
        )
        tell(text.format(log=project.relative(log)))
    read_again(project, folder, (), mapper, beyond=reached)
    return has_lost_rows or bool(undescribed)


def _describe_from_rows(project: Folder, folder: str, segment: Segment) -> None:
    """Replace a lost versions.parquet by what the rows say. The bytes that it held stay lost."""
    log = project.history / folder
    files = scan([segment.rows]).to_table(["file"])[0].unique()
    paths = [each.rows for each in segments(log) if each.rows.exists()]
    ours = pc.field("file").isin(files) & (pc.field("version") <= segment.last)
    stamps = ["version", "modified_ns", "arrived_ns"]
    rows = scan(paths).to_table(["file", "series", "time", *stamps], ours)
    rows = rows.set_column(2, "time", rows["time"].cast(pa.int64()))
    measures = [("time", how) for how in ("count_distinct", "min", "max")]
    found = rows.group_by(["file", "series"]).aggregate(measures + [(s, "max") for s in stamps])
    by_file = defaultdict(list)
    for file, *row in zip(*found.to_pydict().values(), strict=True):
        by_file[file].append(row)
    read_by, versions = recipe(project.settings, folder), []
    for file, series in by_file.items():
        number, modified_ns, arrived_ns = max(row[4:] for row in series)
        spans = [Span(*row[:5]) for row in series]
        version = Version(number, file, file, "", modified_ns, arrived_ns, arrived_ns)
        versions.append(version._replace(recipe=read_by, tried=read_by, spans=json.dumps(spans)))
    draft = Draft(log, []).folder / "versions.parquet"
    write_versions(draft, versions)
    draft.replace(segment.versions)
