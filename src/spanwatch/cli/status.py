"""`status`: what is stale and why. It changes nothing."""

from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator

from spanwatch.assets.thermal_models import studies_outdated
from spanwatch.cli.console import count, say, say_list
from spanwatch.cli.summary import summarise
from spanwatch.folder import CONTENTS, top_folder
from spanwatch.history.layout import forgotten, unaccounted
from spanwatch.pipelines.jobs import CHAINS, FRONT, STAGES
from spanwatch.resources.history import unread
from spanwatch.resources.project import Project
from spanwatch.resources.recovery import missing_folders, needs_mending, require_warehouse
from spanwatch.resources.state import State, load_state
from spanwatch.resources.steps import STEPS, plan


def status(args: Namespace) -> int:
    project = Project(args.dir)
    with project.warehouse.kept_open():
        require_warehouse(project)
        project.warehouse.verify()
        _say_what_is_stale(project)
        return summarise(project)


def _say_what_is_stale(project: Project) -> None:
    state = load_state(project)
    files = {file: why for folder in CONTENTS for file, why in unread(project, folder).items()}
    stale = list(_stale_assets(state, {CONTENTS[top_folder(file)] for file in files}))
    if is_behind := needs_mending(project, seal=False):
        stale.insert(0, "the warehouse: it is behind .spanwatch/history, or of an earlier format")
    say_list("Missing", (f"{name}: {what}" for name, what in missing_folders(project).items()))
    say_list("Files to read", (f"{file}: {why}" for file, why in sorted(files.items())), 20)
    say_list("Stale", stale, len(stale))
    say(
        "\n`spanwatch run` brings these up to date."
        if files or stale
        else "Everything is up to date."
    )
    say_list("Time from the arrival of files to their results", _update_times(project))
    old = [station for station in state.stations if studies_outdated(state, station)]
    say_list("Studies that are out of date (run `spanwatch study`)", old)
    with project.warehouse.read() as session:
        listed = session.rows("SELECT file FROM files_seen WHERE state = 'forgotten'")
    say_list("Forgotten", sorted({*forgotten(project.history), *(file for (file,) in listed)}))
    if not is_behind:
        others = unaccounted(project.history)
        say_list("Files in .spanwatch/history that spanwatch does not use", others)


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


def _stale_assets(state: State, behind: set[str]) -> Iterator[str]:
    """A line for each asset and reason. `behind` holds the assets that are due to change."""
    stages = [stage for c in STAGES.values() for stage in (c.readings, c.training, c.live, c.pages)]
    for step in dict.fromkeys(STEPS[name] for stage in (*stages, FRONT) for name in stage.assets):
        planned = plan(step, state)
        keys = defaultdict(list)
        for key, why in (planned.stale | dict.fromkeys(planned.gone, "its input is gone")).items():
            keys[why].append(key)
        for why, names in keys.items():
            more = f" and {len(names) - 5:,} more" if len(names) > 5 else ""
            which = f" ({', '.join(names[:5])}{more})" if step.per else ""
            yield f"{step.name}{which}: {why}"
        waits_for = sorted(behind.intersection(dep.asset for dep in step.deps))
        if waits_for and not keys and planned.inputs:
            yield f"{step.name}: may change with {waits_for[0]}"
        if keys or waits_for:
            behind.update(name for name in STEPS if STEPS[name] is step)
