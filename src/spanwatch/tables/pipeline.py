"""Tables that say what was read, what was done, and what went wrong."""

from spanwatch.tables.base import BOOL, EVENT_ID, INT, REAL, TEXT, TIME, Column, Table

UPDATE_WITHIN_S = 180  # the delay that the margins of a rating allow for

_FILE = Column("file", TEXT, "The file's path in the project folder")
_VERSION = Column("version", TEXT, "Identifies the file as it was when read")
_SEASON = Column("season", TEXT, "The icing season, like 2023-24")
_OWNER = (
    Column("step", TEXT, "The step that wrote the row"),
    Column("key", TEXT, "The terminal, station, season or file that the step worked on"),
)


def _contents(name: str, description: str, series: str) -> Table:
    return Table(
        name,
        description,
        (
            _FILE,
            _VERSION,
            Column("series", TEXT, series),
            Column("rows", INT, "Readings of that series in the file"),
            Column("first_time", TIME, "The earliest of them"),
            Column("last_time", TIME, "The latest of them"),
        ),
    )


ICING_EXPORTS = _contents("icing_exports", "What each icing export holds", "The terminal")
THERMAL_LOGS = _contents("thermal_logs", "What each thermal log holds", "The station")
WEATHER_FORECASTS = _contents(
    "weather_forecasts", "What each weather forecast holds", "The terminal or station"
)
INPUT_PROBLEMS = Table(
    "input_problems",
    "Refused files, dropped rows, unreadable cells and readings that disagree",
    (
        _FILE,
        Column("line", INT, "The line of the file, where one is to blame"),
        Column("problem", TEXT, "What was wrong, and what to do"),
        Column("refused", BOOL, "Whether the whole file was refused"),
        *_OWNER,
    ),
)
FILE_VERSIONS = Table(
    "file_versions",
    "Each version of a file whose readings count; its copy is in .spanwatch/history",
    (
        _VERSION,
        _FILE,
        Column("named_after", TEXT, "The path that names its series if no column does"),
        Column("sha256", TEXT, "Hash of its bytes"),
        Column("modified_ns", INT, "Its modification time; the newer file wins a disagreement"),
        Column("recipe", TEXT, "Fingerprint of the settings and code that gave its readings"),
        Column("tried", TEXT, "Fingerprint of the settings and code last tried on it"),
        Column("named_by_file", BOOL, "Whether its series took its name from the path"),
        Column("zone_assumed", BOOL, "Whether its times were only assumed to be UTC"),
        Column("matched", TEXT, "The keys of the `columns` settings whose header it has"),
        Column("arrived_ns", INT, "When it was first copied, in nanoseconds since 1970"),
        Column(
            "delivered_ns", INT, "When this content reached the folder, by the file's own times"
        ),
        Column("base", TEXT, "The earlier version that stores what the two share, if any"),
        Column("revised", INT, "Rows of the file's earlier versions that it has other values for"),
        Column("inferred", TEXT, "What the reader decided, if new lines can be read on their own"),
    ),
)
FILES_SEEN = Table(
    "files_seen",
    "The files that lay in the project folder at the last run",
    (
        _FILE,
        Column("stamp", TEXT, "Its size and times, which tell whether to look at it again"),
        Column("sha256", TEXT, "Hash of its bytes"),
        Column("state", TEXT, "read, refused or forgotten"),
        Column("tried", TEXT, "Fingerprint of the settings and code last tried on it"),
    ),
)
FINGERPRINTS = Table(
    "fingerprints",
    "What each result was made from, which says whether it is stale",
    (
        *_OWNER,
        Column("inputs", TEXT, "Fingerprint of its inputs"),
        Column("settings", TEXT, "Fingerprint of the settings that affect it"),
        Column("code", TEXT, "Fingerprint of the code that made it"),
        Column("facts", TEXT, "JSON: its files, and what later steps need to know of it"),
    ),
)
STRETCHES = Table(
    "stretches",
    "What each stretch of a site's rows was made from, so that an update redoes only what changed",
    (
        *_OWNER,
        Column("start_s", REAL, "Its start, in seconds since 1970"),
        Column("end_s", REAL, "The first moment after it"),
        Column("fingerprint", TEXT, "Fingerprint of what its rows were made from"),
        Column("facts", TEXT, "JSON: what later stretches and steps need to know of it"),
    ),
)
RUN_NOTES = Table(
    "run_notes",
    "What a step could not compute, and why",
    (*_OWNER, Column("note", TEXT, "A plain sentence")),
)
RUN_FAILURES = Table(
    "run_failures",
    "Partitions whose last attempt failed; their earlier results stand",
    (
        *_OWNER,
        Column("error", TEXT, "The cause"),
        Column("final_for", TEXT, "The fingerprint for which a retry cannot help, if any"),
    ),
)
UPDATE_TIMES = tuple(
    Table(
        f"{chain}_update_times",
        f"How long each update took, from the arrival of its files until its {results} were out",
        (
            Column("arrival_time", TIME, "When the first of its files reached the folder"),
            Column("result_time", TIME, f"When its {results} were out"),
            Column("seconds", REAL, "The time between the two"),
            Column("files", INT, "How many files it read"),
            Column("live", BOOL, "Whether its newest reading was less than a day old"),
        ),
    )
    for chain, results in (("icing", "warnings"), ("thermal", "ratings and warnings"))
)
ICING_SEASONS = Table(
    "icing_seasons",
    "Each icing season in one row",
    (
        _SEASON,
        Column("terminals", INT, "Terminals with readings in the season"),
        Column("events", INT, "Events that started in it"),
        Column("accepted", INT, "Those accepted for clustering"),
        Column("worst_peak_mm", REAL, "The thickest ice of any of its events, mm"),
    ),
)
ICING_TYPE_CHANGES = Table(
    "icing_type_changes",
    "Events whose type has changed since they were first classified",
    (
        _SEASON,
        EVENT_ID,
        Column("old_type", TEXT, "The type that it was first given"),
        Column("new_type", TEXT, "Its present type"),
    ),
)
ICING_FIRST_TYPES = Table(
    "icing_first_types",
    "The type that each event was first given; rows are never changed or removed",
    (EVENT_ID, Column("old_type", TEXT, "The type that it was first given")),
    record=True,
)

TABLES = (
    ICING_EXPORTS,
    THERMAL_LOGS,
    WEATHER_FORECASTS,
    INPUT_PROBLEMS,
    ICING_SEASONS,
    ICING_TYPE_CHANGES,
    ICING_FIRST_TYPES,
    RUN_NOTES,
    RUN_FAILURES,
    *UPDATE_TIMES,
    FILES_SEEN,
    FILE_VERSIONS,
    FINGERPRINTS,
    STRETCHES,
)
