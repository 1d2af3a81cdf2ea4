"""The bytes of users' files: taken while a logger may be writing, and stored once.

A version is stored whole, or as runs: a list of `[start, kept, added]`, each of which stands for
`kept` lines of the version before, from its line `start`, and then the next `added` new lines.
"""

import hashlib
import io
import json
import mmap
import os
import re
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spanwatch.disk import write_whole
from spanwatch.errors import Refused
from spanwatch.exports.files import suffixes, unrotated
from spanwatch.exports.grids import EXTRACT, is_extract
from spanwatch.exports.limits import MB, check_file_size
from spanwatch.folder import Folder, top_folder
from spanwatch.history.layout import latest_path
from spanwatch.language import tr
from spanwatch.tables.files import Version

LARGEST_IN_MEMORY = 500 * MB

_SMALL_BYTES = 1 << 16  # up to this, a file lies within versions.parquet
_TEXT = (".csv", ".tsv", ".txt", ".dat", ".log")
_DECIMALS = re.compile(rb"\d[.,]\d+\r?$")
_LINES_OF_A_HABIT = 10

T = TypeVar("T")


class Addition(NamedTuple):
    """A file as what it adds to its last version. The two begin with the same `shared` bytes."""

    runs: list[list[int]]
    added: bytes
    shared: int
    removed: int  # lines of the last version after those bytes
    rest: bytes  # the file after them
    base: Path = Path()  # where the last version is held

    def whole(self) -> bytes:
        with self.base.open("rb") as old:
            return old.read(self.shared) + self.rest


def checksum(content: bytes) -> str:
    """That of a grid's extract begins with that of the file which it was cut from."""
    own = hashlib.sha256(content).hexdigest()[:16]
    return f"{content[len(EXTRACT) :][:16].decode()}-{own}" if is_extract(content) else own


def load(path: Path, scratch: Path) -> tuple[bytes, os.stat_result]:
    """A file's bytes at one moment. Those of a very large one are mapped from a copy."""
    status = path.stat()
    if not path.is_file():
        raise Refused(tr("is not a regular file"))
    check_file_size(status.st_size)
    if status.st_size <= LARGEST_IN_MEMORY:
        return path.read_bytes(), status
    with path.open("rb") as file, tempfile.TemporaryFile(dir=scratch) as copy:
        shutil.copyfileobj(file, copy)
        copy.flush()
        mapped: Any = mmap.mmap(copy.fileno(), 0, access=mmap.ACCESS_READ)
        return mapped, status


def is_text(file: str) -> bool:
    return (suffixes(file) or suffixes(unrotated(file))).lower() in _TEXT


def whole_lines(content: bytes) -> int:
    """How many bytes there are up to the end of the last line that has an end."""
    end = content.rfind(b"\n") + 1
    if content[end : end + 1] == b"\0" and end % 2:  # UTF-16
        end += 1
    return end or len(content)


def looks_cut(content: bytes) -> bool:
    """Whether the last line ends in a number with no decimals, where those before all have some."""
    *before, last = content[-4096:].split(b"\n")[1:][-60:] or [b""]
    if len(before) < _LINES_OF_A_HABIT or not all(map(_DECIMALS.search, before)):
        return False
    point = _DECIMALS.findall(before[-1])[0][1:2]
    ends_well = re.search(rb"\d" + re.escape(point) + rb"\d+$", last)
    return not ends_well and (last[-1:].isdigit() or last.endswith(point))


def addition(old: bytes, new: bytes) -> Addition:
    """What is new in a file, wherever its old lines have moved to."""
    shared = _common_start(old, new)
    shared_lines = int(np.count_nonzero(np.frombuffer(new, np.uint8, shared) == ord("\n")))
    rest = new[shared:]
    old_lines, _ = _lines(old[shared:])
    new_lines, edges = _lines(rest)
    at = pc.index_in(new_lines, old_lines).fill_null(-1).to_numpy()
    is_new = at < 0
    continues = np.where(is_new[1:], is_new[:-1], ~is_new[:-1] & (np.diff(at) == 1))
    starts = [0, *(np.flatnonzero(~continues) + 1).tolist(), len(at)] if len(at) else []
    runs, added = [[0, shared_lines, 0]], []
    for first, after in zip(starts, starts[1:], strict=False):
        if is_new[first]:
            runs[-1][2] = after - first
            added.append(rest[edges[first] : edges[after]])
        else:
            runs.append([shared_lines + int(at[first]), after - first, 0])
    return Addition(runs, b"".join(added), shared, len(old_lines), rest)


def _common_start(old: bytes, new: bytes) -> int:
    """The bytes of whole lines with which both begin."""
    length = min(len(old), len(new))
    differ = np.frombuffer(old, np.uint8, length) != np.frombuffer(new, np.uint8, length)
    same = int(differ.argmax()) if differ.any() else length
    return new.rfind(b"\n", 0, same) + 1


def _lines(content: bytes) -> tuple[pa.Array, np.ndarray]:
    ends = np.flatnonzero(np.frombuffer(content, np.uint8) == ord("\n")) + 1
    edges = np.append(0, ends).astype(np.int64)
    if edges[-1] < len(content):
        edges = np.append(edges, len(content))
    buffers = [None, pa.py_buffer(edges), pa.py_buffer(content)]
    return pa.Array.from_buffers(pa.large_binary(), len(edges) - 1, buffers), edges


def split_lines(content: bytes) -> list[bytes]:
    return io.BytesIO(content).readlines()


def follow(lines: list[T], runs: list[list[int]], added: list[T]) -> None:
    """Turn one version's lines, or whatever is known of each line, into the next version's."""
    (_, kept, taken), *others = runs
    rest = added[:taken]
    for start, count, more in others:
        rest += lines[start : start + count] + added[taken : taken + more]
        taken += more
    lines[kept:] = rest


def copy_path(project: Folder, version: Version) -> Path:
    return project.history / top_folder(version.file) / "copies" / version.copy


def compare(project: Folder, last: Version, content: bytes) -> Addition | None:
    """What a file adds to its last version, if that is at hand and can be built on."""
    copy = [copy_path(project, last)] if last.copy else []
    if copy and not copy[0].is_file():
        return None
    for path in latest_path(project, last.file), *copy:
        if path.is_file() and path.stat().st_size <= LARGEST_IN_MEMORY:
            old = path.read_bytes()
            # A new issue of a forecast has no lines in common with the last, unless it follows it.
            may_share = top_folder(last.file) != "forecasts" or content.startswith(old)
            if may_share and checksum(old) == last.sha256:
                return addition(old, content)._replace(base=path)
    return None


def store(project: Folder, version: Version, content: bytes, new: Addition | None) -> Version:
    """The version with its bytes: what is `new` in it, or else all of them."""
    if new:
        return version._replace(runs=json.dumps(new.runs), content=new.added)
    if len(content) <= _SMALL_BYTES:
        return version._replace(copy="", runs="", content=content)
    suffix = ".cells" if is_extract(content) else suffixes(version.file)
    version = version._replace(copy=version.sha256 + suffix, runs="", content=b"")
    write_whole(copy_path(project, version), content)
    return version


def keep_latest(project: Folder, file: str, content: bytes, new: Addition | None) -> None:
    """Where it can, it writes only the end of the file that is `new`, to spare the disk."""
    path = latest_path(project, file)
    if new and new.base == path:
        with suppress(FileNotFoundError), path.open("r+b") as latest:
            latest.seek(new.shared)
            latest.write(new.rest)
            latest.truncate()
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(new.whole() if new else content)
