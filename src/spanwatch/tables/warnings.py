"""The records of warnings and of their delivery, and the incidents that are open."""

from spanwatch.tables.base import BOOL, INT, REAL, STATION, TEXT, TIME, Column, Table

SITE = {"icing": "terminal", "thermal": "station"}  # the column that names a site in each chain

_WARNING_ID = Column("warning_id", TEXT, "Identifies one message")
_INCIDENT_ID = Column("incident_id", TEXT, "The same from an incident's first message to its last")
_KIND = Column("kind", TEXT, "Which trouble it is; a site has at most one open incident of each")

_ICE_FIGURES = (
    Column("now_mm", REAL, "The ice at the time, mm"),
    Column("max_forecast_mm", REAL, "Greatest forecast thickness in the next 48 hours, mm"),
    Column("max_high_mm", REAL, "Greatest upper edge of the band in the next 48 hours, mm"),
    Column("design_thickness_mm", REAL, "The thickness that it was judged against, mm"),
    Column("design_time", TIME, "When design thickness was expected to be reached"),
    Column(
        "melt_current_a", REAL, "The line's melting current at the time, A; NULL if it had none"
    ),
    Column("instruction", TEXT, "The line's instruction at the time, as in `icing_lines`"),
)
_ICED = Column("terminal", TEXT, "The terminal, or the line where `kind` is `modelled_ice`")


def _warnings(chain: str, site: Column, time: str, *figures: Column) -> Table:
    return Table(
        f"{chain}_warnings",
        f"Every {chain} warning, with its worsening and its all-clear; rows are never removed",
        (
            _WARNING_ID,
            site,
            Column("level", TEXT, "`danger`, `silent`, `warning`, `fault`, or `clear` at the end"),
            Column("reason", TEXT, "Why it was issued"),
            Column("time", TIME, time),
            Column("sent", BOOL, "Whether every channel is done with it; NULL if none was set"),
            _INCIDENT_ID,
            Column("event", TEXT, "`raised`, `worsened`, `changed`, `cleared` or `withdrawn`"),
            _KIND,
            Column("sequence", INT, "Counts the messages in the order in which they were issued"),
            *figures,
        ),
        record=True,
    )


def _incidents(chain: str, site: Column) -> Table:
    return Table(
        f"{chain}_incidents",
        f"The {chain} warnings that stand now",
        (
            site,
            _KIND,
            _INCIDENT_ID,
            Column("warning_id", TEXT, "Its latest message"),
            Column("level", TEXT, "The level of that message"),
            Column("hazard", TEXT, "The last of `warning` and `danger` that it was at"),
            Column("since", TIME, "When it was raised"),
            Column("seen", TIME, "The latest reading that showed it"),
            Column("reason", TEXT, "What was wrong then"),
            Column("told_mm", REAL, "The ice from which further growth is counted, mm"),
            Column("most_mm", REAL, "The ice from which melting is counted, mm"),
            Column("lapsed", BOOL, "Whether it seemed to end while its readings were unreliable"),
        ),
    )


def _deliveries(chain: str) -> Table:
    return Table(
        f"{chain}_deliveries",
        f"What became of each {chain} warning on each channel; rows are never removed",
        (
            _WARNING_ID,
            Column("channel", TEXT, "`webhook_url`, or a name in `[alerts.channels]`"),
            Column("time", TIME, "When this happened"),
            Column(
                "status",
                TEXT,
                "`queued`, `failed`, `sent`, or `superseded` if a later message of its incident "
                "was sent first",
            ),
            Column("error", TEXT, "Why it failed; a run of like failures has one row"),
        ),
        record=True,
    )


TABLES = (
    _warnings("icing", _ICED, "The watch list's time when it was issued", *_ICE_FIGURES),
    _incidents("icing", _ICED),
    _deliveries("icing"),
    _warnings("thermal", STATION, "The time of the reading or the expiry that caused it"),
    _incidents("thermal", STATION),
    _deliveries("thermal"),
)
