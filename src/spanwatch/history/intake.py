"""Take one file into the history: copy it, read the copy, and say what came of it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from spanwatch.disk import draft_in, flush, is_disk_full
from spanwatch.errors import Refused
from spanwatch.exports.convert import convert
from spanwatch.exports.options import ReadOptions, Summary, options_for
from spanwatch.fingerprints import digest, file_digest
from spanwatch.folder import KINDS, default_series, stamp, top_folder
from spanwatch.history import lines, sharing
from spanwatch.history.descriptions import announce, describe, drafted
from spanwatch.history.index import History, Seen, description_of
from spanwatch.history.snapshots import Snapshot, Tail, copy_file, take_tail
from spanwatch.history.versions import Version


@dataclass
class Intake:
    """What is to be recorded about one file."""

    file: str
    seen: Seen | None = None
    version: Version | None = None
    summary: Summary | None = None
    refusal: Refused | None = None
    superseded: list[str] = field(default_factory=list)


def take_file(history: History, gone: dict[str, Version], growing: set[str], file: str) -> Intake:
    """Read a file of the folder. `gone` holds the versions whose file has left it, by hash."""
    source = history.project.root / file
    seen = Seen(file, stamp(source), "", "refused", history.recipe(file))
    draft = draft_in(history.folder)
    try:
        if top_folder(file) == "thermal" and file.count("/") < 2:
            raise Refused("a log belongs in its station's folder: move it to thermal/STATION/")
        base = sharing.appendable(history, file)
        shot = take_tail(source, history.folder / base.copy_name, file in growing) if base else None
        shot = shot or copy_file(source, draft, file in growing)
        # A copy that stopped short of the file's end leaves the file due for another look.
        seen = seen._replace(sha256=shot.sha256, stamp=seen.stamp if shot.whole else "growing")
        before = history.seen.get(file)
        if before and before.sha256 == shot.sha256 and before.state != "refused":
            return Intake(file, seen._replace(state=before.state))
        # Its time may be new, as in a copied project, but its place among the files is not.
        if file in history.by_file and history.by_file[file][-1].sha256 == shot.sha256:
            return Intake(file, seen._replace(state="read"))
        version = _new_version(history, gone, file, shot)
        announce(history.folder, version.version)
        version, summary, replaced = _store(history, version, draft, base, shot.tail)
        describe(history.folder, version.version, description_of(version, summary))
        return Intake(file, seen._replace(state="read"), version, summary, superseded=replaced)
    except Refused as refusal:
        return Intake(file, seen, refusal=refusal)
    except Exception as error:
        return Intake(file, seen._replace(tried=""), refusal=_unforeseen(error))
    finally:
        draft.unlink(missing_ok=True)


def _store(
    history: History, version: Version, draft: Path, base: Version | None, tail: Tail | None
) -> sharing.Stored:
    """Store the copy in `draft`, or else the file that consists of `base` and `tail`."""
    if base and tail:
        if stored := sharing.append(history, version, base, tail, _options(history, version)):
            return stored
        lines.join(history.folder / base.copy_name, tail.kept, tail.added, draft)
    flush(draft)
    copy = draft.replace(history.folder / version.copy_name)
    return sharing.share(history, *_read(history, version, copy))


def take_again(history: History, version: Version) -> Intake:
    """Read a kept copy under the present settings. If that fails, its earlier readings stand."""
    tried = history.recipe(version.file)
    try:
        with _whole_copy(history, version) as copy:
            read, summary = _read(history, version, copy)
        describe(history.folder, version.version, description_of(read, summary))
        return Intake(version.file, version=read, summary=summary)
    except Refused as error:
        refusal = error
    except Exception as error:
        refusal, tried = _unforeseen(error), ""
    cause = f"{refusal.cause} (its earlier readings are kept; `spanwatch forget` removes them)"
    kept = version._replace(tried=tried)
    return Intake(version.file, version=kept, refusal=Refused(cause, refusal.line))


def remake_readings(history: History, version: Version) -> None:
    """Write a version's Parquet file again, with the readings that it had."""
    if version.recipe != history.recipe(version.file):
        raise Refused("it was read under other settings")
    with _whole_copy(history, version) as copy:
        _read(history, version, copy)


@contextmanager
def _whole_copy(history: History, version: Version) -> Iterator[Path]:
    """A missing or damaged copy is replaced from the file itself, if that is still as it was."""

    def is_whole(path: Path) -> bool:
        return path.is_file() and file_digest(path) == version.sha256

    copy, source = history.folder / version.copy_name, history.project.root / version.file
    draft = draft_in(history.folder)
    try:
        with suppress(FileNotFoundError, ValueError):
            lines.restore(history.folder / version.added_name, draft)
        if not (whole := next(filter(is_whole, (copy, draft)), None)):
            if not (source.is_file() and copy_file(source, draft, False).sha256 == version.sha256):
                lost = history.folder / version.added_name if version.base else copy
                other = f" or that of version {version.base}," * bool(version.base)
                raise Refused(
                    f"its copy, {history.project.relative(lost)},{other} is missing or damaged; "
                    "put that back from a backup"
                )
            flush(draft)
            whole = draft.replace(copy)
        yield whole
    finally:
        draft.unlink(missing_ok=True)


def _unforeseen(error: Exception) -> Refused:
    if is_disk_full(error):
        raise error
    return Refused(f"cannot be read: {getattr(error, 'strerror', None) or repr(error)}")


def _new_version(history: History, gone: dict[str, Version], file: str, shot: Snapshot) -> Version:
    name, earlier = digest(file, shot.sha256), history.by_file.get(file, [])
    named_after = earlier[-1].named_after if earlier else file
    moved, modified_ns, arrived_ns = gone.get(shot.sha256), shot.status.st_mtime_ns, time.time_ns()
    delivered_ns = min(max(modified_ns, shot.status.st_ctime_ns), arrived_ns)
    if moved and not earlier and top_folder(file) == top_folder(moved.file):
        # The same bytes under a new path are no newer, and in icing/ they are no new terminal.
        modified_ns, arrived_ns = moved.modified_ns, moved.arrived_ns
        named_after = moved.named_after if top_folder(file) == "icing" else file
    if earlier:
        modified_ns = max(modified_ns, earlier[-1].modified_ns + 1)
    recipe = history.recipe(file)
    return Version(name, file, named_after, shot.sha256, modified_ns, recipe, recipe)._replace(
        arrived_ns=arrived_ns,
        delivered_ns=delivered_ns,
        revised=history.versions[name].revised if name in history.versions else 0,
    )


def _options(history: History, version: Version) -> ReadOptions:
    kind = KINDS[top_folder(version.file)]
    return options_for(history.project.settings, kind, default_series(version.named_after))


def _read(history: History, version: Version, copy: Path) -> tuple[Version, Summary]:
    recipe = history.recipe(version.file)
    version = version._replace(recipe=recipe, tried=recipe)
    with drafted(history.parquet(version)) as draft:
        summary = convert(copy, draft, _options(history, version))
    version = version._replace(
        named_by_file=summary.named_by_file,
        zone_assumed=summary.zone_assumed,
        matched=" ".join(summary.matched),
        inferred=summary.inferred.text() if summary.inferred else "",
    )
    return version, summary
