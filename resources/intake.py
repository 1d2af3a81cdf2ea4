"""Take one file into the history: copy it, read the copy, and say what came of it."""

import hashlib
import os
import shutil
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from spanwatch.errors import Refused
from spanwatch.exports.convert import Summary, convert
from spanwatch.exports.limits import check_file_size
from spanwatch.exports.options import options_for
from spanwatch.resources.descriptions import announce, describe
from spanwatch.resources.disk import draft_in, flush, is_disk_full
from spanwatch.resources.fingerprints import digest, file_digest
from spanwatch.resources.folder import KINDS, default_series, stamp, suffixes, top_folder
from spanwatch.resources.history import History, Seen, Version, description_of

_PLAIN_TEXT = (".csv", ".tsv", ".txt", ".dat", ".log")
_BLOCK = 1 << 20
_MOST_ROWS_COMPARED = 5_000_000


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
        sha, status, whole = _snapshot(source, draft, file in growing)
        # A copy that stopped short of the file's end leaves the file due for another look.
        seen = replace(seen, sha256=sha, stamp=seen.stamp if whole else "growing")
        before = history.seen.get(file)
        if before and before.sha256 == sha and before.state != "refused":
            return Intake(file, replace(seen, state=before.state))
        # Its time may be new, as in a copied project, but its place among the files is not.
        if file in history.by_file and history.by_file[file][-1].sha256 == sha:
            return Intake(file, replace(seen, state="read"))
        version = _new_version(history, gone, file, sha, status)
        announce(history.folder, version.version)
        draft.replace(history.folder / version.copy_name)
        taken = _read(history, version)
        taken.seen = replace(seen, state="read")
        taken.superseded = _superseded(history, taken)
        return taken
    except Refused as refusal:
        return Intake(file, seen, refusal=refusal)
    except Exception as error:
        return Intake(file, replace(seen, tried=""), refusal=_unforeseen(error))
    finally:
        draft.unlink(missing_ok=True)


def take_again(history: History, version: Version) -> Intake:
    """Read a kept copy under the present settings. If that fails, its earlier readings stand."""
    tried = history.recipe(version.file)
    try:
        _check_copy(history, version)
        return _read(history, version)
    except Refused as error:
        refusal = error
    except Exception as error:
        refusal, tried = _unforeseen(error), ""
    cause = f"{refusal.cause} (what was read before stays until you forget it)"
    kept = replace(version, tried=tried)
    return Intake(version.file, version=kept, refusal=Refused(cause, refusal.line))


def remake_readings(history: History, version: Version) -> None:
    """Write a version's Parquet file again, as it was."""
    if version.recipe != history.recipe(version.file):
        raise Refused("it was read under other settings")
    _check_copy(history, version)
    _convert(history, version)


def _check_copy(history: History, version: Version) -> None:
    """Replace a missing or damaged copy from the file itself, if that is still as it was."""

    def is_whole(path: Path) -> bool:
        return path.is_file() and file_digest(path) == version.sha256

    copy, source = history.folder / version.copy_name, history.project.root / version.file
    if is_whole(copy):
        return
    draft = draft_in(history.folder)
    try:
        if not (source.is_file() and is_whole(shutil.copyfile(source, draft))):
            raise Refused(
                f"its copy, {history.project.relative(copy)}, is missing or damaged; put that back "
                "from a backup"
            )
        flush(draft)
        draft.replace(copy)
    finally:
        draft.unlink(missing_ok=True)


def _unforeseen(error: Exception) -> Refused:
    if is_disk_full(error):
        raise error
    return Refused(f"cannot be read: {getattr(error, 'strerror', None) or repr(error)}")


