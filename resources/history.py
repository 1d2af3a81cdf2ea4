"""All that was ever read from the project's files.

Each version of a file is kept twice in `.spanwatch/history`: as a copy, so that it can be read
again under new settings after the original has gone, and as Parquet, which the chains load. A
description beside them holds the version's rows in the warehouse.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

import tzdata

from spanwatch.exports.options import Summary, options_for, unmatched
from spanwatch.resources.descriptions import Description, Descriptions, is_copy
from spanwatch.resources.fingerprints import code_digest, digest
from spanwatch.resources.folder import CONTENTS, KINDS, input_folder, suffixes, top_folder
from spanwatch.resources.project import Project
from spanwatch.resources.session import Session

STEP = "exports"


@dataclass(frozen=True)
class Version:
    """A row of `file_versions`."""

    version: str
    file: str
    named_after: str
    sha256: str
    modified_ns: int
    recipe: str = ""
    tried: str = ""
    named_by_file: bool = False
    zone_assumed: bool = False
    matched: str = ""
    arrived_ns: int = 0
    delivered_ns: int = 0

    @property
    def copy_name(self) -> str:
        return f"{self.version}{suffixes(self.file)}"

    @property
    def parquet_name(self) -> str:
        return f"{self.version}-{self.recipe}.parquet"


@dataclass(frozen=True)
class Seen:
    """A row of `files_seen`."""

    file: str
    stamp: str
    sha256: str
    state: str
    tried: str


@dataclass(frozen=True)
class Piece:
    """One series within one version of a file. Times are seconds since 1970."""

    version: Version
    series: str
    rows: int
    first: float
    last: float


class History:
    """The history as it stood when it was loaded."""

    def __init__(self, project: Project, session: Session) -> None:
        self.project = project
        self.folder = project.history
        self.seen = {row[0]: Seen(*row) for row in session.rows("FROM files_seen")}
        oldest_first = session.dicts("FROM file_versions ORDER BY modified_ns, file, version")
        known = Version.__dataclass_fields__
        self.versions = {
            row["version"]: Version(
                **{k: v for k, v in row.items() if k in known and v is not None}
            )
            for row in oldest_first
        }
        self.pieces = {top: self._pieces(session, table) for top, table in CONTENTS.items()}

    def _pieces(self, session: Session, table: str) -> dict[str, list[Piece]]:
        """Each series' pieces, oldest file first."""
        pieces = defaultdict(list)
        for version, series, *rest in session.rows(
            f"""SELECT version, series, rows, epoch(first_time), epoch(last_time)
                FROM {table} JOIN file_versions USING (version, file)
                ORDER BY series, modified_ns, file, version"""
        ):
            pieces[series].append(Piece(self.versions[version], series, *rest))
        return dict(pieces)

    @cached_property
    def by_file(self) -> dict[str, list[Version]]:
        """Each file's versions, oldest first."""
        versions = defaultdict(list)
        for version in self.versions.values():
            versions[version.file].append(version)
        return dict(versions)

    @cached_property
    def series_in(self) -> dict[str, list[str]]:
        """The names of the series in each version."""
        names = defaultdict(list)
        for pieces in self.pieces.values():
            for name, ours in pieces.items():
                for piece in ours:
                    names[piece.version.version].append(name)
        return names

    @cached_property
    def _recipes(self) -> dict[str, str]:
        settings = self.project.settings
        code = code_digest("spanwatch.exports.convert"), tzdata.IANA_VERSION
        shared = settings.timezone, settings.date_order, settings.encoding, code
        return {top: digest(shared, getattr(settings, top).columns) for top in CONTENTS}

    def recipe(self, file: str) -> str:
        """Fingerprint of the settings and code that decide how a file is read."""
        return self._recipes[top_folder(file)]

    def changed(self, stamps: dict[str, str]) -> dict[str, str]:
        """The files in the folder that must be looked at, and why."""
        reasons = {}
        for file, stamp in stamps.items():
            seen = self.seen.get(file)
            if seen is None:
                reasons[file] = "new"
            elif seen.stamp != stamp:
                reasons[file] = "changed"
            elif seen.state == "refused" and seen.tried != self.recipe(file):
                reasons[file] = "to be tried again"
        return reasons

    def outdated(self) -> list[Version]:
        """The versions to read again."""
        return list(self.why_outdated())

    def why_outdated(self) -> dict[Version, str]:
        names, reasons = Descriptions(self.folder).names, {}
        for version in self.versions.values():
            seen = self.seen.get(version.file)
            if version.tried != self.recipe(version.file):
                reasons[version] = "the settings or the code that read it changed"
            elif version.parquet_name not in names:
                reasons[version] = "its readings are missing from .spanwatch/history"
            elif version.copy_name not in names and seen and seen.sha256 == version.sha256:
                reasons[version] = "its copy is missing from .spanwatch/history"
        return reasons

    def gone(self, stamps: dict[str, str]) -> list[str]:
        """The files that have left the folder.

        A forgotten file that went with its folder, or with all other files, is expected back as it
        was: a drive that is not mounted looks like that.
        """
        left = [file for file in self.seen if file not in stamps]
        emptied = Counter(map(input_folder, left))
        for folder in map(input_folder, stamps if left else ()):
            emptied[folder] = 0
        return [
            file
            for file in left
            if self.seen[file].state != "forgotten"
            or (
                emptied[input_folder(file)] < 2
                and self.project.has(str(PurePosixPath(file).parent))
            )
        ]

    def forgotten(self) -> list[dict[str, Any]]:
        return [asdict(seen) for seen in self.seen.values() if seen.state == "forgotten"]

    def missing_folders(self) -> dict[str, str]:
        """What to say of each input folder that files were read from, and that is not there."""
        folders = {input_folder(file) for file in self.by_file}
        return {
            f"{folder}/": "the folder is missing, so nothing new arrives from it. What was read "
            "stays. Bring it back, or make an empty one if it is no longer used"
            for folder in sorted(folders)
            if not self.project.has(folder)
        }

    def behind(self, stamps: dict[str, str]) -> bool:
        return bool(self.changed(stamps) or self.outdated() or self.gone(stamps))

    def unmatched_columns(self) -> list[str]:
        """A sentence for each `columns` entry whose header is in none of the files read."""
        sentences = []
        for top in CONTENTS:
            if ours := [v for v in self.versions.values() if top_folder(v.file) == top]:
                matched = {key for version in ours for key in version.matched.split()}
                sentences += unmatched(options_for(self.project.settings, KINDS[top], ""), matched)
        return sentences

    def parquet(self, version: Version) -> Path:
        return self.folder / version.parquet_name

    def unused(self) -> tuple[list[Path], list[Path]]:
        """The copies that are known to be of no more use, and the other such files."""
        in_use = {name: (v.copy_name, v.parquet_name) for name, v in self.versions.items()}
        names = Descriptions(self.folder).unused_names(in_use)
        copies = {name for name in names if is_copy(name)}
        return [self.folder / n for n in copies], [
            self.folder / n for n in names if n not in copies
        ]


