"""Writing that survives a power cut, and telling a full disk from other faults."""

import os
from pathlib import Path

_FULL = (
    "No space left on device",
    "Disk quota exceeded",
    "disk is full",
    "File too large",
    "disk I/O error",  # SQLite, when it has no room for its shared-memory file
)


def flush(path: Path) -> None:
    """Put a file on the disk before the warehouse comes to refer to it."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def is_disk_full(error: BaseException) -> bool:
    """Python, DuckDB, Arrow and SQLite each raise their own error, but say it in these words."""
    return any(words in str(error) for words in _FULL)
