"""Take a file back: which versions go, and how the history says so."""

import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from spanwatch.errors import SettingsError
from spanwatch.folder import default_series, input_folder, top_folder
from spanwatch.history.descriptions import list_forgotten, read_forgotten, retire, revised_folder
from spanwatch.history.index import History, Seen
from spanwatch.history.versions import Version


def take_back(history: History, name: str) -> tuple[str, list[Version], list[dict[str, Any]]]:
    """Retire every version of a file, and list it as forgotten for as long as it stays as it is.

    Returns its path, the versions, and its row of `files_seen` if it is to have one.
    """
    file = _known_file(history, name)
    own = history.by_file.get(file, [])
    versions = [*own, *(_same_file_elsewhere(history, own) if own else ())]
    seen = _as_it_lies(history, file)
    rows = [seen._replace(state="forgotten")._asdict()] if seen else []
    others = [row for row in history.forgotten() if row["file"] != file]
    list_forgotten(history.folder, [*others, *rows])
    # Newest first, so that none is left without its base.
    retire(history.folder, [each.version for each in reversed(versions)])
    shutil.rmtree(history.folder / revised_folder(file), ignore_errors=True)
    return file, versions, rows


def unforget(folder: Path, files: Iterable[str]) -> None:
    """Take files that have changed or gone off the list of those that are forgotten."""
    listed, changed = read_forgotten(folder) or [], set(files)
    if any(row["file"] in changed for row in listed):
        list_forgotten(folder, [row for row in listed if row["file"] not in changed])


def _as_it_lies(history: History, file: str) -> Seen | None:
    """The file as it was last seen, also where a rebuild or a missing folder has lost the row."""
    if file in history.seen:
        return history.seen[file]
    if history.project.has(file) or not history.project.has(input_folder(file)):
        return Seen(file, "", history.by_file[file][-1].sha256, "read", "")
    return None


def _same_file_elsewhere(history: History, own: list[Version]) -> list[Version]:
    """The same bytes of the same series under the path that a file was moved from, or to.

    One that is still in the folder will be read again, and then takes its name from its own path.
    One that later versions build on stays with them.
    """

    def content(v: Version) -> tuple[str, str, str]:
        return v.sha256, top_folder(v.file), default_series(v.named_after)

    file, contents = own[0].file, set(map(content, own))
    return [
        v
        for v in history.versions.values()
        if v.file != file
        and content(v) in contents
        and all(other.base != v.version for other in history.by_file[v.file])
        and (
            (seen := _as_it_lies(history, v.file)) is None
            or (v.named_after == file and seen.sha256 == v.sha256)
        )
    ]


def _known_file(history: History, name: str) -> str:
    """Accept a path from the project folder, from the working folder, or a unique file name."""
    known = {*history.seen, *history.by_file}
    path = Path(name)
    full = path.parent.resolve() / path.name
    matches = [f for f in known if f == path.as_posix() or history.project.root / f == full]
    matches = matches or sorted(f for f in known if f.endswith(f"/{path.as_posix()}"))
    if not matches:
        raise SettingsError(
            f"No file named {name} has been read. The table file_versions lists those that have."
        )
    if len(matches) > 1:
        raise SettingsError(f"{name} could be any of {', '.join(matches)}; give its whole path.")
    return matches[0]
