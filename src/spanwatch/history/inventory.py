"""The tables that list what the history holds. `session` is an open database that has them."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from spanwatch.exports.options import options_for, unmatched
from spanwatch.folder import CONTENTS, KINDS, SETTINGS_FILE, Folder, input_folder, top_folder
from spanwatch.history import layout
from spanwatch.history.versions import LOST, recipes
from spanwatch.language import tr
from spanwatch.tables.files import FILE_VERSIONS, Version
from spanwatch.tables.weather import WEATHER
from spanwatch.weather import HASHED_S

STEP = "exports"  # of its rows in `input_problems`

_IN = "IN (SELECT unnest(?::JSON::VARCHAR[]))"  # A long list is slow to bind.
_SLACK = "INTERVAL 1 HOUR"  # by which logs that run side by side may start and end apart
_REVISED = tr(
    "conflict with earlier versions of this file, whose newest values are used: it revised "
    "{rows} of its rows; the old values are in .spanwatch/history",
    rows="{:,}",  # for SQL to fill
)


def position(session: Any, folder: str) -> int:
    """The last version of a folder's log that the tables have; -1 if they list other versions."""
    positions = dict(session.rows("FROM history_positions"))
    if folder in positions:
        return positions[folder]
    return -1 if session.rows("FROM file_versions WHERE file ^@ ? LIMIT 1", [f"{folder}/"]) else 0


def follow(session: Any, project: Folder, folder: str) -> None:
    """Add the segments that the tables lack. One that starts the log replaces all that they had."""
    from spanwatch.history.log import scan

    log, reached = project.history / folder, position(session, folder)
    segments = [segment for segment in layout.segments(log) if segment.last > reached]
    starts_over = reached <= 0 or any(segment.first == 1 for segment in segments)
    if starts_over:
        reached = 0
        _drop(session, folder, f"starts_with(file, '{folder}/')")
        for table in ("weather", "weather_hours") if folder == "forecasts" else ():
            session.rows(f"DELETE FROM {table}")
    for segment in segments:
        versions = scan([segment.versions])
        for batch in versions.to_batches(FILE_VERSIONS.names):
            session.connection.register("arrived", batch)
            _add_versions(session, folder)
        if folder == "forecasts":
            rows = scan([segment.rows])
            session.connection.register("arrived", rows)
            _add_weather(session, [n for n in WEATHER.names if n in rows.schema.names], reached)
        session.connection.unregister("arrived")
    if starts_over:  # The files whose versions are gone are read again.
        session.rows(
            """DELETE FROM files_seen WHERE starts_with(file, ?) AND state = 'read'
               AND (file, sha256) NOT IN (SELECT (file, sha256) FROM file_versions)""",
            [f"{folder}/"],
        )
    session.rows("DELETE FROM history_positions WHERE folder = ?", [folder])
    session.rows("INSERT INTO history_positions VALUES (?, ?)", [folder, layout.last_version(log)])


def _drop(session: Any, folder: str, which: str) -> None:
    session.rows(
        f"""DELETE FROM file_versions WHERE {which}; DELETE FROM {CONTENTS[folder]} WHERE {which};
            DELETE FROM input_problems
            WHERE {which} AND step = '{STEP}' AND key <> file AND NOT ends_with(file, '/')"""
    )


