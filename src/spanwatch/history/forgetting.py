"""Take a file back, for good."""

from collections.abc import Collection
from pathlib import Path

import pyarrow.compute as pc

from spanwatch.errors import SettingsError
from spanwatch.folder import Folder, input_folder, top_folder
from spanwatch.history import layout
from spanwatch.history.log import scan
from spanwatch.history.replay import read_again
from spanwatch.outcome import Mapper
from spanwatch.tables.files import Version


def known_file(project: Folder, known: Collection[str], name: str) -> str:
    """Accept a path from the project folder, from the working folder, or a unique file name."""
    path, known = Path(name), {*known, *layout.forgotten(project.history)}
    full = path.parent.resolve() / path.name
    matches = [f for f in known if f == path.as_posix() or project.root / f == full]
    matches = matches or sorted(f for f in known if f.endswith(f"/{path.as_posix()}"))
    if not matches:
        raise SettingsError(
            f"No file named {name} has been read. The tables icing_exports, thermal_logs and "
            "weather_forecasts list those that have."
        )
    if len(matches) > 1:
        raise SettingsError(f"{name} could be any of {', '.join(matches)}; give its whole path.")
    return matches[0]


def take_back(
    project: Folder, file: str, sha256: str | None, related: list[Version], mapper: Mapper
) -> None:
    """Remove every version of a file, and list it as forgotten for as long as it stays as it is.

    `sha256` is its hash as it was last seen, and `related` the newest versions of all its paths.
    """
    folder = top_folder(file)
    log, own = project.history / folder, [v for v in related if v.file == file]
    if own and not sha256 and (project.has(file) or not project.has(input_folder(file))):
        sha256 = own[0].sha256
    if sha256:
        listed = layout.read_json(log / layout.FORGOTTEN) or {}
        layout.write_json(log / layout.FORGOTTEN, listed | {file: sha256})
    if not own:
        return
    stored = scan([s.versions for s in layout.segments(log)]).to_table(["file", "sha256", "copy"])
    hashes = set(stored.filter(pc.field("file") == file)["sha256"].to_pylist())
    # The same bytes go under the path that it was moved from, and the one that it was moved to.
    # If they are still there, they are read again, and then take their name from that path.
    paths = [
        other.file
        for other in related
        if other.file == file
        or (other.sha256 in hashes and (other.named_after == file or not project.has(other.file)))
    ]
    goes = pc.field("file").isin(paths)
    in_use = {"", *stored.filter(~goes)["copy"].unique().to_pylist()}
    for name in set(stored.filter(goes)["copy"].to_pylist()) - in_use:
        (log / "copies" / name).unlink(missing_ok=True)
    for path in paths:
        layout.latest_path(project, path).unlink(missing_ok=True)
    read_again(project, folder, [own[0].named_after], mapper, without=paths)
