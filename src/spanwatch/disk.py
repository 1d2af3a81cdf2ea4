"""Writing that survives a power cut, and telling a full disk from other faults."""

import os
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_FULL = (
    "No space left on device",
    "not enough space on the disk",  # Windows
    "Disk quota exceeded",
    "disk is full",
    "File too large",
    "disk I/O error",  # SQLite, when it has no room for its shared-memory file
)


def flush(path: Path) -> None:
    """Put a file on the disk before the warehouse comes to refer to it."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def draft_in(folder: Path, suffix: str = "") -> Path:
    """A name to write under until the file is whole."""
    return folder / f"draft-{uuid.uuid4().hex}{suffix}"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft that takes a file's place once it is written, so that nobody reads half of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = draft_in(path.parent)
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes) -> None:
    """Write a file so that a kill leaves its old content or its new."""
    with replacing(path) as draft:
        draft.write_bytes(content)
        flush(draft)


def set_aside(path: Path) -> Path:
    """Give something damaged a name under which nothing uses it or deletes it."""
    mark = f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"
    return path.rename(path.with_name(f"{path.name}.damaged-{mark}"))


def is_disk_full(error: BaseException) -> bool:
    """Python, DuckDB, Arrow and SQLite each raise their own error, but say it in these words."""
    return any(words in str(error) for words in _FULL)