def _add_versions(session: Any, folder: str) -> None:
    _drop(session, folder, "file IN (SELECT file FROM arrived)")
    issued = ", to_timestamp(span[6]::BIGINT / 1e6)" if folder == "forecasts" else ""
    session.rows(
        f"""CREATE OR REPLACE TEMP TABLE newest AS
                FROM arrived QUALIFY version = max(version) OVER (PARTITION BY file);
            INSERT INTO file_versions BY NAME FROM newest;
            INSERT INTO {CONTENTS[folder]}
                SELECT file, span[5], span[1], span[2]::BIGINT,
                    make_timestamptz(span[3]::BIGINT), make_timestamptz(span[4]::BIGINT) {issued}
                FROM (SELECT file, unnest(from_json(spans, '[["VARCHAR"]]')) AS span FROM newest);
            INSERT INTO input_problems
                SELECT file, found[1]::BIGINT, found[2], false, '{STEP}', version FROM (
                    SELECT *, unnest(from_json(problems, '[["VARCHAR"]]')) AS found FROM newest
                )
                UNION ALL SELECT file, NULL, format('{_REVISED}', revised), false, '{STEP}', version
                FROM newest WHERE revised > 0
                UNION ALL SELECT file, NULL, refusal, true, '{STEP}', version
                FROM newest WHERE refusal <> '';
            DROP TABLE newest"""
    )


def _add_weather(session: Any, columns: list[str], after: int) -> None:
    if "issued_time" not in columns:
        return
    # An empty cell counts for nothing, so that a new column leaves the hashes as they are.
    cells = " + ".join(
        f"if({c} IS NULL, 0, hash('{c}', {c}, time, issued_time) >> 32)"
        for c in columns
        if c not in ("file", "modified_ns")
    )
    session.rows(
        f"""INSERT INTO weather BY NAME
                SELECT {", ".join(columns)} FROM arrived WHERE version > {after};
            INSERT INTO weather_hours
                SELECT series, floor(epoch(time) / {HASHED_S}) * {HASHED_S}, sum({cells})
                FROM arrived WHERE version > {after} GROUP BY ALL"""
    )


def see(session: Any, arrivals: Sequence[Any]) -> None:
    """Record what came of looking at some files."""
    _unsee(session, [each.file for each in arrivals])
    session.insert("files_seen", [(a.file, a.stamp, a.sha256, a.state, a.tried) for a in arrivals])
    problems = [
        (a.file, a.problem.line, a.problem.cause, a.state == "refused", STEP, a.file)
        for a in arrivals
        if a.problem
    ]
    session.insert("input_problems", problems)


def unsee(session: Any, project: Folder, files: Sequence[str]) -> None:
    _unsee(session, files)
    for file in files:
        layout.latest_path(project, file).unlink(missing_ok=True)


def _unsee(session: Any, files: Sequence[str]) -> None:
    session.delete("files_seen", file=files)
    session.delete("input_problems", step=[STEP], key=files)


def distrust(session: Any, folder: str) -> None:
    """Have each file of a folder read and stored whole again, as if it had changed."""
    session.rows("UPDATE file_versions SET sha256 = '' WHERE file ^@ ?", [f"{folder}/"])
    session.rows("DELETE FROM files_seen WHERE file ^@ ? AND state = 'read'", [f"{folder}/"])


def restore_forgotten(session: Any, project: Folder, folder: str) -> None:
    """Write the list of forgotten files again if it is missing or damaged."""
    path = project.history / folder / layout.FORGOTTEN
    if layout.read_json(path) is None:
        query = "SELECT file, sha256[:16] FROM files_seen WHERE state = 'forgotten' AND file ^@ ?"
        listed = dict(session.rows(query, [f"{folder}/"]))
        if listed or path.exists():
            layout.write_json(path, listed)


class Work(NamedTuple):
    """What there is to do in a folder. The dicts of files say why."""

    due: dict[str, str]
    outdated: dict[str, str]
    origins: set[str]  # whose stored versions are to be read again
    gone: list[str]
    seen: dict[str, str]  # the stamps that the files had


