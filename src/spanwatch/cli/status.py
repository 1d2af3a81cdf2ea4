"""`status`: what is stale and why. It changes nothing."""

from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator

from spanwatch.assets import exports
from spanwatch.assets.thermal.readings import READINGS
from spanwatch.assets.thermal.training import studies_outdated
from spanwatch.cli.console import count, say, say_list
from spanwatch.cli.summary import summarise
from spanwatch.folder import CONTENTS, list_files, top_folder
from spanwatch.history.descriptions import Descriptions
from spanwatch.pipelines.jobs import CHAINS, JOBS
from spanwatch.resources.project import Project
from spanwatch.resources.recovery import require_warehouse
from spanwatch.resources.staleness import plan
from spanwatch.resources.state import State


def status(args: Namespace) -> int:
    project = Project(args.dir)
    require_warehouse(project)
    project.warehouse.verify()
    state = State(project)
    history = state.history
    files = history.changed(list_files(project.root))
    files |= {version.file: why for version, why in history.why_outdated().items()}
    folder = Descriptions(project.history)
    if lacking := len(folder.described - history.versions.keys()):
        files["history"] = f"the warehouse lacks {count(lacking, 'version')} that it holds"
    say_list("Missing", (f"{name}: {what}" for name, what in history.missing_folders().items()))
    stale = list(_stale_steps(state, {CONTENTS[top_folder(file)] for file in files if "/" in file}))
    say_list("Files to read", (f"{file}: {why}" for file, why in sorted(files.items())), 20)
    say_list("Stale", stale, len(stale))
    say(
        "\n`spanwatch run` brings these up to date."
        if files or stale
        else "Everything is up to date."
    )
    say_list("Time from the arrival of files to their results", _update_times(project))
    old = [station for station in state.done[READINGS] if studies_outdated(state, station)]
    say_list("Studies that are out of date (run `spanwatch study`)", old)
    say_list(
        "Forgotten", sorted(f for f, seen in history.seen.items() if seen.state == "forgotten")
    )
    if folder.complete:
        say_list("Files in .spanwatch/history that spanwatch does not use", folder.unaccounted())
    return summarise(project)


def _update_times(project: Project) -> list[str]:
    with project.warehouse.read() as session:
        return [
            f"{chain.capitalize()}: {seconds[0]:,.0f} s for {count(files, 'file')} at {when}"
            + (f"; before that {earlier} s" if (earlier := _listed(seconds[1:])) else "")
            for chain in CHAINS
            for seconds, files, when in session.rows(
                f"""SELECT max_by(seconds, arrival_time, 6), max_by(files, arrival_time),
                           strftime(max_by(result_time, arrival_time), '%Y-%m-%d %H:%M %Z')
                    FROM {chain}_update_times HAVING count(*) > 0"""
            )
        ]


def _listed(numbers: list[float]) -> str:
    return ", ".join(f"{number:.0f}" for number in numbers)


def _stale_steps(state: State, behind: set[str]) -> Iterator[str]:
    """A line for each step and reason. `behind` holds the assets that are due to change."""
    behind |= {exports.TABLES[-1]} if behind else set()
    for step in (rule for job, rules in JOBS.items() if not job.on_request for rule in rules):
        planned = plan(step.name, state)
        keys = defaultdict(list)
        for key, why in {
            **planned.stale,
            **dict.fromkeys(planned.gone, "its input is gone"),
        }.items():
            keys[why].append(key)
        for why, names in keys.items():
            more = f" and {len(names) - 5:,} more" if len(names) > 5 else ""
            which = f" ({', '.join(names[:5])}{more})" if step.key else ""
            yield f"{step.name}{which}: {why}"
        waits_for = sorted(behind.intersection(step.deps))
        if waits_for and not keys and planned.needs:
            yield f"{step.name}: may change with {waits_for[0]}"
        if keys or waits_for:
            behind.update(step.assets)
