"""Taking a file's bytes at one moment, while a logger may still be writing to it."""

import hashlib
import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spanwatch.errors import Refused
from spanwatch.exports.files import suffixes
from spanwatch.exports.limits import check_file_size

_PLAIN_TEXT = (".csv", ".tsv", ".txt", ".dat", ".log")
_BLOCK = 1 << 20
_SMALLEST_BASE_BYTES = 1 << 18  # a smaller file is read whole as quickly
_END_BYTES = 1 << 16  # the end of the earlier copy, in which the file may differ from it
# The added lines are read again at each update, so they become part of a new base in the end.
_LONGEST_TAIL_SHARE = 1 / 32


class Tail(NamedTuple):
    """A file that has the first `kept` bytes of an earlier copy, and then other whole lines."""

    kept: int
    removed: bytes
    added: bytes


class Snapshot(NamedTuple):
    """`whole` is false if the file was being written, in which case an unfinished line waits."""

    sha256: str
    status: os.stat_result
    whole: bool
    tail: Tail | None = None


def copy_file(source: Path, target: Path, growing: bool) -> Snapshot:
    status = source.stat()
    if not source.is_file():
        raise Refused("is not a regular file")
    check_file_size(status.st_size)
    with source.open("rb") as reading, target.open("w+b") as writing:
        left = status.st_size
        while block := reading.read(min(_BLOCK, left)):
            left -= writing.write(block)
        whole = not growing and source.stat().st_size == status.st_size
        if not whole and _is_text(source):
            start = writing.seek(max(writing.tell() - _BLOCK, 0))
            tail = writing.read()
            end = tail.rfind(b"\n") + 1
            writing.truncate(start + end + (tail[end : end + 1] == b"\0" and end % 2))  # UTF-16
        writing.seek(0)
        return Snapshot(hashlib.file_digest(writing, "sha256").hexdigest(), status, whole)


def take_tail(source: Path, earlier: Path, growing: bool) -> Snapshot | None:
    """Only the end of a long text file, if all before it is as in the `earlier` copy."""
    if not (_is_text(source) and source.is_file() and earlier.is_file()):
        return None
    status, size = source.stat(), earlier.stat().st_size
    check_file_size(status.st_size)
    if size < _SMALLEST_BASE_BYTES or abs(status.st_size - size) > _LONGEST_TAIL_SHARE * size:
        return None
    sha, start = hashlib.sha256(), size - _END_BYTES
    with source.open("rb") as ours, earlier.open("rb") as theirs:
        while block := theirs.read(min(_BLOCK, start - theirs.tell())):
            if ours.read(len(block)) != block:
                return None
            sha.update(block)
        old, new = theirs.read(), ours.read(max(status.st_size - start, 0))
    if not (whole := not growing and source.stat().st_size == status.st_size):
        new = new[: new.rfind(b"\n") + 1]
    length = min(len(old), len(new))
    differ = np.frombuffer(old, np.uint8, length) != np.frombuffer(new, np.uint8, length)
    kept = new.rfind(b"\n", 0, int(differ.argmax()) if differ.any() else length) + 1
    if not (kept and new.endswith(b"\n")):
        return None
    sha.update(new)
    return Snapshot(sha.hexdigest(), status, whole, Tail(start + kept, old[kept:], new[kept:]))


def _is_text(path: Path) -> bool:
    return suffixes(path.name).lower() in _PLAIN_TEXT
