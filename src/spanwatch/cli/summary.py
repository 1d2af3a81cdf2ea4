"""What a project holds, in a few lines that a person can read."""

from collections.abc import Collection, Iterator
from functools import partial

from spanwatch.assets.events import cases
from spanwatch.checks import CHECKS, NO_ROW_REFUSED, NOTHING_REFUSED, OPEN_WARNINGS
from spanwatch.cli.console import say, say_list
from spanwatch.cli.stations import station_lines
from spanwatch.errors import Refused
from spanwatch.folder import list_files
from spanwatch.language import tr, translate, trn
from spanwatch.resources.project import Project
from spanwatch.resources.session import Session
from spanwatch.resources.state import State, load_state

_ASSUMED = "assumed: "
_MINUTE = "'%Y-%m-%d %H:%M %Z'"
_NOTES = "SELECT min(key), count(DISTINCT key), note FROM run_notes GROUP BY note ORDER BY 1, note"
_FAILURES = """
    SELECT trim(step || ' ' || min(key)), count(*), error FROM run_failures GROUP BY step, error
    ORDER BY step, min(key)"""
_ASSUMPTIONS = f"""
    SELECT min(file), count(DISTINCT file), problem[{len(_ASSUMED) + 1}:] FROM input_problems
    WHERE starts_with(problem, '{_ASSUMED}') GROUP BY problem ORDER BY 1, problem"""


def summarise(project: Project) -> int:
    """Print the summary. Returns 1 if a file is refused or a site or step has failed, or else 0."""
    state = load_state(project)
    wrong = project.settings.wrong_sites
    said, language = set(wrong), project.settings.language
    show = partial(say_list, language=language)

    def remark(text: str) -> None:
        say(f"\n{translate(text, language)}")

    if project.settings.simulated:
        remark(tr("All data in this project is simulated."))
    if not (list_files(project.root) or any(state.sites.values())):
        remark(tr("There are no files yet: put exports in icing/, and logs in thermal/STATION/."))
    with project.warehouse.read() as session:
        icing, thermal = (cases(check, state, session) for check in OPEN_WARNINGS)
        show(tr("Icing warnings"), icing, 20, "icing_incidents")
        show(tr("Thermal warnings"), thermal, 20, "thermal_incidents")
        show(tr("Icing"), _icing(session, language))
        show(tr("Also on the watch list"), _watch_list(session), 8, "icing_watch_list")
        show(tr("Thermal"), station_lines(session, language), 30, tr("the report"))
        notes = [*_unused(state), *_grouped(session, _NOTES)]
        show(tr("Notes"), notes, 12, "run_notes")
        listed = (*OPEN_WARNINGS, *NOTHING_REFUSED, NO_ROW_REFUSED)
        checks = [check for check in CHECKS if check not in listed]
        failing = [case for check in checks for case in cases(check, state, session)]
        show(tr("Checks that do not pass"), failing, 8, tr("the Dagster UI"))
        assumed = _grouped(session, _ASSUMPTIONS)
        show(tr("Assumed, because the files do not say"), assumed, 40, "input_problems")
        show(tr("Problems in files that were read"), _problems(session, False), 5, "input_problems")
        refused = [problem for problem in _problems(session, True) if problem not in said]
        failed = _grouped(session, _FAILURES, [*refused, *wrong])
    show(tr("Wrong settings; these sites have no current results"), wrong, 50, "run_failures")
    show(tr("Refused"), refused, 50, "input_problems")
    show(tr("Failed; earlier results are still in use"), failed, 50, "run_failures")
    if (page := project.reports / "index.html").exists():
        remark(tr("Report: {page}", page=page))
    return int(bool(refused or failed or wrong))


