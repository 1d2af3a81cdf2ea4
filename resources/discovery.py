"""The history of files as a Dagster resource: it reads what is new, or takes a file back."""

from collections.abc import Collection, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

import dagster as dg

from spanwatch.folder import SETTINGS_FILE, list_files
from spanwatch.history.descriptions import retire
from spanwatch.history.forgetting import take_back, unforget
from spanwatch.history.index import STEP, description_of
from spanwatch.resources.history import add_versions, clear_seen, delete_versions, load_history
from spanwatch.resources.pool import local_pool
from spanwatch.resources.project import Project
from spanwatch.resources.recovery import mend
from spanwatch.resources.session import Session

if TYPE_CHECKING:
    from spanwatch.history.intake import Intake

_FILES_PER_COMMIT = 500


class FileHistory(dg.ConfigurableResource["FileHistory"]):
    """All that was ever read from the project's files."""

    project: dg.ResourceDependency[Project]

    def discover(self, force: bool, only: Collection[str] | None, growing: Collection[str]) -> int:
        return discover(self.project, force, only, growing)


def discover(
    project: Project,
    force: bool = False,
    only: Collection[str] | None = None,
    growing: Collection[str] = (),
) -> int:
    """Read what is new or changed, or only some of it. Returns how many were looked at."""
    from spanwatch.history.intake import take_again, take_file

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
            unforget(project.history, gone)
            with project.warehouse.write() as session:
                clear_seen(session, gone)
        _note_unmatched_columns(project)
    return len(again) + len(files)


def forget(project: Project, name: str) -> str:
    """Take back every version of a file, and return its path in the project."""
    with project.locks.hold(STEP):
        mend(project)
        file, versions, rows = take_back(load_history(project), name)
        with project.warehouse.write() as session:
            delete_versions(session, [each.version for each in versions])
            clear_seen(session, [file, *(each.file for each in versions)])
            session.insert("files_seen", rows)
        _note_unmatched_columns(project)
    return file


def _note_unmatched_columns(project: Project) -> None:
    sentences = load_history(project).unmatched_columns()
    rows = [(SETTINGS_FILE, None, text, False, STEP, SETTINGS_FILE) for text in sentences]
    with project.warehouse.write() as session:
        session.delete("input_problems", step=[STEP], key=[SETTINGS_FILE])
        session.insert("input_problems", rows)


def _commit(project: Project, intakes: Iterable["Intake"], total: int) -> None:
    def counted() -> Iterator["Intake"]:
        for done, intake in enumerate(intakes, 1):
            project.observer.progress("Reading files", done, total)
            yield intake

    if total:
        project.observer.progress("Reading files", 0, total)
    waiting = counted()
    while batch := list(islice(waiting, _FILES_PER_COMMIT)):
        retire(project.history, _superseded(batch))
        unforget(project.history, [i.file for i in batch if i.seen and i.seen.state != "forgotten"])
        with project.warehouse.write() as session:
            _record(session, batch)


def _superseded(batch: list["Intake"]) -> list[str]:
    return [version for intake in batch for version in intake.superseded]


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
