"""Keep the warehouse in step with the history: after damage, a deletion, a kill or an upgrade."""

import re
from collections import defaultdict
from contextlib import ExitStack, suppress

from spanwatch.errors import SpanwatchError
from spanwatch.folder import CONTENTS
from spanwatch.history.descriptions import (
    Description,
    Descriptions,
    check_format,
    describe,
    list_forgotten,
    read_forgotten,
)
from spanwatch.history.index import STEP, History
from spanwatch.history.sweep import sweep
from spanwatch.history.versions import Version
from spanwatch.resources.history import add_versions, clear_seen, delete_versions, load_history
from spanwatch.resources.locks import Busy
from spanwatch.resources.project import Project
from spanwatch.resources.records import RECORDS, RecordCopy
from spanwatch.resources.state import load_state
from spanwatch.resources.warehouse import Damaged

_MODEL = re.compile(r"(\w+-[0-9a-f]{20}|draft-[0-9a-f]{32})\.npz")
_MISSING_FOLDERS = "missing folders"  # the key of their rows in `input_problems`


def mend(project: Project) -> None:
    """Put back what the warehouse lacks, and describe what the history lacks.

    The steps then find their results missing, and compute them.
    """
    with project.locks.hold(STEP):
        check_format(project.history)
        try:
            project.warehouse.verify(seal=True)
        except Damaged as damage:
            _salvage(project)
            aside = project.warehouse.set_aside()
            project.observer.tell(
                f"The warehouse is damaged ({damage.cause}). It was set aside as {aside}."
            )
        if is_lost(project):
            project.observer.tell(f"Rebuilding the warehouse from {project.history}.")
        project.warehouse.catch_up()
        _restore_versions(project)
        _restore_forgotten(project)
        _note_missing_folders(project)


def mend_unless_busy(project: Project) -> None:
    """As `mend`, but leave it to a run that is reading files, which has done it already."""
    with suppress(Busy), project.locks.hold(STEP, wait=False):
        mend(project)


def tidy(project: Project) -> None:
    """Delete the stored files that are of no more use, once no run can still be using them."""
    with suppress(Busy), ExitStack() as held:
        held.enter_context(project.locks.hold(STEP, wait=False))
        busy = set()
        for name in {lock.stem for lock in project.state.glob("locks/*.lock")}:
            try:
                if not name.startswith("run-"):
                    held.enter_context(project.locks.hold(name, wait=False))
            except Busy:
                busy.add(name)
        state = load_state(project)
        results = (done for ours in state.done.values() for done in ours.values())
        trained = (done for done in results if '"models"' in done.facts_json)
        in_use = {project.root / path for done in trained for path in done.facts["files"]}
        models = {path for path in project.state.glob("models/*") if _MODEL.fullmatch(path.name)}
        copies, others = state.history.unused()
        for path in copies:  # only those who hold the lock that we hold read these
            path.unlink(missing_ok=True)
        sweep([*others, *(models - in_use)], busy, project.state / "unused.json")


def is_lost(project: Project) -> bool:
    return not project.warehouse.path.exists() and bool(Descriptions(project.history).names)


def require_warehouse(project: Project) -> None:
    """For those who only read: a deleted warehouse must not pass for an empty project."""
    if is_lost(project):
        raise SpanwatchError(
            f"The warehouse, {project.warehouse.path}, is missing. `spanwatch run` rebuilds it "
            "from .spanwatch/history."
        )


def _salvage(project: Project) -> None:
    """Save what can still be read, which in format 1 is nowhere else."""
    for table in RECORDS:
        with suppress(Damaged), project.warehouse.read() as session:
            RecordCopy(project.history, table, session.connection).save()
    with suppress(Damaged):
        folder = Descriptions(project.history)
        if not folder.complete:
            history = load_history(project)
            _describe(project, history, [v for v in history.versions if v not in folder.described])
            list_forgotten(folder.folder, history.forgotten())
            folder.mark_complete()


