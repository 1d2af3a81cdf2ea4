"""Tables that say what was done, and what went wrong."""

from typing import NamedTuple

from spanwatch.tables.base import BOOL, EVENT_ID, INT, REAL, TEXT, TIME, Column, Table
from spanwatch.tables.status import StationStatus, TerminalStatus

UPDATE_WITHIN_S = 180  # the delay that the margins of a rating allow for


class PlottedSeason(NamedTuple):
    terminal: str
    season: str
    fingerprint: str


_SEASON = Column("season", TEXT, "The icing season, like 2023-24")
_OWNER = (
    Column("step", TEXT, "The step that wrote the row"),
    Column("key", TEXT, "The terminal, station, season or file that the step worked on"),
)

FINGERPRINTS = Table(
    "fingerprints",
    "What each result was made from, which says whether it is stale",
    (
        *_OWNER,
        Column("inputs", TEXT, "Fingerprint of its inputs"),
        Column("settings", TEXT, "Fingerprint of the settings that affect it"),
        Column("code", TEXT, "Fingerprint of the code that made it"),
        Column("hourly", TEXT, "Fingerprint of the inputs whose change can wait an hour"),
        Column("files", f"{TEXT}[]", "Its pages and models"),
        Column("made", REAL, "When it was made, in seconds since 1970"),
    ),
    bookkeeping=True,
)
CHECKPOINTS = Table(
    "checkpoints",
    "The states from which an update takes up a site's record",
    (
        *_OWNER,
        Column("start_s", REAL, "The start of its rows, in seconds since 1970"),
        Column("end_s", REAL, "The first moment after them"),
        Column("fingerprint", TEXT, "Fingerprint of what they were made from"),
        Column("state", TEXT, "The state after them, as JSON"),
    ),
    bookkeeping=True,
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
        Column("tried_for", TEXT, "The fingerprint that was last tried"),
        Column("tried_s", REAL, "When that was, in seconds since 1970"),
        Column("attempts", INT, "How many times in a row it has failed"),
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
    ICING_SEASONS,
    ICING_TYPE_CHANGES,
    ICING_FIRST_TYPES,
    RUN_NOTES,
    RUN_FAILURES,
    *UPDATE_TIMES,
    FINGERPRINTS,
    CHECKPOINTS,
    Table.of("plotted_seasons", "What each terminal's plots hold of each season", PlottedSeason),
    Table.of("terminal_status", "Each terminal's record", TerminalStatus),
    Table.of("station_status", "Each station's record", StationStatus),
)