def work(
    session: Any, project: Folder, folder: str, stamps: dict[str, str], force: bool = False
) -> Work:
    recipe_for, prefix = recipes(project.settings, folder), f"{folder}/"
    rows = session.rows(
        "SELECT file, stamp, state, tried FROM files_seen WHERE file ^@ ?", [prefix]
    )
    seen = {file: stamp for file, stamp, _, _ in rows}
    due = {
        f: "changed" if f in seen else "new" for f, stamp in stamps.items() if seen.get(f) != stamp
    }
    for file, _, state, tried in rows:
        if file in stamps and state == "refused" and (force or tried != recipe_for(tried)):
            due.setdefault(file, "to be tried again")
        elif file in stamps and state == "read" and "-" in tried and tried != recipe_for(tried):
            due.setdefault(file, "its cells are to be cut again")
    copies = {path.name for path in project.history.glob(f"{folder}/copies/*")}
    for file, copy in session.rows(
        """SELECT file, copy FROM file_versions JOIN files_seen USING (file)
           WHERE copy <> '' AND state = 'read' AND file ^@ ?""",
        [prefix],
    ):
        if copy not in copies and file in stamps:
            due.setdefault(file, "its copy is missing from .spanwatch/history")
    again = session.rows(
        """SELECT file, named_after, sha256, tried, refusal, copy FROM file_versions
           WHERE file ^@ $prefix AND (tried <> $ours OR refusal <> '' OR $force)""",
        {"prefix": prefix, "ours": recipe_for(""), "force": force},
    )
    outdated = {}
    for file, _, sha256, tried, refusal, copy in again:
        if force or tried != recipe_for(sha256):
            outdated[file] = "the settings or the code that read it changed"
        elif refusal and copy in copies and layout.was_restored(project.history / folder, copy):
            outdated[file] = "its copy is back in .spanwatch/history"
    origins = {origin for file, origin, *_ in again if file in outdated}
    return Work(due, outdated, origins, _gone(project, folder, seen, stamps), seen)


def _gone(project: Folder, folder: str, seen: dict[str, str], stamps: dict[str, str]) -> list[str]:
    """The files that have left the folder.

    A forgotten file that went with its folder, or with all other files, is expected back as it
    was: a drive that is not mounted looks like that.
    """
    forgotten = {file for file in layout.forgotten(project.history) if top_folder(file) == folder}
    left = sorted((seen.keys() | forgotten) - stamps.keys())
    if forgotten.isdisjoint(left):
        return left
    emptied, in_use = Counter(map(input_folder, left)), set(map(input_folder, stamps))

    def went_alone(file: str) -> bool:
        home = input_folder(file)
        was_alone = file in seen and emptied[home] < 2
        return (home in in_use or was_alone) and project.has(str(PurePosixPath(file).parent))

    return [file for file in left if file not in forgotten or went_alone(file)]


def look_up(
    session: Any, folder: str, paths: list[str], hashes: list[str]
) -> tuple[list[Version], set[str]]:
    """The newest versions of the files with these paths or hashes, and the folder's sites."""
    which = f"file ^@ ? AND (file {_IN} OR sha256 {_IN})"
    versions = _versions(session, which, [f"{folder}/", json.dumps(paths), json.dumps(hashes)])
    named = session.rows(f"SELECT DISTINCT series FROM {CONTENTS[folder]}")
    return versions, {name for (name,) in named}


def _versions(session: Any, which: str, values: list[Any]) -> list[Version]:
    columns = ", ".join(FILE_VERSIONS.names[1:])
    rows = session.rows(
        f"SELECT version::BIGINT, {columns} FROM file_versions WHERE {which}", values
    )
    return [Version(*row) for row in rows]


def files(session: Any) -> set[str]:
    rows = session.rows("SELECT file FROM files_seen UNION SELECT file FROM file_versions")
    return {file for (file,) in rows}


def related(session: Any, file: str) -> tuple[list[Version], str | None]:
    """The newest versions of the paths that a file has had, and its hash as it was last seen."""
    same = "named_after IN (SELECT named_after FROM file_versions WHERE file = ?)"
    ((sha256,),) = session.rows("SELECT max(sha256) FROM files_seen WHERE file = ?", [file])
    return _versions(session, same, [file]), sha256


