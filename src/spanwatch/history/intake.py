"""Take the files that are new or changed into the log."""

import os
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from spanwatch.batches import batches
from spanwatch.disk import is_disk_full
from spanwatch.errors import Refused
from spanwatch.exports.files import unrotated
from spanwatch.exports.grids import format_of, is_extract
from spanwatch.exports.grids.extract import cut
from spanwatch.exports.problems import unreadable
from spanwatch.folder import Folder, default_series, stamp, top_folder
from spanwatch.history import copies
from spanwatch.history.layout import forgotten, last_version, segments
from spanwatch.history.log import Draft
from spanwatch.history.reading import Reading, add, read, read_tail
from spanwatch.history.versions import grid_recipe, recipe, same_file
from spanwatch.language import tr
from spanwatch.outcome import Mapper
from spanwatch.tables.files import Version

_BYTES_AT_ONCE = 120_000_000
_LEAST_BYTES = _BYTES_AT_ONCE // 1000  # for which any file counts
_SHARED_FROM_BYTES = 1 << 16  # Smaller files are read sooner by one thread than by several.
_UNFINISHED = "unfinished "  # before a stamp, which leaves the file due for another look
_CUT = tr("its last line has no end and looks cut short, so it is not read until it has one")


@dataclass
class Arrival:
    """A file on its way in. It ends as its row of `files_seen`, and a problem if it has one."""

    file: str
    stamp: str
    tried: str
    sha256: str = ""
    state: str = "read"
    problem: Refused | None = None
    last: Version | None = None
    status: os.stat_result | None = None
    content: bytes = b""  # not held once it is known what is `new` in it
    new: copies.Addition | None = None
    is_comparable: bool = False
    ends_line: bool = False
    version: Version | None = None  # set while it is still to be added
    reading: Reading | None = None


def load(
    project: Folder,
    stamps: Mapping[str, str],
    seen: Mapping[str, str],
    growing: Collection[str],
    known: Sequence[Version],
    mapper: Mapper,
) -> Iterator[list[Arrival]]:
    """Load some files of one folder, in batches that can be held in memory.

    They have `stamps`, and had those that were `seen`. `known` are their newest versions.
    """
    ours = recipe(project.settings, top_folder(next(iter(stamps))))
    last = {version.file: version for version in known}

    def loaded(file: str) -> Arrival:
        arrival = Arrival(file, stamp(f"{project.root}/{file}"), ours, last=last.get(file))
        return _guarded(partial(_load, project, seen.get(file), file in growing), arrival)

    def on_disk(file: str) -> int:
        size = stamps[file].partition(":")[0]
        return int(size) if size.isdigit() else 0

    def held(arrival: Arrival) -> int:
        return max(len(arrival.new.rest if arrival.new else arrival.content), _LEAST_BYTES)

    turns = batches(_BYTES_AT_ONCE, stamps, on_disk)
    arrivals = (arrival for files in turns for arrival in mapper(loaded, files))
    # A few rows are mostly work for Python, at which workers would only hold each other up.
    with_tails = map(partial(_guarded, partial(_read_tail, project)), arrivals)
    return batches(_BYTES_AT_ONCE, with_tails, held)


def take_in(
    project: Folder,
    arrivals: list[Arrival],
    look_up: Callable[[list[str], list[str]], tuple[list[Version], Collection[str]]],
    mapper: Mapper,
) -> None:
    """Add one segment for a batch that was loaded.

    `look_up` gives the newest version of each file with some paths or hashes, and all sites' names.
    """
    log = project.history / top_folder(arrivals[0].file)
    draft = Draft(log, segments(log))
    loaded = [arrival for arrival in arrivals if arrival.state == "read"]
    loaded.sort(key=lambda arrival: (arrival.status and arrival.status.st_mtime_ns, arrival.file))
    paths = [path for arrival in loaded for path in {arrival.file, unrotated(arrival.file)}]
    known, sites = look_up(paths, [arrival.sha256 for arrival in loaded])
    by_file = {version.file: version for version in known}

    # The files that have left their path, which these may be under a new one.
    hashes = {arrival.file: arrival.sha256 for arrival in loaded}
    left = {
        version.sha256: version
        for version in known
        if hashes.get(version.file, version.sha256) != version.sha256
        or not project.has(version.file)
    }
    newest = {v.named_after: v for v in sorted(known, key=lambda v: v.modified_ns)}
    stated, unread = set(newest), forgotten(project.history)
    first = number = last_version(log) + 1
    now_ns = int(time.time() * 1e9)
    for arrival in loaded:
        if same_file(unread.get(arrival.file, ""), arrival.sha256):
            arrival.state = "forgotten"
        elif not _is_stored(project, arrival):
            origin = _origin(arrival, left.get(arrival.sha256), by_file, sites)
            arrival.version = newest[origin] = _new_version(
                arrival, number, origin, newest.get(origin), now_ns
            )
            number += 1

    changed = [arrival for arrival in loaded if arrival.version]
    # Neighbours in the log are then compared with it in turn.
    changed.sort(key=lambda arrival: arrival.version.named_after if arrival.version else "")
    to_read = sum(a.status.st_size for a in changed if a.status and not a.reading)
    each = mapper if to_read > _SHARED_FROM_BYTES * len(changed) else map
    for arrival in each(partial(_guarded, partial(_read, project, draft.folder)), changed):
        if arrival.version and arrival.state == "read":
            _add(project, draft, arrival, arrival.version.named_after not in stated)
            stated.add(arrival.version.named_after)
    if any(arrival.state == "read" for arrival in changed):
        draft.commit(first, number - 1)
    for arrival in changed:
        if arrival.last and arrival.state == "read" and arrival.is_comparable:
            copies.keep_latest(project, arrival.file, arrival.content, arrival.new)
    for arrival in arrivals:  # The warehouse and the next batch need the memory.
        arrival.content, arrival.new, arrival.reading = b"", None, None


