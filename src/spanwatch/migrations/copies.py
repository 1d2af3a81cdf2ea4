"""The history of formats 1 and 2, which kept each version of a file by itself, to the logs.

A version had a copy, VERSION.csv, and its rows, VERSION-RECIPE.parquet. Format 1 described it in
the warehouse alone, and format 2 also in VERSION.about.json. Format 2 could keep only what it added
to another version: VERSION.added.lines, and Parquet without the other's rows.
"""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from spanwatch.errors import Refused
from spanwatch.exports.files import suffixes
from spanwatch.exports.options import Summary
from spanwatch.exports.series_rows import SeriesRows
from spanwatch.fingerprints import digest, file_digest
from spanwatch.folder import CONTENTS, Folder, default_series, list_files, top_folder
from spanwatch.history import copies, layout
from spanwatch.history.log import Draft, clean
from spanwatch.history.reading import Reading, add, read
from spanwatch.history.versions import LOST
from spanwatch.tables.files import Version

Described = dict[str, Any]  # a row of file_versions as it was

_OURS = re.compile(
    r"([0-9a-f]{20})(-[0-9a-f]{20}\.parquet|\.about\.json|\.added\.lines|\.unused"
    r"|(\.[a-z][a-z0-9]{1,6})?(\.(gz|zip))?)",
    re.IGNORECASE,
)
_NO_COPY = (".about.json", ".added.lines", ".unused")
# Weather alone may be measured or forecast, so it does not tell.
_FOLDER_BY_COLUMN = {
    "thickness_mm": "icing",
    "tension_n": "icing",
    "current_a": "thermal",
    "conductor_temp_c": "thermal",
    "issued_time": "forecasts",
}
_ADOPTED = (
    "{:,} copies in .spanwatch/history had no description, and {:,} of them were recovered. Where "
    "a recovered copy disagrees with a file that is still in the project, the file is used: see "
    "input_problems. spanwatch 0.1.0 kept past warnings, past ratings and the list of forgotten "
    "files only in its warehouse, so they may be lost."
)


def to_logs(project: Folder, session: Any, tell: Callable[[str], None]) -> list[str]:
    """Write each folder's first segment. Returns the names of the files that they replace."""
    history, files = project.history, defaultdict(list)
    for path in sorted(history.glob("*")):
        if found := _OURS.fullmatch(path.name):
            files[found[1]].append(path)
    if not files and not (history / "forgotten.json").exists():
        return []
    held = {row["version"]: row for row in session.dicts("FROM file_versions")}
    for file in sorted({row["file"] for name, row in held.items() if name not in files}):
        tell(f"{file}: a version is missing from .spanwatch/history; its readings were removed.")
    described, unused = {}, set()
    for name in files:
        about = layout.read_json(history / f"{name}.about.json")
        if (history / f"{name}.unused").exists() and not about:
            unused.add(name)
        elif about or name in held:
            described[name] = about["file_versions"][0] if about else held[name]
    strays = sorted(files.keys() - described.keys() - unused)
    # While format 1 has its warehouse, a copy that it does not list was forgotten or replaced.
    if strays and (not held or (history / layout.ABOUT).exists()):
        adopted = _adopt(project, {name: files[name] for name in strays}, described)
        tell(_ADOPTED.format(len(strays), len(adopted)))
        described |= adopted

    listed = layout.read_json(history / "forgotten.json")
    if listed is None:
        listed = session.dicts("FROM files_seen WHERE state = 'forgotten'")
    in_order = sorted(described.items(), key=lambda item: (item[1]["modified_ns"], item[1]["file"]))
    for folder in CONTENTS:
        ours = {r["file"]: r["sha256"][:16] for r in listed if top_folder(r["file"]) == folder}
        if ours:
            layout.write_json(history / folder / layout.FORGOTTEN, ours)
        old = [(files[name], row) for name, row in in_order if top_folder(row["file"]) == folder]
        if old and not layout.segments(history / folder):
            _write_log(project, folder, old)
    replaced = [path.name for name in [*described, *unused] for path in files[name]]
    drafts = [path.name for path in history.glob("draft-*")]
    return [*replaced, *drafts, "forgotten.json"]


def _write_log(project: Folder, folder: str, old: list[tuple[list[Path], Described]]) -> None:
    """With the rows as they were, which stand if the bytes cannot be read again."""
    clean(project.history / folder)
    draft, origins = Draft(project.history / folder, []), set()
    newest: dict[str, Version] = {}
    for number, (paths, row) in enumerate(old, 1):
        # Format 1 did not store it, but the copy was written when the file arrived.
        arrived_ns = row.get("arrived_ns") or paths[0].stat().st_mtime_ns
        file, origin = row["file"], row["named_after"]
        version = newest.get(file) or Version(0, file, origin, "", 0, 0, 0, recipe=row["recipe"])
        version = version._replace(
            version=number,
            sha256=row["sha256"][:16],
            modified_ns=row["modified_ns"],
            arrived_ns=arrived_ns,
            delivered_ns=row.get("delivered_ns") or arrived_ns,
        )
        rows = _rows(paths, row["recipe"])
        if rows is None:
            version = version._replace(recipe=LOST, refusal="its Parquet file was lost")
        else:
            named, assumed = bool(row.get("named_by_file")), bool(row.get("zone_assumed"))
            summary = Summary([], named, assumed, (row.get("matched") or "").split())
            reading = Reading([SeriesRows.from_table(rows)] if len(rows) else [], summary)
            version = add(draft, version, reading, origin not in origins, None) or version
            origins.add(origin)
        content = _content(paths, draft.folder)
        if len(content) and copies.checksum(content) == version.sha256:
            version = copies.store(project, version, content, None)
        else:
            version = version._replace(copy=version.sha256 + suffixes(file), content=b"")
        newest[file] = version._replace(dropped=number - 1)
        draft.add_versions([newest[file]])
    draft.commit(1, len(old))


