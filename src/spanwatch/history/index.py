"""Which versions of which files the history holds, and which of them are due to be read."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import tzdata

from spanwatch.exports.options import SeriesSpan, Summary, options_for, unmatched
from spanwatch.exports.problems import Problem
from spanwatch.fingerprints import code_digest, digest
from spanwatch.folder import CONTENTS, KINDS, Folder, input_folder, top_folder
from spanwatch.history.descriptions import Description, Descriptions, is_copy, revised_folder
from spanwatch.history.versions import Piece, Version

STEP = "exports"
_REVISED = "conflict with earlier versions of this file, whose newest values are used: it revised "


class Seen(NamedTuple):
    """A row of `files_seen`."""

    file: str
    stamp: str
    sha256: str
    state: str
    tried: str


class History:
    """The history as it stood when it was loaded."""

    def __init__(
        self,
        project: Folder,
        seen: Iterable[Seen],
        versions: Iterable[Version],
        pieces: dict[str, dict[str, list[Piece]]],
    ) -> None:
        """`pieces` are by input folder and series. They and the versions come oldest first."""
        self.project = project
        self.folder = project.history
        self.seen = {each.file: each for each in seen}
        self.versions = {each.version: each for each in versions}
        self.pieces = pieces

    @cached_property
    def by_file(self) -> dict[str, list[Version]]:
        """Each file's versions, oldest first."""
        versions = defaultdict(list)
        for version in self.versions.values():
            versions[version.file].append(version)
        return dict(versions)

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
            if version.tried != self.recipe(version.file):
                reasons[version] = "the settings or the code that read it changed"
            elif version.parquet_name not in names:
                reasons[version] = "its readings are missing from .spanwatch/history"
            elif version.copy_name not in names and self._can_be_copied_again(version):
                base = self.versions.get(version.base)
                if not (base and names >= {base.copy_name, version.added_name}):
                    reasons[version] = "its copy is missing from .spanwatch/history"
        return reasons

    def _can_be_copied_again(self, version: Version) -> bool:
        return version.file in self.seen and self.seen[version.file].sha256 == version.sha256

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
        return [seen._asdict() for seen in self.seen.values() if seen.state == "forgotten"]

    def missing_folders(self) -> dict[str, str]:
        """What to say of each input folder that files were read from, and that is not there."""
        folders = {input_folder(file) for file in self.by_file}
        return {
            f"{folder}/": "the folder is missing. The readings already taken from it are kept. "
            "Restore the folder, or create an empty one if you no longer use it"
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

    def pack(self, top: str, series: str) -> Path:
        return self.project.state / "packs" / f"{digest(top, series)}.parquet"

    def unused(self) -> tuple[list[Path], list[Path]]:
        """The copies that are known to be of no more use, and the other such files."""
        from spanwatch.history.packs import LOOSE_FILES  # planning a run does without Arrow

        readings = {version.parquet_name for version in self.versions.values()}
        readings |= {v.base_parquet_name for v in self.versions.values() if v.base}
        names = Descriptions(self.folder).unused_names(self.versions, readings)
        packs = set(self.project.state.glob("packs/*.parquet")).difference(
            self.pack(top, series)
            for top, pieces in self.pieces.items()
            for series, ours in pieces.items()
            if len(ours) > LOOSE_FILES
        )
        copies = [self.folder / name for name in names if is_copy(name)]
        return copies, [*(self.folder / name for name in names if not is_copy(name)), *packs]


def description_of(version: Version, summary: Summary) -> Description:
    """The rows that the warehouse holds about a version."""
    ours = {"file": version.file, "version": version.version}
    owner = {"file": version.file, "refused": False, "step": STEP, "key": version.version}
    problems = list(summary.problems)
    if version.revised:
        count = f"{version.revised:,} row{'s' * (version.revised > 1)}"
        text = f"{count}; the old values are in .spanwatch/history/{revised_folder(version.file)}"
        problems.append(Problem(None, _REVISED + text))
    return {
        "file_versions": [version._asdict()],
        CONTENTS[top_folder(version.file)]: [
            {**ours, "series": s.name, "rows": s.rows, "first_time": s.first, "last_time": s.last}
            for s in summary.series
        ],
        "input_problems": [{**owner, "line": p.line, "problem": p.text} for p in problems],
    }


def summary_in(description: Description) -> Summary:
    """What the reader said of the version."""
    (row,) = description["file_versions"]
    series = description.get(CONTENTS[top_folder(row["file"])], ())
    problems = (Problem(p["line"], p["problem"]) for p in description.get("input_problems", ()))
    return Summary(
        [SeriesSpan(s["series"], s["rows"], s["first_time"], s["last_time"]) for s in series],
        [problem for problem in problems if not problem.text.startswith(_REVISED)],
        row["named_by_file"],
        row["zone_assumed"],
        row["matched"].split(),
    )