def _restore_versions(project: Project) -> None:
    history, folder = load_history(project), Descriptions(project.history)
    held = history.versions.keys()
    if folder.complete and held == folder.described:
        return
    kept = folder.files_by_version()
    # A warehouse that comes from a backup still lists what has been taken back and deleted since.
    unknown = [version for version in held if folder.complete and version not in kept]
    for file in sorted({history.versions[version].file for version in unknown}):
        project.observer.tell(
            f"{file}: one version of this file is missing from .spanwatch/history, so its readings "
            "were removed."
        )
    retired = [*unknown, *(held & folder.unused)]
    undescribed = sorted(held - folder.described - set(retired))
    redone = _describe(project, history, undescribed)
    found = {version: folder.load(version) for version in sorted(folder.described - held)}

    strays = [version for version, description in found.items() if description is None]
    if not folder.complete and not held:
        strays = sorted(kept.keys() - folder.unused - {v for v in found if found[v]})
    if strays:
        from spanwatch.history.adoption import ADOPTED, adopt

        found |= (adopted := adopt(project, {version: kept[version] for version in strays}))
        project.observer.tell(ADOPTED.format(len(strays), len(adopted)))
    if not folder.complete:
        if read_forgotten(folder.folder) is None:
            list_forgotten(folder.folder, history.forgotten())
        folder.mark_complete()

    restored = [*redone, *filter(None, found.values())]
    if retired or restored:
        with project.warehouse.write() as session:
            delete_versions(session, [*retired, *undescribed])
            clear_seen(session, [history.versions[version].file for version in retired])
            add_versions(session, restored)


def _describe(project: Project, history: History, versions: list[str]) -> list[Description]:
    """Describe versions from their rows in the warehouse."""
    if not versions:
        return []
    described: dict[str, Description] = defaultdict(lambda: defaultdict(list))
    queries = dict.fromkeys(CONTENTS.values(), "true")
    queries["input_problems"] = f"step = '{STEP}' AND NOT refused"
    with project.warehouse.read() as session:
        for table, test in queries.items():
            rows = session.connection.sql(f"FROM {table} WHERE {test}").to_arrow_table()
            for row in rows.to_pylist():
                described[row.get("version") or row["key"]][table].append(row)
    for name in versions:
        version = history.versions[name]
        # A reading that failed under the present settings is tried again, and says why again.
        version = version._replace(tried=version.recipe, arrived_ns=_arrival(history, version))
        described[name]["file_versions"] = [version._asdict()]
        describe(history.folder, name, described[name])
    return [described[name] for name in versions]


def _arrival(history: History, version: Version) -> int:
    """Format 1 did not store it, but the copy was written when the file arrived."""
    copy = history.folder / version.copy_name
    return version.arrived_ns or (copy.stat().st_mtime_ns if copy.exists() else version.modified_ns)


def _restore_forgotten(project: Project) -> None:
    history = load_history(project)
    held, listed = history.forgotten(), read_forgotten(project.history)
    if listed is None:
        list_forgotten(project.history, held)
    elif (listed_hashes := _hashes(listed)) != _hashes(held):
        with project.warehouse.write() as session:
            clear_seen(session, [*listed_hashes, *_hashes(held)])
            session.insert("files_seen", listed)


def _hashes(rows: list[dict[str, str]]) -> dict[str, str]:
    return {row["file"]: row["sha256"] for row in rows}


def _note_missing_folders(project: Project) -> None:
    problems = load_history(project).missing_folders()
    for folder, problem in problems.items():
        project.observer.tell(f"{folder}: {problem}")
    with project.warehouse.read() as session:
        noted = session.rows(
            "SELECT file FROM input_problems WHERE step = ? AND key = ? ORDER BY 1",
            [STEP, _MISSING_FOLDERS],
        )
    if [folder for (folder,) in noted] != list(problems):
        rows = [(f, None, text, False, STEP, _MISSING_FOLDERS) for f, text in problems.items()]
        with project.warehouse.write() as session:
            session.delete("input_problems", step=[STEP], key=[_MISSING_FOLDERS])
            session.insert("input_problems", rows)