def _content(paths: list[Path], scratch: Path) -> bytes:
    """A version's bytes; none if they are lost."""
    for path in paths:
        if path.name[20:21] != "-" and path.name[20:] not in _NO_COPY:
            return copies.load(path, scratch)[0]
    with suppress(FileNotFoundError, ValueError), _added(paths).open("rb") as added:
        index = json.loads(added.readline())
        base = paths[0].with_name(index["base"]).read_bytes()
        return b"".join(base[at : at + kept] + added.read(own) for at, kept, own in index["runs"])
    return b""


def _added(paths: list[Path]) -> Path:
    return paths[0].with_name(paths[0].name[:20] + ".added.lines")


def _rows(paths: list[Path], recipe: str = "") -> pa.Table | None:
    """A version's rows, with those that it left to another version. None if they are lost."""
    for path in sorted(
        (p for p in paths if p.name[20:21] == "-"), key=lambda p: recipe not in p.name
    ):
        with suppress(OSError, pa.ArrowException):
            with pq.ParquetFile(path) as file:
                tables = [file.read()]
                footer = json.loads((file.metadata.metadata or {}).get(b"spanwatch.shared", "{}"))
            for name, run in footer.get("rows", {}).items():
                base = pq.read_table(
                    path.with_name(footer["base"]), filters=[("series", "=", name)]
                )
                tables.append(base.slice(*run))
            rows = pa.concat_tables(tables).replace_schema_metadata()
            rows = rows.set_column(0, "series", rows["series"].cast(pa.string()))
            return rows.sort_by([("series", "ascending"), ("time", "ascending")])
    return None


def _adopt(
    project: Folder, strays: dict[str, list[Path]], described: dict[str, Described]
) -> dict[str, Described]:
    """Describe copies that nothing describes, where it can be told what they are.

    A version's name is a hash of its path and its bytes, so a path that still exists can be proved
    to be its own. Any other is given a path from the series and the columns of its rows.
    """
    present = [file for file in list_files(project.root) if (project.root / file).is_file()]
    modified = {file: (project.root / file).stat().st_mtime_ns for file in present}
    current = {digest(file, file_digest(project.root / file)) for file in present}
    paths = [*present, *(row["file"] for row in described.values())]
    by_arrival = sorted(strays.values(), key=lambda ours: ours[0].stat().st_mtime_ns)
    found = [_look_at(ours, paths) for ours in by_arrival]
    # Each input folder has recipes of its own.
    folders = {stray.recipe: stray.folder for stray in found if stray.folder and stray.recipe}
    adopted = {}
    for rank, stray in enumerate(found, -len(found)):
        made_up = ""
        if stray.series and stray.recipe in folders:
            own = f"recovered-{digest(stray.file or stray.name)[:8]}{stray.suffix}"
            made_up = f"{folders[stray.recipe]}/{stray.series[0]}/{own}"
        file = stray.file or made_up
        if not (file and stray.sha256):
            continue
        # When a file that has gone or changed was modified is not known. It loses to the others.
        earlier = [row["modified_ns"] + 1 for row in described.values() if row["file"] == file]
        guessed_ns = max(earlier, default=min(modified.values(), default=0) + rank)
        # A file that was moved keeps the name that its readings have.
        keeps_name = not made_up or default_series(file) in stray.series
        keeps_name = keeps_name or _names_its_series(project, file, strays[stray.name])
        adopted[stray.name] = {
            "file": file,
            "named_after": file if keeps_name else made_up,
            "sha256": stray.sha256,
            "recipe": stray.recipe,
            "modified_ns": modified[file] if stray.name in current else guessed_ns,
        }
    return adopted


def _names_its_series(project: Folder, file: str, ours: list[Path]) -> bool:
    """Whether a column names the series of a copy, so that its path does not."""
    version, content = Version(0, file, file, "", 0, 0, 0), _content(ours, project.history)
    try:
        return not read(project, version, content, project.history).summary.named_by_file
    except Refused:
        return False


class _Stray(NamedTuple):
    name: str
    sha256: str  # empty if its bytes are lost
    suffix: str
    recipe: str
    series: list[str]
    file: str
    folder: str


def _look_at(ours: list[Path], paths: list[str]) -> _Stray:
    name, content, rows = ours[0].name[:20], _content(ours, ours[0].parent), _rows(ours)
    sha256 = hashlib.sha256(content).hexdigest() if len(content) else ""
    endings = [path.name[20:] for path in ours if path.name[20:] not in _NO_COPY]
    suffix = next((ending for ending in endings if not ending.startswith("-")), ".csv")
    recipe = next((ending[1:21] for ending in endings if ending.startswith("-")), "")
    series = [n.partition("/")[0] for n in rows["series"].unique().to_pylist()] if rows else []
    file = next((path for path in paths if digest(path, sha256) == name), "")
    told = (_FOLDER_BY_COLUMN.get(column) for column in (rows.column_names if rows else ()))
    folder = top_folder(file) or next(filter(None, told), "")
    return _Stray(name, sha256, suffix, recipe, series, file, folder)
