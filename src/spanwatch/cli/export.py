"""`export`: proposals in TROLIE's format, the rating tables, and the papers' figures."""

import sys
import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import duckdb

from spanwatch.assets.forecast_ratings import outdated
from spanwatch.assets.thermal_models import studies_outdated
from spanwatch.cli.console import printable, progress_bars, say
from spanwatch.cli.tabular import write_spreadsheet_csv, write_workbook
from spanwatch.errors import SettingsError, SpanwatchError
from spanwatch.resources.project import Project
from spanwatch.resources.recovery import require_warehouse
from spanwatch.resources.session import Session
from spanwatch.resources.state import load_state
from spanwatch.resources.submissions import submit
from spanwatch.tables.ratings import EMERGENCY, RATING_TABLES, SEASONAL_RATINGS
from spanwatch.thermal.ratings.forecast_hours import next_hour
from spanwatch.trolie.offers import propose, propose_seasons
from spanwatch.trolie.proposal import MOST_RESOURCES

_SUBMITTED = ("trolie-forecast", "trolie-realtime")


def export(args: Namespace) -> int:
    if args.output and not args.output.parent.is_dir():
        raise SettingsError(f"The folder {args.output.parent} does not exist.")
    if args.begins and args.what != "trolie-forecast":
        raise SettingsError("--begins applies only to trolie-forecast.")
    if args.format and args.what != "figures":
        raise SettingsError("--format applies only to figures.")
    if args.submit and (args.output or args.begins or args.what not in _SUBMITTED):
        raise SettingsError(
            "--submit sends the real-time or forecast proposal that is due, and takes no other "
            "option."
        )
    with progress_bars() as observer:
        project = Project(args.dir, observer)
        require_warehouse(project)
    if args.what == "figures":
        return _figures(project, args.output or args.dir / "figures", args.format or "pdf")
    if args.what == "rating-tables":
        return _tables(project, args.output)
    return _submit(project, args) if args.submit else _proposal(project, args)


def _submit(project: Project, args: Namespace) -> int:
    if not project.settings.trolie.url:
        raise SettingsError("To submit, set url, token_url and provider under [trolie].")
    kind = args.what.removeprefix("trolie-")
    if problems := submit(project, [kind], outdated(load_state(project))):
        raise SpanwatchError("\n".join(map(printable, problems)))
    say(f"The server has accepted the {kind} proposal.")
    return 0


def _proposal(project: Project, args: Namespace) -> int:
    now, stale = time.time(), outdated(load_state(project))
    with project.warehouse.read() as session:
        if args.what == "trolie-seasonal":
            proposal, notes = propose_seasons(session.connection, project.settings, now, stale)
        else:
            begins = _begins(project, session, args.begins) if "forecast" in args.what else None
            proposal, notes = propose(session.connection, project.settings, now, begins, stale)
    for note in (*notes.left_out, *notes.altered):
        print(printable(note), file=sys.stderr)
    if not proposal.resources:
        raise SpanwatchError(
            "There is no rating to offer. Set each station's conductor and max_temp_c, then type "
            "`spanwatch run`."
        )
    if len(proposal.resources) > MOST_RESOURCES:
        raise SpanwatchError(
            f"A proposal can hold only {MOST_RESOURCES:,} lines. --submit sends more, in parts."
        )
    if args.output:
        with _whole(args.output) as draft, draft.open("w", encoding="ascii") as file:
            file.writelines(proposal.text())
    else:
        sys.stdout.writelines(proposal.text())
    return 0


def _begins(project: Project, session: Session, given: str | None) -> float:
    """The hour asked for. Else the first that is still due, or the forecast's if that is later."""
    zone = project.settings.zone
    if given is None:
        ((first,),) = session.rows("SELECT epoch(min(time)) FROM thermal_forecast_ratings")
        return next_hour(max(time.time() + project.settings.trolie.deadline_s, first or 0), zone)
    try:
        moment = datetime.fromisoformat(given)
    except ValueError:
        raise SettingsError("Give --begins like 2027-03-14T01:00 or 2027-03-14T07:00Z.") from None
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=ZoneInfo(zone))
        if moment.utcoffset() != moment.replace(fold=1).utcoffset():
            raise SettingsError(f"The clocks change at {given}; add its offset, like -05:00.")
    if next_hour(moment.timestamp(), zone) != moment.timestamp():
        raise SettingsError(f"--begins must be a whole hour in {zone}.")
    return moment.timestamp()


def _tables(project: Project, output: Path | None) -> int:
    if output is None or output.suffix.lower() != ".xlsx":
        raise SettingsError(
            "Give --output a name that ends in .xlsx. For other formats, use `spanwatch sql`."
        )
    if outdated(load_state(project), tables=True):
        raise SpanwatchError(
            "The settings have changed since the tables were made. Type `spanwatch run` first."
        )
    with project.warehouse.read() as session:
        counts = ", ".join(f"count({column.name})" for column in EMERGENCY)
        (filled,) = session.rows(f"SELECT {counts} FROM {RATING_TABLES.name}")
        if not any(filled):
            raise SpanwatchError(
                "There are no rating tables. Set each station's conductor and max_temp_c."
            )
        empty = ", ".join(c.name for c, count in zip(EMERGENCY, filled, strict=True) if not count)
        columns = f"* EXCLUDE ({empty})" if empty else "*"
        sheets = {
            title: session.connection.sql(
                f"SELECT {columns} FROM {table.name} ORDER BY station, daylight DESC, air_temp_c, 2"
            )
            for title, table in (
                ("By air temperature", RATING_TABLES),
                ("Seasons", SEASONAL_RATINGS),
            )
        }
        with _whole(output) as draft:
            write_workbook(sheets, draft)
    return 0


def _figures(project: Project, folder: Path, kind: str) -> int:
    from spanwatch.reports import icing_paper, stills, thermal_paper  # matplotlib is slow to import

    if folder.is_file():
        raise SettingsError(f"{folder} is a file. Give --output a folder for the figures.")
    with project.warehouse.read() as session:
        figures = icing_paper.paper_figures(session.frame, project.settings)
        figures |= thermal_paper.paper_figures(session.frame, project.settings)
        tested = session.rows("SELECT DISTINCT station FROM thermal_folds ORDER BY 1")
        studied = session.rows("SELECT DISTINCT station FROM thermal_importance")
    if not figures:
        raise SpanwatchError(
            "There is nothing to draw: the figures need icing events that have a type, or a "
            "measured conductor temperature. Type `spanwatch run` first."
        )
    folder.mkdir(exist_ok=True)
    for name, figure in figures.items():
        with _whole(folder / f"{name}.{kind}") as draft:
            stills.save(figure, draft)
        with _whole(folder / f"{name}.csv") as draft, duckdb.connect() as connection:
            connection.execute("SET TimeZone = 'UTC'")
            write_spreadsheet_csv(connection.from_df(figure.data), draft)
    state = load_state(project)
    for (station,) in tested:
        if (station,) not in studied or studies_outdated(state, station):
            note = f"The studies of {station} are missing or out of date. Type `spanwatch study`."
            print(printable(note), file=sys.stderr)
    return 0


@contextmanager
def _whole(output: Path) -> Iterator[Path]:
    """A draft that takes the output's place once it is complete."""
    with tempfile.TemporaryDirectory(prefix=".export-", dir=output.parent) as scratch:
        yield (draft := Path(scratch) / f"draft{output.suffix}")
        say(f"Wrote {draft.replace(output)}")