def sites(session: Any, folder: str) -> list[tuple[Any, ...]]:
    """Each site's name, hash, first and last time, newest file, and whether its zone is known.

    It is known if logs with a known zone run throughout. The others are joined to them by time.
    """
    return session.rows(
        f"""WITH spans AS (
                SELECT c.*, recipe, zone_assumed, modified_ns
                FROM {CONTENTS[folder]} c JOIN file_versions USING (file)
            ), known AS (
                SELECT series, first_time - {_SLACK} AS since, last_time + {_SLACK} AS until
                FROM spans WHERE NOT zone_assumed AND series IN (
                    SELECT series FROM spans WHERE zone_assumed)
            ), reach AS (
                SELECT series, since, max(until) OVER so_far AS until,
                    since > max(until) OVER (so_far ROWS UNBOUNDED PRECEDING EXCLUDE CURRENT ROW)
                        IS NOT false AS begins
                FROM known WINDOW so_far AS (PARTITION BY series ORDER BY since, until)
            ), runs AS (
                SELECT series, min(since) AS since, max(until) AS until FROM (
                    SELECT *, sum(begins::INT) OVER (PARTITION BY series ORDER BY since) AS run
                    FROM reach
                ) GROUP BY series, run
            )
            SELECT s.series, sum(hash(file, version, rows, last_time, recipe, zone_assumed)),
                epoch(min(first_time)), epoch(max(last_time)), arg_max(file, (modified_ns, file)),
                bool_and(NOT zone_assumed OR since IS NOT NULL)
            FROM spans s LEFT JOIN runs r
                ON s.series = r.series AND since <= first_time AND last_time <= until
            GROUP BY 1 ORDER BY 1"""
    )


def lost(session: Any, folder: str) -> dict[str, str]:
    """What to say of each site that has lost readings."""
    rows = session.rows(
        f"""SELECT series, file, refusal FROM {CONTENTS[folder]} JOIN file_versions USING (file)
            WHERE recipe = '{LOST}' ORDER BY file"""
    )
    return {
        series: tr(
            "The readings of {file} are lost from .spanwatch/history, and cannot be made again: "
            "{cause}. To go on without that file, run `spanwatch forget` on it.",
            file=file,
            cause=cause,
        )
        for series, file, cause in rows
    }


def missing_folders(session: Any, project: Folder) -> dict[str, str]:
    rows = session.rows(
        """SELECT DISTINCT if(file LIKE 'thermal/%/%', 'thermal/' || split_part(file, '/', 2),
               split_part(file, '/', 1)) FROM file_versions ORDER BY 1"""
    )
    return {
        f"{folder}/": tr(
            "the folder is missing. The readings already taken from it are kept. Restore the "
            "folder, or create an empty one if you no longer use it"
        )
        for (folder,) in rows
        if not project.has(folder)
    }


Notes = list[tuple[str, str]]  # file and problem


def folder_notes(session: Any, project: Folder, folder: str) -> tuple[Notes, Notes]:
    """What `input_problems` says of a folder as a whole, and what it should say."""
    notes = [n for n in missing_folders(session, project).items() if top_folder(n[0]) == folder]
    keys = session.rows(
        "SELECT DISTINCT matched FROM file_versions WHERE file ^@ ?", [f"{folder}/"]
    )
    if keys:
        matched = [key for (words,) in keys for key in words.split()]
        options = options_for(project.settings, KINDS[folder], "")
        notes += [(SETTINGS_FILE, text) for text in unmatched(options, matched)]
    query = "SELECT file, problem FROM input_problems WHERE step = ? AND key = ?"
    return sorted(session.rows(query, [STEP, f"{folder}/"])), sorted(notes)


def set_folder_notes(session: Any, folder: str, notes: Notes) -> None:
    session.delete("input_problems", step=[STEP], key=[f"{folder}/"])
    rows = [(file, None, text, False, STEP, f"{folder}/") for file, text in notes]
    session.insert("input_problems", rows)