def load_history(project: Project) -> History:
    with project.warehouse.read() as session:
        return read_history(project, session)


def read_history(project: Project, session: Session) -> History:
    tables = "files_seen", "file_versions", *CONTENTS.values()
    sums = ", ".join(f"(SELECT sum(hash(t)) FROM {table} t)" for table in tables)
    return project.remember(
        "history", session.rows(f"SELECT {sums}"), lambda: History(project, session)
    )


def description_of(version: Version, summary: Summary) -> Description:
    """The rows that the warehouse holds about a version."""
    ours = {"file": version.file, "version": version.version}
    owner = {"file": version.file, "refused": False, "step": STEP, "key": version.version}
    return {
        "file_versions": [asdict(version)],
        CONTENTS[top_folder(version.file)]: [
            {**ours, "series": s.name, "rows": s.rows, "first_time": s.first, "last_time": s.last}
            for s in summary.series
        ],
        "input_problems": [{**owner, "line": p.line, "problem": p.text} for p in summary.problems],
    }


def add_versions(session: Session, descriptions: Sequence[Description]) -> None:
    for table in ("file_versions", *CONTENTS.values(), "input_problems"):
        session.insert(table, [row for each in descriptions for row in each.get(table, ())])


def clear_seen(session: Session, files: list[str]) -> None:
    session.delete("files_seen", file=files)
    session.delete("input_problems", step=[STEP], key=files)


def delete_versions(session: Session, versions: list[str]) -> None:
    for table in ("file_versions", *CONTENTS.values()):
        session.delete(table, version=versions)
    session.delete("input_problems", step=[STEP], key=versions)
