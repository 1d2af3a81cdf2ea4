"""The warehouse's tables about the history of files."""

from collections.abc import Sequence

from spanwatch.folder import CONTENTS
from spanwatch.history.descriptions import Description
from spanwatch.history.index import STEP, History, Seen
from spanwatch.history.versions import Piece, Version
from spanwatch.resources.project import Project
from spanwatch.resources.session import Session


def load_history(project: Project) -> History:
    with project.warehouse.read() as session:
        return read_history(project, session)


def read_history(project: Project, session: Session) -> History:
    tables = "files_seen", "file_versions", *CONTENTS.values()
    sums = ", ".join(f"(SELECT sum(hash(t)) FROM {table} t)" for table in tables)
    checksum = session.rows(f"SELECT {sums}")
    return project.remember("history", checksum, lambda: _read(project, session))


def _read(project: Project, session: Session) -> History:
    defaults = Version._field_defaults  # for the columns that an earlier format left empty
    columns = (f"coalesce({c}, {defaults[c]!r})" if c in defaults else c for c in Version._fields)
    oldest_first = "ORDER BY modified_ns, file, version"
    rows = session.rows(f"SELECT {', '.join(columns)} FROM file_versions {oldest_first}")
    versions = {row[0]: Version._make(row) for row in rows}
    pieces: dict[str, dict[str, list[Piece]]] = {top: {} for top in CONTENTS}
    for top, table in CONTENTS.items():
        for version, series, *span in session.rows(
            f"""SELECT version, series, rows, epoch(first_time), epoch(last_time)
                FROM {table} JOIN file_versions USING (version, file)
                ORDER BY series, modified_ns, file, version"""
        ):
            pieces[top].setdefault(series, []).append(Piece(versions[version], series, *span))
    seen = map(Seen._make, session.rows("FROM files_seen"))
    return History(project, seen, versions.values(), pieces)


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
