"""The history of files as the assets use it: read what is new, load a site, take a file back."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from spanwatch.clocks.zones import DAY_S, utc
from spanwatch.errors import SpanwatchError
from spanwatch.fingerprints import code_digest, digest
from spanwatch.folder import CONTENTS, list_files, top_folder
from spanwatch.history import inventory, layout
from spanwatch.language import tr
from spanwatch.migrations import history as migrations
from spanwatch.resources.pool import local_pool
from spanwatch.resources.project import Project
from spanwatch.resources.recovery import follow, log_lock, mend, mended, needs_mending
from spanwatch.resources.session import Session

if TYPE_CHECKING:
    from spanwatch.clocks.readings import Screened


class Site(NamedTuple):
    """What the history holds of a terminal or station. Times are seconds since 1970."""

    name: str
    fingerprint: str
    first: float
    last: float
    file: str  # the newest
    zone_known: bool


def unread(project: Project, folder: str) -> dict[str, str]:
    """The files for which `read_files` has work, and why."""
    stamps = list_files(project.root, [folder])
    with project.warehouse.read() as session:
        work = inventory.work(session, project, folder, stamps)
    return dict.fromkeys(work.gone, "removed") | work.outdated | work.due


def read_files(
    project: Project,
    folder: str,
    only: Collection[str] | None = None,
    growing: Collection[str] = (),
    force: bool = False,
) -> int:
    """Read what is new or changed, or `only` some of it. Returns how many files were looked at.

    Those that are `growing` are still being written. `force` reads every stored file again.
    """
    if needs_mending(project):
        mend(project)
    with log_lock(project, folder):
        return mended(project, folder, partial(_read, project, folder, only, set(growing), force))


def _read(
    project: Project, folder: str, only: Collection[str] | None, growing: set[str], force: bool
) -> int:
    from spanwatch.history import intake, log, replay

    def look_up(paths: list[str], hashes: list[str]) -> tuple[list[Any], set[str]]:
        with project.warehouse.read() as session:
            return inventory.look_up(session, folder, paths, hashes)

    stamps = list_files(project.root, [folder])
    with project.warehouse.read() as session:
        work = inventory.work(session, project, folder, stamps, force)
    files = {f: stamps[f] for f in sorted(work.due.keys() & (stamps if only is None else only))}
    with local_pool(project.settings.run) as mapper:
        if work.origins:
            project.observer.tell(tr("Reading the stored files of {folder}/ again.", folder=folder))
            replay.read_again(project, folder, work.origins, mapper)
            follow(project, folder)
        if files:
            progress, done = partial(project.observer.progress, tr("Reading files")), 0
            progress(done, len(files))
            known, _ = look_up(list(files), [])
            for batch in intake.load(project, files, work.seen, growing, known, mapper):
                intake.take_in(project, batch, look_up, mapper)
                layout.unforget(project.history, [a.file for a in batch if a.state != "forgotten"])
                follow(project, folder, batch)
                done += len(batch)
                progress(done, len(files))
    layout.unforget(project.history, work.gone)
    _note(project, folder, work.gone)
    log.compact(project.history / folder, fewest=8, growth=2, most_bytes=20_000_000)
    return len(work.outdated) + len(files)


def _note(project: Project, folder: str, gone: Sequence[str]) -> None:
    """Record the files that have left, missing folders, and `columns` that no file matches."""
    with project.warehouse.read() as session:
        noted, notes = inventory.folder_notes(session, project, folder)
    for file, text in notes:
        if file.endswith("/"):
            project.observer.tell(f"{file}: {text}")
    if gone or noted != notes:
        with project.warehouse.write() as session:
            inventory.unsee(session, project, gone)
            inventory.set_folder_notes(session, folder, notes)


def forget(project: Project, name: str) -> str:
    """Take back every version of a file, and return its path in the project."""
    from spanwatch.history import forgetting

    mend(project, wait=True)
    with project.warehouse.read() as session:
        file = forgetting.known_file(project, inventory.files(session), name)
    folder = top_folder(file)

    def take_back() -> None:
        with project.warehouse.read() as session:
            related, sha256 = inventory.related(session, file)
        with local_pool(project.settings.run) as mapper:
            forgetting.take_back(project, file, sha256, related, mapper)
        follow(project, folder)
        _note(project, folder, [file])

    with log_lock(project, folder):
        mended(project, folder, take_back)
    migrations.forget(project.history, file)
    return file


def compact(project: Project) -> None:
    """Merge each log into few files."""
    from spanwatch.history import log

    for folder in CONTENTS:
        # No larger, since new files wait while it is written.
        merge = partial(log.compact, project.history / folder, 2, 10, most_bytes=40_000_000)
        with log_lock(project, folder):
            mended(project, folder, merge)


def sites(session: Session, folder: str) -> dict[str, Site]:
    code = code_digest("spanwatch.clocks.readings")
    rows = inventory.sites(session, folder)
    return {name: Site(name, digest(hashed, code), *rest) for name, hashed, *rest in rows}


def readings(
    project: Project, folder: str, names: Sequence[str]
) -> Iterator[Callable[[], "Screened"]]:
    """For each site, a function that gives its readings, and that can be sent to a worker."""
    from spanwatch.clocks.readings import screen
    from spanwatch.history.log import UNREADABLE, Log

    def reopen(name: str) -> tuple[Log, list[Any]]:
        log = Log(layout.segments(project.history / folder))
        return log, log.between(name, name)

    log = lost = None
    for name in names:
        try:
            log, rows = (log, log.between(name, name)) if log else reopen(name)
        except UNREADABLE:  # It is damaged, or another run has just merged it.
            with log_lock(project, folder):
                log, rows = mended(project, folder, partial(reopen, name))
            lost = None
        if lost is None:
            with project.warehouse.read() as session:
                lost = inventory.lost(session, folder)
        if name in lost or not rows:
            text = tr("The history has no readings of {name}.", name=name)
            yield partial(_fail, lost.get(name, text))
        else:
            yield partial(screen, name, rows, project.settings.zone, folder == "icing")


def _fail(cause: str) -> "Screened":
    raise SpanwatchError(cause)


def arrivals(session: Session, folder: str, after_s: float, now: float) -> dict[str, Any] | None:
    """A row of update times, for the files that were read after a time and are out `now`."""
    ((files, first, newest),) = session.rows(
        f"""SELECT count(DISTINCT file), min(delivered_ns) / 1e9, epoch(max(last_time))
            FROM file_versions JOIN {CONTENTS[folder]} USING (file) WHERE arrived_ns / 1e9 > ?""",
        [after_s],
    )
    if not files:
        return None
    return {
        "arrival_time": utc(first),
        "result_time": utc(now),
        "seconds": round(now - first, 1),
        "files": files,
        "live": first - newest < DAY_S,
    }
