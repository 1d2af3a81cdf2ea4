"""Discovery: bring the history of files up to date, or take a file back."""

import shutil
from collections.abc import Collection, Iterable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import dagster as dg

from spanwatch.assets.declare import spec
from spanwatch.errors import SettingsError
from spanwatch.resources.descriptions import list_forgotten, read_forgotten, retire, revised_folder
from spanwatch.resources.fingerprints import code_digest
from spanwatch.resources.folder import (
    CONTENTS,
    default_series,
    input_folder,
    list_files,
    top_folder,
)
from spanwatch.resources.history import (
    STEP,
    History,
    Seen,
    Version,
    add_versions,
    clear_seen,
    delete_versions,
    description_of,
    load_history,
)
from spanwatch.resources.materializations import Events, row_count
from spanwatch.resources.partitions import register
from spanwatch.resources.pool import local_pool
from spanwatch.resources.project import SETTINGS_FILE, Project
from spanwatch.resources.recovery import mend
from spanwatch.resources.session import Session
from spanwatch.resources.state import load_state
from spanwatch.resources.update import WarehouseResource

if TYPE_CHECKING:
    from spanwatch.resources.intake import Intake

TABLES = (*CONTENTS.values(), "input_problems")
_FILES_PER_COMMIT = 500
_CODE_VERSION = code_digest("spanwatch.exports.convert")


class ExportsConfig(dg.Config):
    force: bool = False
    only: list[str] | None = None  # the only new files to read
    growing: list[str] = []  # those of them that are still being written


@dg.multi_asset(specs=[spec(name, "files", (), _CODE_VERSION) for name in TABLES])
def exports(
    context: dg.AssetExecutionContext, config: ExportsConfig, warehouse: WarehouseResource
) -> Events:
    """Read new and changed files, and register the terminals, stations and seasons in them."""
    project = warehouse.project
    files = discover(project, config.force, config.only, config.growing)
    project.redone[STEP] += 1
    register(context.instance, load_state(project))
    for name in TABLES:
        metadata = {**row_count(project, name), "files looked at": files}
        yield dg.MaterializeResult(asset_key=name, metadata=metadata)


def discover(
    project: Project,
    force: bool = False,
    only: Collection[str] | None = None,
    growing: Collection[str] = (),
) -> int:
    """Read what is new or changed, or only some of it. Returns how many were looked at."""
    from spanwatch.resources.intake import take_again, take_file

    with project.locks.hold(STEP), local_pool(project.settings.run) as mapper:
        mend(project)
        history = load_history(project)
        again = list(history.versions.values()) if force else history.outdated()
        _commit(project, mapper(partial(take_again, history), again), len(again))

        history = load_history(project) if again else history
        stamps = list_files(project.root)
        due = set(history.changed(stamps))
        if force:
            due.update(f for f, seen in history.seen.items() if seen.state == "refused")
        files = sorted(due.intersection(stamps, stamps if only is None else only))
        left = {v.sha256: v for v in history.versions.values() if v.file not in stamps}
        _commit(project, mapper(partial(take_file, history, left, set(growing)), files), len(files))

        if gone := history.gone(stamps):
            _unforget(project, gone)
            with project.warehouse.write() as session:
                clear_seen(session, gone)
        _note_unmatched_columns(project)
    return len(again) + len(files)


def _note_unmatched_columns(project: Project) -> None:
    sentences = load_history(project).unmatched_columns()
    rows = [(SETTINGS_FILE, None, text, False, STEP, SETTINGS_FILE) for text in sentences]
    with project.warehouse.write() as session:
        session.delete("input_problems", step=[STEP], key=[SETTINGS_FILE])
        session.insert("input_problems", rows)


def _commit(project: Project, intakes: Iterable["Intake"], total: int) -> None:
    def counted() -> Iterable["Intake"]:
        for done, intake in enumerate(intakes, 1):
            project.observer.progress("Reading files", done, total)
            yield intake

    if total:
        project.observer.progress("Reading files", 0, total)
    waiting = iter(counted())
    while batch := list(islice(waiting, _FILES_PER_COMMIT)):
        retire(project.history, _superseded(batch))
        _unforget(project, [i.file for i in batch if i.seen and i.seen.state != "forgotten"])
        with project.warehouse.write() as session:
            _record(session, batch)


def _superseded(batch: list["Intake"]) -> list[str]:
    return [version for intake in batch for version in intake.superseded]


def _unforget(project: Project, files: list[str]) -> None:
    listed, changed = read_forgotten(project.history) or [], set(files)
    if any(row["file"] in changed for row in listed):
        list_forgotten(project.history, [row for row in listed if row["file"] not in changed])


def _record(session: Session, batch: list["Intake"]) -> None:
    seen = [intake.seen for intake in batch if intake.seen]
    clear_seen(session, [row.file for row in seen])
    session.insert("files_seen", seen)

    read = [(i.version, i.summary) for i in batch if i.version and i.summary]
    delete_versions(session, [*_superseded(batch), *(version.version for version, _ in read)])
    add_versions(session, [description_of(*each) for each in read])
    unread = [intake.version for intake in batch if intake.version and not intake.summary]
    session.delete("file_versions", version=[version.version for version in unread])
    session.insert("file_versions", unread)

    problems = []
    for intake in batch:
        if refusal := intake.refusal:
            key = intake.version.version if intake.version else intake.file
            if intake.version:
                session.rows("DELETE FROM input_problems WHERE refused AND key = ?", [key])
            problems.append((intake.file, refusal.line, refusal.cause, True, STEP, key))
    session.insert("input_problems", problems)


def forget(project: Project, name: str) -> str:
    """Take back every version of a file, and leave it unread for as long as it stays as it is."""
    with project.locks.hold(STEP):
        mend(project)
        history = load_history(project)
        file = _known_file(history, name)
        own = history.by_file.get(file, [])
        moved = _same_file_elsewhere(history, own) if own else []
        versions = [version.version for version in (*own, *moved)]
        seen = _as_it_lies(history, file)
        rows = [seen._replace(state="forgotten")._asdict()] if seen else []
        others = [row for row in history.forgotten() if row["file"] != file]
        list_forgotten(project.history, [*others, *rows])
        retire(
            project.history, versions[::-1]
        )  # newest first, so that none is left without its base
        shutil.rmtree(project.history / revised_folder(file), ignore_errors=True)
        with project.warehouse.write() as session:
            delete_versions(session, versions)
            clear_seen(session, [file, *(version.file for version in moved)])
            session.insert("files_seen", rows)
        _note_unmatched_columns(project)
    return file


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
