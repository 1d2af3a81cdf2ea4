"""What `.spanwatch/history` says about itself, so that it can do without the warehouse.

It is written before the warehouse is, and where the two differ it is right.
"""

import gzip
import json
import os
import re
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from spanwatch.disk import draft_in, flush, set_aside, write_whole
from spanwatch.fingerprints import digest
from spanwatch.history.versions import ADDED
from spanwatch.tables.schema import FORMAT_VERSION, NewerFormat

# A version's rows in the warehouse, by table.
Description = dict[str, list[dict[str, Any]]]

_ABOUT = "about.json"
_FORGOTTEN = "forgotten.json"
_LAYOUT = {
    "VERSION.csv, .xlsx, ...": "A file as it was when spanwatch read it",
    "VERSION" + ADDED: "In place of that copy: a line of JSON that names an earlier copy and lists "
    "[start, length, own], for `length` bytes of that copy and then `own` bytes of what follows",
    "VERSION.about.json": "Its path, its hash and times, the series that it holds and its problems",
    "VERSION-RECIPE.parquet": "Its readings, less any that its footer leaves to an earlier "
    "version. They can be made again from the copy",
    "VERSION.unused": "Marks a version that was refused, forgotten or replaced, and may be deleted",
    _FORGOTTEN: "The files that stay unread for as long as they stay as they are",
    "revised/FILE/N.jsonl.gz": "Rows as they were before their file revised them",
    "records/TABLE/FROM-TO.jsonl.gz": "The rows of a record table, one JSON object a line",
}
_DESCRIPTION = ".about.json"
_UNUSED = ".unused"
_OF_VERSION = re.compile(
    r"([0-9a-f]{20})(-[0-9a-f]{20}\.parquet|\.about\.json|\.added\.lines"
    r"|(\.[a-z][a-z0-9]{1,6})?(\.(gz|zip))?)",
    re.IGNORECASE,
)
_REVISED_PER_FILE = 1000
_DRAFT = re.compile(r"draft-[0-9a-f]{32}(\.parquet)?")


class Descriptions:
    """The history's folder as it stood when it was listed."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.names = set(os.listdir(folder)) if folder.is_dir() else set()  # noqa: PTH208

    @cached_property
    def described(self) -> set[str]:
        return {name[:20] for name in self.names if name[20:] == _DESCRIPTION}

    @cached_property
    def unused(self) -> set[str]:
        marked = (name[:20] for name in self.names if name[20:] == _UNUSED)
        return {version for version in marked if version + _DESCRIPTION not in self.names}

    @property
    def complete(self) -> bool:
        """Whether every version was described. In format 1, none was."""
        return _ABOUT in self.names

    def mark_complete(self) -> None:
        _write(self.folder / _ABOUT, {"format": FORMAT_VERSION, "layout": _LAYOUT})

    def files_by_version(self, among: Collection[str] | None = None) -> dict[str, list[str]]:
        files = defaultdict(list)
        for name in sorted(n for n in self.names if among is None or n[:20] in among):
            if found := _OF_VERSION.fullmatch(name):
                files[found[1]].append(name)
        return dict(files)

    def load(self, version: str) -> Description | None:
        """A version's description. One that is damaged is set aside."""
        description = read_description(self.folder, version)
        if description is None:
            set_aside(self.folder / (version + _DESCRIPTION))
        return description

    def unaccounted(self) -> list[str]:
        """What lies in the folder though nothing here says why. It is never deleted."""
        known = self.described | self.unused
        ours = {n for v, names in self.files_by_version().items() if v in known for n in names}
        others = self.names - ours - {_ABOUT, _FORGOTTEN, "records", "revised"}
        return sorted(name for name in others if not _DRAFT.fullmatch(name))

    def unused_names(self, versions: Collection[str], readings: set[str]) -> list[str]:
        """Drafts, versions marked unused, and readings that newer ones have replaced.

        `versions` are those in use, and `readings` the names of the Parquet files that they need.
        """
        doomed = [name for name in self.names if name[0] == "d" and _DRAFT.fullmatch(name)]
        for names in self.files_by_version(self.unused.difference(versions)).values():
            # The mark goes last, since it is what accounts for the others.
            doomed += sorted(names, key=lambda name: name.endswith(_UNUSED))
        lacking = {name[:20] for name in readings - self.names}
        others = (name for name in self.names - readings if name[20:21] == "-")
        replaced = (name for name in others if name[:20] in versions and name[:20] not in lacking)
        return doomed + [name for name in replaced if _OF_VERSION.fullmatch(name)]


def check_format(folder: Path) -> None:
    if (version := (_read(folder / _ABOUT) or {}).get("format", 0)) > FORMAT_VERSION:
        raise NewerFormat(folder, version)


def is_copy(name: str) -> bool:
    """Whether this one of a version's files is the copy of the user's."""
    ours = _OF_VERSION.fullmatch(name) is not None
    return ours and name[20:21] != "-" and name[20:] not in (_DESCRIPTION, _UNUSED)


@contextmanager
def drafted(path: Path) -> Iterator[Path]:
    """A name to write a Parquet file under. It takes the place of `path` once it is whole."""
    draft = draft_in(path.parent, ".parquet")
    try:
        yield draft
        flush(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def read_description(folder: Path, version: str) -> Description | None:
    return _read(folder / (version + _DESCRIPTION))


def describe(folder: Path, version: str, description: Description) -> None:
    _write(folder / (version + _DESCRIPTION), description)
    (folder / (version + _UNUSED)).unlink(missing_ok=True)


def announce(folder: Path, version: str) -> None:
    """Account for a version's files before they are written: unused, until it is described."""
    (folder / (version + _UNUSED)).touch()


def retire(folder: Path, versions: Iterable[str]) -> None:
    """Mark versions as no longer part of the history."""
    for version in versions:
        announce(folder, version)
        (folder / (version + _DESCRIPTION)).unlink(missing_ok=True)


def revised_folder(file: str) -> str:
    return f"revised/{digest(file)}"


def keep_revised(folder: Path, file: str, before: int, rows: list[dict[str, Any]]) -> None:
    """Keep the earlier values of rows that a file has revised, after the `before` that it had."""
    path = folder / revised_folder(file) / f"{before // _REVISED_PER_FILE}.jsonl.gz"
    try:
        text = gzip.decompress(path.read_bytes()) if path.exists() else b""
    except (gzip.BadGzipFile, EOFError, zlib.error):
        text = b""
        set_aside(path)
    added = "".join(json.dumps(row, default=datetime.isoformat) + "\n" for row in rows)
    write_whole(path, gzip.compress(text + added.encode(), 6, mtime=0))


def read_forgotten(folder: Path) -> list[dict[str, Any]] | None:
    """The rows of `files_seen` for forgotten files; None if the list is missing or damaged."""
    return _read(folder / _FORGOTTEN)


def list_forgotten(folder: Path, rows: list[dict[str, Any]]) -> None:
    _write(folder / _FORGOTTEN, sorted(rows, key=lambda row: row["file"]))


def _read(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes(), object_hook=_with_times)
    except (FileNotFoundError, ValueError):
        return None


def _write(path: Path, content: Any) -> None:
    text = json.dumps(content, indent=1, ensure_ascii=False, default=datetime.isoformat)
    write_whole(path, text.encode())


def _with_times(row: dict[str, Any]) -> dict[str, Any]:
    return row | {key: datetime.fromisoformat(row[key]) for key in row if key.endswith("_time")}
