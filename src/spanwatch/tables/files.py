"""Tables that say what was read from the project's files. The history can make them all again."""

from dataclasses import replace
from typing import NamedTuple

from spanwatch.tables.base import BOOL, INT, TEXT, TIME, Column, Table

_FILE = Column("file", TEXT, "The file's path in the project folder")


class Version(NamedTuple):
    """A file at one time. The history has each; `file_versions` the newest, less its bytes."""

    version: int  # counts up within an input folder
    file: str
    named_after: str  # the path that it had before it was moved or rotated, which owns its rows
    sha256: str  # the first 16 digits
    modified_ns: int
    arrived_ns: int
    delivered_ns: int
    copy: str = ""  # the name in copies/ of this version, or of the one that its runs lead back to
    dropped: int = 0  # the newest version that stated a row which this one no longer has
    recipe: str = ""  # the settings and code that gave its rows
    tried: str = ""  # those that were last tried, and
    refusal: str = ""  # why they failed
    named_by_file: bool = False
    zone_assumed: bool = False
    matched: str = ""
    date_order: str = ""
    first_us: int = 0  # its earliest reading
    ends_line: bool = False  # whether its last line has an end
    revised: int = 0  # how many of its own rows the file has changed so far
    spans: str = "[]"  # JSON: a `Span` for each series that the file has held
    problems: str = "[]"  # JSON: [line, text]
    runs: str = ""  # JSON, if it is stored as what it adds to the version before: see `copies`
    content: bytes = b""  # those added lines, or all of a small file


def _contents(name: str, description: str, series: str, *more: Column) -> Table:
    return Table(
        name,
        description,
        (
            _FILE,
            Column("version", TEXT, "The version of the file that last changed these readings"),
            Column("series", TEXT, series),
            Column("rows", INT, "Readings of that series that the file has held"),
            Column("first_time", TIME, "The earliest of them"),
            Column("last_time", TIME, "The latest of them"),
            *more,
        ),
    )


ICING_EXPORTS = _contents("icing_exports", "What each icing export holds", "The terminal")
THERMAL_LOGS = _contents("thermal_logs", "What each thermal log holds", "The station")
WEATHER_FORECASTS = _contents(
    "weather_forecasts",
    "What each weather forecast holds",
    "The terminal or station",
    Column("issued_time", TIME, "When its newest issue was made, as in `weather`"),
)
INPUT_PROBLEMS = Table(
    "input_problems",
    "Refused files, dropped rows, unreadable cells and readings that disagree",
    (
        _FILE,
        Column("line", INT, "The line of the file, where one is to blame"),
        Column("problem", TEXT, "What was wrong, and what to do"),
        Column("refused", BOOL, "Whether the whole file was refused"),
        Column("step", TEXT, "The step that wrote the row"),
        Column("key", TEXT, "The terminal, station, season or file that the step worked on"),
    ),
)
_TYPES = {int: INT, str: TEXT, bool: BOOL}
FILE_VERSIONS = Table(
    "file_versions",
    "The newest version of each file whose readings count",
    tuple(
        Column(name, TEXT if name == "version" else _TYPES[kind], "")
        for name, kind in Version.__annotations__.items()
        if name not in ("runs", "content")
    ),
)
FILES_SEEN = Table(
    "files_seen",
    "The files that lay in the project folder at the last run",
    (
        _FILE,
        Column("stamp", TEXT, "Its size and times, which tell whether to look at it again"),
        Column("sha256", TEXT, "The start of the hash of its bytes"),
        Column("state", TEXT, "read, refused or forgotten"),
        Column("tried", TEXT, "Fingerprint of the settings and code last tried on it"),
    ),
)
HISTORY_POSITIONS = Table(
    "history_positions",
    "How far these tables have followed each input folder's log",
    (Column("folder", TEXT, "The input folder"), Column("version", INT, "Its last version")),
)

TABLES = (
    ICING_EXPORTS,
    THERMAL_LOGS,
    WEATHER_FORECASTS,
    INPUT_PROBLEMS,
    *(replace(table, bookkeeping=True) for table in (FILES_SEEN, FILE_VERSIONS, HISTORY_POSITIONS)),
)
