"""All that was ever read from the project's files.

Each version of a file is kept twice in `.spanwatch/history`: as a copy, so that it can be read
again under new settings after the original has gone, and as Parquet, which the chains load.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from spanwatch.exports.options import options_for, unmatched
from spanwatch.resources.fingerprints import code_digest, digest
from spanwatch.resources.folder import CONTENTS, KINDS, suffixes, top_folder
from spanwatch.resources.project import Project
from spanwatch.resources.warehouse import Session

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
        self.folder = project.state / "history"
        self.seen = {row[0]: Seen(*row) for row in session.rows("FROM files_seen")}
        oldest_first = session.rows("FROM file_versions ORDER BY modified_ns, file, version")
        self.versions = {row[0]: Version(*row) for row in oldest_first}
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
        shared = settings.timezone, settings.date_order, code_digest("spanwatch.exports.convert")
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
        """The versions that were last read under other settings or code."""
        return [v for v in self.versions.values() if v.tried != self.recipe(v.file)]

    def gone(self, stamps: dict[str, str]) -> list[str]:
        return [file for file in self.seen if file not in stamps]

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

    def remove_unused(self) -> None:
        """Delete what no version refers to. No other run may be under way."""
        used = {name for v in self.versions.values() for name in (v.copy_name, v.parquet_name)}
        for path in self.folder.glob("*"):
            if path.name not in used and path.is_file():
                path.unlink()


def read_history(project: Project, session: Session) -> History:
    tables = "files_seen", "file_versions", *CONTENTS.values()
    sums = ", ".join(f"(SELECT sum(hash(t)) FROM {table} t)" for table in tables)
    return project.remember(
        "history", session.rows(f"SELECT {sums}"), lambda: History(project, session)
    )


def delete_versions(session: Session, versions: list[str]) -> None:
    for table in ("file_versions", *CONTENTS.values()):
        session.delete(table, version=versions)
    session.delete("input_problems", step=[STEP], key=versions)