def refusal_for(error: Exception) -> Refused:
    """What to tell the user of a file. A full disk is no fault of the file's, and stops the run."""
    if isinstance(error, Refused):
        return error
    if is_disk_full(error):
        raise error
    return unreadable(error, repr(error))


def _guarded(step: Callable[[Arrival], None], arrival: Arrival) -> Arrival:
    try:
        step(arrival)
    except Exception as error:
        arrival.state, arrival.problem = "refused", refusal_for(error)
        if not isinstance(error, Refused):
            arrival.tried = ""
    return arrival


def _load(project: Folder, seen: str | None, growing: bool, arrival: Arrival) -> None:
    if top_folder(arrival.file) == "thermal" and arrival.file.count("/") < 2:
        raise Refused(tr("a log belongs in its station's folder: move it to thermal/STATION/"))
    path = project.root / arrival.file
    if top_folder(arrival.file) == "forecasts" and path.is_file() and format_of(path):
        settings, status = project.settings, path.stat()
        arrival.tried = grid_recipe(settings)
        arrival.content = cut(path, settings.positions(), settings.forecasts.columns)
        arrival.status = status
    else:
        arrival.content, arrival.status = copies.load(path, project.state)
    if copies.is_text(arrival.file) and not is_extract(arrival.content):
        _hold_back_last_line(arrival, seen, growing)
        arrival.is_comparable = len(arrival.content) <= copies.LARGEST_IN_MEMORY
    content, last = arrival.content, arrival.last
    arrival.sha256 = copies.checksum(content)
    arrival.ends_line = copies.whole_lines(content) == len(content)
    if last and arrival.is_comparable:
        arrival.new = copies.compare(project, last, content)


def _read_tail(project: Folder, arrival: Arrival) -> None:
    last, new, content = arrival.last, arrival.new, arrival.content
    if last and new:
        arrival.content = b""
        if last.sha256 != arrival.sha256 and last.recipe in ("", arrival.tried):
            with suppress(Refused):
                arrival.reading = read_tail(project, last, content, new, project.state)


def _hold_back_last_line(arrival: Arrival, seen: str | None, growing: bool) -> None:
    """A last line with no end waits if its writer may not have finished it.

    That is so while the file grows, and at first sight if the file was read before. Unless the
    line looks cut, it is read once the file has stayed as it is.
    """
    content, last = arrival.content, arrival.last
    end = copies.whole_lines(content)
    if end == len(content) or (last and last.sha256 == copies.checksum(content)):
        return
    growing |= arrival.status is not None and arrival.status.st_size != len(content)
    if growing or (last and last.ends_line and seen != _UNFINISHED + arrival.stamp):
        arrival.stamp = _UNFINISHED + arrival.stamp
    elif copies.looks_cut(content):
        arrival.problem = Refused(_CUT)
    else:
        return
    arrival.content = memoryview(content)[:end].tobytes()


def _is_stored(project: Folder, arrival: Arrival) -> bool:
    """Its time may be new, as in a copied project, but its place among the files is not."""
    last = arrival.last
    if not last or last.sha256 != arrival.sha256:
        return False
    return not last.copy or copies.copy_path(project, last).exists()


def _origin(
    arrival: Arrival, moved: Version | None, by_file: Mapping[str, Version], sites: Collection[str]
) -> str:
    """The path that owns the file's rows, and names them if no column does."""
    if arrival.last:
        return arrival.last.named_after
    path = unrotated(arrival.file)
    if moved:
        # Two sites may well send the same few bytes, and only a terminal keeps its name on a move.
        name = default_series(path)
        keeps_name = top_folder(path) == "icing" and not (moved.named_by_file and name in sites)
        if keeps_name or name == default_series(moved.named_after):
            return moved.named_after
    return by_file[path].named_after if path in by_file else path


def _new_version(
    arrival: Arrival, number: int, origin: str, before: Version | None, now_ns: int
) -> Version:
    """With what is known of the file's last version. `before` is its origin's newest."""
    assert arrival.status is not None
    modified_ns = arrival.status.st_mtime_ns
    delivered_ns = min(max(modified_ns, arrival.status.st_ctime_ns), now_ns)
    version = arrival.last or Version(0, arrival.file, origin, "", 0, 0, 0)
    if before:
        is_moved = before.sha256 == arrival.sha256
        modified_ns = before.modified_ns if is_moved else max(modified_ns, before.modified_ns + 1)
        version = version._replace(date_order=version.date_order or before.date_order)
    return version._replace(
        version=number,
        sha256=arrival.sha256,
        modified_ns=modified_ns,
        arrived_ns=now_ns,
        delivered_ns=delivered_ns,
        ends_line=arrival.ends_line,
        recipe=version.recipe or arrival.tried,
        tried=version.tried if arrival.last else arrival.tried,
    )


def _read(project: Folder, scratch: Path, arrival: Arrival) -> None:
    version, new = arrival.version, arrival.new
    assert version is not None
    if not arrival.reading:
        arrival.reading = read(project, version, new.whole() if new else arrival.content, scratch)
    arrival.version = copies.store(project, version, arrival.content, new)


def _add(project: Folder, draft: Draft, arrival: Arrival, is_first: bool) -> None:
    assert arrival.version is not None
    assert arrival.reading is not None
    reading, arrival.reading = arrival.reading, None
    if added := add(draft, arrival.version, reading, is_first, None):
        draft.add_versions([added])
    elif _guarded(partial(_read, project, draft.folder), arrival).state == "read":  # whole
        _add(project, draft, arrival, is_first)
