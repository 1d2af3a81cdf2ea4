"""Describe copies that nothing describes: those of format 1, once their warehouse is lost.

A version's name is a hash of its path and its bytes, so a path that still exists can be proved to
be its own. Any other copy is given a path from the series and the columns of its readings.
"""

from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from spanwatch.disk import draft_in, flush
from spanwatch.exports.options import SeriesSpan, Summary
from spanwatch.fingerprints import digest, file_digest
from spanwatch.folder import Folder, default_series, list_files, top_folder
from spanwatch.history.descriptions import Description, describe, is_copy, read_description
from spanwatch.history.index import description_of
from spanwatch.history.lines import restore
from spanwatch.history.readings import Readings
from spanwatch.history.versions import ADDED, Version

ADOPTED = (
    "{:,} copies in .spanwatch/history had no description, and {:,} of them were recovered. Where "
    "a recovered copy disagrees with a file that is still in the project, the file is used: see "
    "input_problems. spanwatch 0.1.0 kept past warnings, past ratings and the list of forgotten "
    "files only in its warehouse, so they may be lost."
)
# Weather alone may be measured or forecast, so it does not tell.
_FOLDER_BY_COLUMN = {
    "thickness_mm": "icing",
    "tension_n": "icing",
    "current_a": "thermal",
    "conductor_temp_c": "thermal",
    "issued_time": "forecasts",
}


@dataclass
class _Stray:
    copy: Path
    sha256: str
    recipe: str
    spans: list[SeriesSpan]
    top: str | None
    file: str | None = None
    current: bool = False  # whether the file is still as it was copied
    base: Version | None = None  # the described version that it was stored as an addition to


def adopt(project: Folder, files: dict[str, list[str]]) -> dict[str, Description]:
    """Describe the versions that have these files, where it can be told what they are."""
    strays = {v: stray for v, names in files.items() if (stray := _look(project.history, names))}
    paths = [file for file in list_files(project.root) if (project.root / file).is_file()]
    for file in paths:
        if stray := strays.get(digest(file, file_digest(project.root / file))):
            stray.file, stray.current = file, True
    for name, stray in strays.items():
        stray.file = stray.file or next((f for f in paths if digest(f, stray.sha256) == name), None)
        stray.top = top_folder(stray.file) if stray.file else stray.top
    # Each input folder has recipes of its own.
    top_by_recipe = {s.recipe: s.top for s in strays.values() if s.top and s.recipe}

    # When a file that has gone or changed was modified is not known. It loses to those that remain.
    earliest = min(((project.root / file).stat().st_mtime_ns for file in paths), default=0)
    by_arrival = sorted(strays.items(), key=lambda item: item[1].copy.stat().st_mtime_ns)
    described = {}
    for rank, (name, stray) in enumerate(by_arrival, -len(strays)):
        stray.top = stray.top or top_by_recipe.get(stray.recipe)
        if stray.file or (stray.top and stray.spans):
            version = _version(name, stray, earliest + rank)
            if stray.base:
                version = version._replace(modified_ns=stray.base.modified_ns + 1)
            if stray.current:
                modified_ns = (project.root / version.file).stat().st_mtime_ns
                version = version._replace(modified_ns=modified_ns)
            described[name] = description_of(version, Summary(stray.spans, [], False, False, []))
            describe(project.history, name, described[name])
    return described


def _look(folder: Path, names: list[str]) -> _Stray | None:
    copies = [folder / name for name in names if is_copy(name) and name[20:] != ADDED]
    stray = _stray(copies[0]) if copies else _restored(folder / (names[0][:20] + ADDED))
    if stray is None:
        return None
    for path in (folder / name for name in names if name[20:21] == "-"):
        try:
            readings = Readings(path)
            stray.spans = [_span(name, readings.table(name)["time"]) for name in readings.names()]
        except (OSError, pa.ArrowException):
            continue
        columns = readings.schema.names
        stray.recipe = path.stem[21:]
        stray.top = next((_FOLDER_BY_COLUMN[c] for c in columns if c in _FOLDER_BY_COLUMN), None)
    return stray


def _stray(copy: Path) -> _Stray:
    return _Stray(copy, file_digest(copy), "", [], None)


def _restored(added: Path) -> _Stray | None:
    """Make the whole copy of a version that was stored as what it adds to another."""
    draft = draft_in(added.parent)
    try:
        base_name = restore(added, draft)
    except (FileNotFoundError, ValueError):
        return None
    flush(draft)
    stray = _stray(draft.replace(added.with_name(added.name[:20] + base_name[20:])))
    if known := read_description(added.parent, base_name[:20]):
        stray.base = Version(**known["file_versions"][0])
        stray.file = stray.base.file
    return stray


def _span(name: str, times: pa.ChunkedArray) -> SeriesSpan:
    return SeriesSpan(name, len(times), pc.min(times).as_py(), pc.max(times).as_py())


def _version(name: str, stray: _Stray, modified_ns: int) -> Version:
    """With no recipe marked as tried, so that the copy is read again."""
    series = [span.name.partition("/")[0] for span in stray.spans]
    made_up = f"{stray.top}/{series[0]}/recovered{stray.copy.name[20:]}" if series else ""
    file = stray.file or made_up
    # A file that was moved keeps the name that its readings have.
    named_after = file if not series or default_series(file) in series else made_up
    arrived_ns = stray.copy.stat().st_mtime_ns
    return Version(
        name, file, named_after, stray.sha256, modified_ns, stray.recipe, arrived_ns=arrived_ns
    )