def _icing(session: Session, language: str) -> list[str]:
    ((terminals, readings, repaired),) = session.rows(
        "SELECT count(*), sum(readings), sum(repaired) FROM icing_terminals"
    )
    if not terminals:
        return []
    statuses = dict(
        session.rows("SELECT status, count(*) FROM icing_events GROUP BY 1 ORDER BY 2 DESC, 1")
    )
    by_status = [
        f"{n:,} {translate(status.replace('_', ' '), language)}"
        for status, n in ({"accepted": 0} | statuses).items()
    ]
    counts = (
        trn("{n:,} terminal", "{n:,} terminals", terminals),
        trn("{n:,} reading", "{n:,} readings", readings),
        tr("{n:,} repaired", n=repaired),
    )
    events, parts = sum(statuses.values()), ", ".join(by_status)
    lines = [
        ", ".join(counts),
        trn("{n:,} event: {parts}", "{n:,} events: {parts}", events, parts=parts),
    ]
    if types := session.rows("SELECT type, events FROM icing_centroids ORDER BY type"):
        lines.append(tr("Types: {types}", types=", ".join(f"{name} {n:,}" for name, n in types)))
    for terminal, peak, at_least, day in session.rows(
        """SELECT terminal, peak_mm, at_least, strftime(peak_time, '%Y-%m-%d')
           FROM icing_events ORDER BY peak_mm DESC, event_id LIMIT 1"""
    ):
        ice = tr("at least {amount}", amount=f"{peak:.1f} mm") if at_least else f"{peak:.1f} mm"
        lines.append(tr("Thickest: {ice} at {name} on {day}", ice=ice, name=terminal, day=day))
    return lines


def _watch_list(session: Session) -> list[str]:
    rows = session.rows(
        f"""SELECT terminal, level, reason, strftime(issued_time, {_MINUTE}) FROM icing_watch_list
            ANTI JOIN icing_incidents USING (terminal, level) ORDER BY rank"""
    )
    words = tr("{name}, {level}, last reading at {time}: {reason}")
    return [
        words.format(name=name, level=level, time=time, reason=reason)
        for name, level, reason, time in rows
    ]


def _grouped(session: Session, sql: str, told: Collection[str] = ()) -> list[str]:
    """From rows of the first name that a text is about, the number of them, and that text."""
    lines = []
    for first, names, text in session.rows(sql):
        words = tr("{name} and {more:,} more: {text}") if names > 1 else tr("{name}: {text}")
        if text not in told:
            lines.append(words.format(name=first, more=names - 1, text=text) if first else text)
    return lines


def _unused(state: State) -> Iterator[str]:
    """A misspelt name would otherwise leave a line without its settings or log, in silence."""
    sites, settings = state.sites, state.settings
    terminals = {*sites["icing"], *(name.rpartition("/")[0] for name in sites["icing"])}
    # With a forecast, a station with no logs is meant, and thermal_network lists it.
    stations = {*sites["thermal"], *state.forecasts.sources}
    names = [f"terminals.{name}" for name in settings.terminals if name not in terminals]
    names += [f"stations.{name}" for name in settings.stations if name not in stations]
    if names:
        yield tr("No readings match these settings: {names}.", names=", ".join(names[:20]))
    lines = {site.line for name in sites["icing"] for _, site in settings.terminal_periods(name)}
    actions = [
        f"{row.action} at {site}"
        for site, rows in settings.registered.log.items()
        if site not in terminals and site not in lines
        for row in rows
        if not (row.action == "exclude" and site in sites["thermal"])
    ]
    if listed := ", ".join(list(dict.fromkeys(actions))[:20]):
        yield tr("These rows of the operator's log apply to no readings: {rows}.", rows=listed)


def _problems(session: Session, refused: bool) -> list[str]:
    rows = session.rows(
        """SELECT DISTINCT problem, line, file FROM input_problems
           WHERE refused = ? AND NOT starts_with(problem, ?)
           ORDER BY NOT ends_with(file, '/'), file <> 'spanwatch.toml', file, line, problem""",
        [refused, _ASSUMED],
    )
    return [str(Refused(*row)) for row in rows]
