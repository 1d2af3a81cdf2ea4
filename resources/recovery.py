"""Keep the warehouse in step with the history: after damage, a deletion, a kill or an upgrade.

The history is written first, and where the two differ it is right.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from typing import Any, TypeVar

from spanwatch.errors import SpanwatchError
from spanwatch.folder import CONTENTS
from spanwatch.history import inventory, layout
from spanwatch.migrations import history as migrations
from spanwatch.resources.locks import Busy
from spanwatch.resources.pool import local_pool
from spanwatch.resources.project import Project
from spanwatch.resources.records import RECORDS, RecordCopy
from spanwatch.resources.warehouse import Damaged

T = TypeVar("T")


def log_lock(project: Project, folder: str, wait: bool = True) -> AbstractContextManager[None]:
    return project.locks.hold(f"read-{folder}", wait)


def mend(project: Project, wait: bool = False) -> None:
    """Put back what the warehouse and the history lack. The assets then find what to compute.

    Unless it is to `wait`, it leaves a folder to a run that is reading it, which has mended it.
    """
    _mend_warehouse(project)
    for folder in CONTENTS:
        with suppress(*(() if wait else (Busy,))), log_lock(project, folder, wait):
            mended(project, folder, lambda: None)


def mended(project: Project, folder: str, work: Callable[[], T]) -> T:
    """Mend a folder's log, whose lock is held, and do some work on it; again if it met damage."""
    from spanwatch.history.log import UNREADABLE, remove_damaged

    _mend_warehouse(project)
    try:
        _mend_log(project, folder)
        return work()
    except UNREADABLE:
        if not remove_damaged(project.history / folder):
            raise
    _mend_log(project, folder)
    return work()


def _mend_warehouse(project: Project) -> None:
    with project.locks.hold(inventory.STEP):
        is_current = migrations.is_current(project.history)
        try:
            project.warehouse.verify(seal=True)
        except Damaged as damage:
            # What can still be read may be nowhere else.
            for table in RECORDS:
                with suppress(Damaged), project.warehouse.read() as session:
                    RecordCopy(project.history, table, session.connection).save()
            with suppress(Damaged), project.warehouse.read() as session:
                migrations.upgrade(project, session, project.observer.tell)
            aside = project.warehouse.set_aside()
            project.observer.tell(
                f"The warehouse is damaged ({damage.cause}). It was set aside as {aside}."
            )
        if _is_lost(project):
            project.observer.tell(f"Rebuilding the warehouse from {project.history}.")
        project.warehouse.catch_up()
        if not is_current:
            with project.warehouse.read() as session:
                migrations.upgrade(project, session, project.observer.tell)


def _mend_log(project: Project, folder: str) -> None:
    from spanwatch.history import log, replay

    path, has_lost_bytes = project.history / folder, False
    log.clean(path)
    with project.warehouse.read() as session:
        position = inventory.position(session, folder)
        inventory.restore_forgotten(session, project, folder)
    reached = abs(position)  # Tables that list any version say that the log had one.
    if not layout.is_whole(path) or reached > layout.last_version(path):
        with local_pool(project.settings.run) as mapper:
            has_lost_bytes = replay.repair(project, folder, reached, mapper, project.observer.tell)
    if position != layout.last_version(path):
        follow(project, folder)
    if has_lost_bytes:
        with project.warehouse.write() as session:
            inventory.distrust(session, folder)


def follow(project: Project, folder: str, taken: Sequence[Any] = ()) -> None:
    """Bring the warehouse up to a folder's log, and record the files that were just looked at."""
    with project.warehouse.write() as session:
        inventory.follow(session, project, folder)
        inventory.see(session, taken)


def needs_mending(project: Project, seal: bool = True) -> bool:
    """With `seal`, a warehouse that had to be read for damage is not read again the next time."""
    if not any(project.history.glob("*")):
        return False
    if _is_lost(project) or not migrations.is_current(project.history):
        return True
    try:
        project.warehouse.verify(seal)
        with project.warehouse.read() as session:
            positions = {folder: inventory.position(session, folder) for folder in CONTENTS}
    except Damaged:
        return True
    for folder, position in positions.items():
        log = project.history / folder
        # A run that is reading the folder is ahead of the warehouse, and will bring it up.
        if position != layout.last_version(log) or not layout.is_whole(log):
            with suppress(Busy), log_lock(project, folder, wait=False):
                return True
    return False


def missing_folders(project: Project) -> dict[str, str]:
    """What to say of each input folder that files were read from, and that is not there."""
    with project.warehouse.read() as session:
        return inventory.missing_folders(session, project)


def _is_lost(project: Project) -> bool:
    return not project.warehouse.path.exists() and any(project.history.glob("*"))


def require_warehouse(project: Project) -> None:
    """For those who only read: a deleted warehouse must not pass for an empty project."""
    if _is_lost(project):
        raise SpanwatchError(
            f"The warehouse, {project.warehouse.path}, is missing. `spanwatch run` rebuilds it "
            "from .spanwatch/history."
        )
