"""What `.spanwatch/history` says about itself, so that it can do without the warehouse.

It is written before the warehouse is, and where the two differ it is right.
"""

import json
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from spanwatch.resources.disk import set_aside, write_whole
from spanwatch.resources.schema import FORMAT_VERSION, NewerFormat

# A version's rows in the warehouse, by table.
Description = dict[str, list[dict[str, Any]]]

_ABOUT = "about.json"
_FORGOTTEN = "forgotten.json"
_LAYOUT = {
    "VERSION.csv, .xlsx, ...": "A file as it was when spanwatch read it",
    "VERSION.about.json": "Its path, its hash and times, the series that it holds and its problems",
    "VERSION-RECIPE.parquet": "Its readings, which can be made again from the copy",
    "VERSION.unused": "Marks a version that was refused, forgotten or replaced, and may be deleted",
    _FORGOTTEN: "The files that stay unread for as long as they stay as they are",
    "records/TABLE/FROM-TO.jsonl.gz": "The rows of a record table, one JSON object a line",
}
_DESCRIPTION = ".about.json"
_UNUSED = ".unused"
_OF_VERSION = re.compile(
    r"([0-9a-f]{20})(-[0-9a-f]{20}\.parquet|\.about\.json|(\.[a-z][a-z0-9]{1,6})?(\.(gz|zip))?)",
    re.IGNORECASE,
)
_DRAFT = re.compile(r"draft-[0-9a-f]{32}(\.parquet)?")


class Descriptions:
    """The history's folder as it stood when it was listed."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.names = set(os.listdir(folder)) if folder.is_dir() else set()  # noqa: PTH208
        self.described = self._versions_with(_DESCRIPTION)
        self.unused = self._versions_with(_UNUSED) - self.described

    def _versions_with(self, ending: str) -> set[str]:
        return {name[:20] for name in self.names if name[20:] == ending}

    @property
    def complete(self) -> bool:
        """Whether every version was described. In format 1, none was."""
        return _ABOUT in self.names

    def mark_complete(self) -> None:
        _write(self.folder / _ABOUT, {"format": FORMAT_VERSION, "layout": _LAYOUT})

    def check_format(self) -> None:
        if (version := (self._read(_ABOUT) or {}).get("format", 0)) > FORMAT_VERSION:
            raise NewerFormat(self.folder, version)

    def files_by_version(self) -> dict[str, list[str]]:
        files = defaultdict(list)
        for name in sorted(self.names):
            if found := _OF_VERSION.fullmatch(name):
                files[found[1]].append(name)
        return dict(files)

    def load(self, version: str) -> Description | None:
        """A version's description. One that is damaged is set aside."""
        description = self._read(version + _DESCRIPTION)
        if description is None:
            set_aside(self.folder / (version + _DESCRIPTION))
        return description

    def forgotten(self) -> list[dict[str, Any]] | None:
        """The rows of `files_seen` for forgotten files; None if the list is missing or damaged."""
        return self._read(_FORGOTTEN)

    def _read(self, name: str) -> Any:
        try:
            return json.loads((self.folder / name).read_bytes(), object_hook=_with_times)
        except (FileNotFoundError, ValueError):
            return None

    def unaccounted(self) -> list[str]:
        """What lies in the folder though nothing here says why. It is never deleted."""
        known = self.described | self.unused
        ours = {n for v, names in self.files_by_version().items() if v in known for n in names}
        others = self.names - ours - {_ABOUT, _FORGOTTEN, "records"}
        return sorted(name for name in others if not _DRAFT.fullmatch(name))

    def unused_names(self, in_use: Mapping[str, Collection[str]]) -> list[str]:
        """Drafts, versions marked unused, and readings that newer ones have replaced.

        `in_use` holds the names of each version's copy and readings.
        """
        doomed = [name for name in self.names if _DRAFT.fullmatch(name)]
        for version, names in self.files_by_version().items():
            if version not in in_use and version in self.unused:
                # The mark goes last, since it is what accounts for the others.
                doomed += sorted(names, key=lambda name: name.endswith(_UNUSED))
            elif version in in_use and self.names.issuperset(in_use[version]):
                doomed += [n for n in names if n[20:21] == "-" and n not in in_use[version]]
        return doomed


def is_copy(name: str) -> bool:
    """Whether this one of a version's files is the copy of the user's."""
    ours = _OF_VERSION.fullmatch(name) is not None
    return ours and name[20:21] != "-" and name[20:] not in (_DESCRIPTION, _UNUSED)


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


def list_forgotten(folder: Path, rows: list[dict[str, Any]]) -> None:
    _write(folder / _FORGOTTEN, sorted(rows, key=lambda row: row["file"]))


def _write(path: Path, content: Any) -> None:
    text = json.dumps(content, indent=1, ensure_ascii=False, default=datetime.isoformat)
    write_whole(path, text.encode())


def _with_times(row: dict[str, Any]) -> dict[str, Any]:
    return row | {key: datetime.fromisoformat(row[key]) for key in row if key.endswith("_time")}