def _snapshot(source: Path, target: Path, growing: bool) -> tuple[str, os.stat_result, bool]:
    """Copy a file, less any line that is still being written. Gives hash, status and wholeness."""
    status = source.stat()
    if not source.is_file():
        raise Refused("is not a regular file")
    check_file_size(status.st_size)
    with source.open("rb") as reading, target.open("w+b") as writing:
        left = status.st_size
        while block := reading.read(min(_BLOCK, left)):
            left -= writing.write(block)
        whole = not growing and source.stat().st_size == status.st_size
        if not whole and suffixes(source.name).lower() in _PLAIN_TEXT:
            start = writing.seek(max(writing.tell() - _BLOCK, 0))
            tail = writing.read()
            end = tail.rfind(b"\n") + 1
            writing.truncate(start + end + (tail[end : end + 1] == b"\0" and end % 2))  # UTF-16
        writing.seek(0)
        sha = hashlib.file_digest(writing, "sha256").hexdigest()
        os.fsync(writing.fileno())
    return sha, status, whole


def _new_version(
    history: History, gone: dict[str, Version], file: str, sha: str, status: os.stat_result
) -> Version:
    earlier = history.by_file.get(file, [])
    named_after = earlier[-1].named_after if earlier else file
    moved, modified_ns, arrived_ns = gone.get(sha), status.st_mtime_ns, time.time_ns()
    delivered_ns = min(max(modified_ns, status.st_ctime_ns), arrived_ns)
    if moved and not earlier and top_folder(file) == top_folder(moved.file):
        # The same bytes under a new path are no newer, and in icing/ they are no new terminal.
        modified_ns, arrived_ns = moved.modified_ns, moved.arrived_ns
        named_after = moved.named_after if top_folder(file) == "icing" else file
    if earlier:
        modified_ns = max(modified_ns, earlier[-1].modified_ns + 1)
    version = Version(digest(file, sha), file, named_after, sha, modified_ns)
    return replace(version, arrived_ns=arrived_ns, delivered_ns=delivered_ns)


def _convert(history: History, version: Version) -> Summary:
    kind = KINDS[top_folder(version.file)]
    options = options_for(history.project.settings, kind, default_series(version.named_after))
    draft = draft_in(history.folder, ".parquet")
    try:
        summary = convert(history.folder / version.copy_name, draft, options)
        flush(draft)
        draft.replace(history.parquet(version))
    finally:
        draft.unlink(missing_ok=True)
    return summary


def _read(history: History, version: Version) -> Intake:
    recipe = history.recipe(version.file)
    version = replace(version, recipe=recipe, tried=recipe)
    summary = _convert(history, version)
    version = replace(
        version,
        named_by_file=summary.named_by_file,
        zone_assumed=summary.zone_assumed,
        matched=" ".join(summary.matched),
    )
    describe(history.folder, version.version, description_of(version, summary))
    return Intake(version.file, version=version, summary=summary)


def _superseded(history: History, taken: Intake) -> list[str]:
    """The file's last version, if the new one and the one before hold every row of it.

    Without this, a growing log or a rolling export would be stored again in full at every change.
    """
    assert taken.version is not None and taken.summary is not None
    earlier = history.by_file.get(taken.file, [])
    if not earlier or any(v.version == taken.version.version for v in earlier):
        return []
    *older, last = earlier
    spans = taken.summary.series
    if last.recipe != taken.version.recipe or sum(s.rows for s in spans) > _MOST_ROWS_COMPARED:
        return []
    others = [taken.version]
    if older and older[-1].recipe == last.recipe:
        # Rows may fall back on the older version only if no other file would then overrule them.
        pieces = history.pieces[top_folder(taken.file)]
        names = {span.name for span in spans}.union(history.series_in[last.version])
        rivals = [piece for name in names for piece in pieces.get(name, ())]
        low, high = older[-1].modified_ns, last.modified_ns
        if not any(
            p.version.file != last.file and low <= p.version.modified_ns <= high for p in rivals
        ):
            others.append(older[-1])
    try:
        kept = np.concatenate([_row_hashes(history.parquet(version)) for version in others])
        return [last.version] if np.isin(_row_hashes(history.parquet(last)), kept).all() else []
    except (OSError, pa.ArrowException):  # damage to an earlier version is no fault of this one
        return []


def _row_hashes(path: Path) -> np.ndarray:
    frame = pd.read_parquet(path)
    names = pd.util.hash_array(np.array(["|".join(frame.columns)], dtype=object))
    return pd.util.hash_pandas_object(frame, index=False).to_numpy() ^ names
