"""The ice forecasts' model with its backtest, and each terminal's forecast."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from spanwatch.assets.declare import asset
from spanwatch.assets.icing import cleaning_settings, terminal
from spanwatch.batches import batches
from spanwatch.clocks.zones import DAY_S, utc
from spanwatch.errors import Refused, SpanwatchError
from spanwatch.forecast.sample import HISTORY_DAYS, Member, choose, is_stale, members
from spanwatch.outcome import Outcome
from spanwatch.resources.history import readings
from spanwatch.resources.models import load_models, save_models
from spanwatch.resources.run import Run
from spanwatch.resources.state import WHOLE, State
from spanwatch.resources.steps import Dep
from spanwatch.resources.store import Batch
from spanwatch.settings.icing import Terminal, TerminalSettings

if TYPE_CHECKING:
    from spanwatch.arrays import Columns
    from spanwatch.clocks.readings import Screened
    from spanwatch.forecast.issue import Request
    from spanwatch.weather.choice import Series

_TERMINALS_AT_ONCE = 150


def _sample(state: State) -> list[Member]:
    """The terminals to train on, each as it stood at its cutoff."""
    sound = (
        status
        for name, status in state.terminals.items()
        if name in state.sites["icing"]
        and name not in state.failed["icing_readings"]
        and not state.settings.wrong("terminal", name)
    )
    return state.remember("sample", lambda: choose(members(state.records, sound)))


def _training_settings(state: State, _: str) -> object:
    ours = [cleaning_settings(terminal(state.settings, m.name, m.cutoff)) for m in _sample(state)]
    return ours, state.settings.icing.model


@asset(
    group="studies",
    deps=[Dep("terminal_status", lambda state, _: [(m.name, m.checksum) for m in _sample(state)])],
    tables=["icing_backtest", "icing_backtest_metrics", "icing_backtest_verdicts"],
    settings=_training_settings,
    on_cluster=True,
)
def icing_backtest(run: Run, _: str) -> Outcome:
    """Backtesting forecasts."""
    from spanwatch.forecast.training import train_on

    sample = _sample(run.state)
    readers = readings(run.project, "icing", [each.name for each in sample])
    tasks = (
        (terminal(run.settings, each.name, each.cutoff), read, each.cutoff)
        for each, read in zip(sample, readers, strict=True)
    )
    terminals = [tables for tables in run.map(_until_cutoff, tasks) if tables]
    outcome = train_on(terminals, run.settings.icing, run.map)
    outcome.files = save_models(run.project, WHOLE, outcome.models)
    return outcome


def _until_cutoff(task: tuple[Terminal, Callable[[], "Screened"], float]) -> dict[str, Any]:
    """A terminal's tables as they stood at its cutoff, so that no later row revises them."""
    from spanwatch.icing.terminal import analyse

    (name, icing, periods, log, zone, month), read, cutoff = task
    raw = read().frame
    raw = raw[raw["time"] < utc(cutoff)]
    try:
        return analyse(name, raw, icing, periods, zone, month, log).tables
    except Refused:  # Its settings could not yet convert its loads.
        return {}


def _is_silent(state: State, name: str) -> bool:
    status = state.terminals[name]
    return is_stale(utc(status.last_usable), status.step_minutes, utc(state.as_of or 0))


def _site(state: State, name: str) -> TerminalSettings:
    """The settings in force at the terminal's last reading, at which its forecast is issued."""
    return state.settings.terminal(name, at=state.terminals[name].last_usable)


def _readings(state: State, name: str) -> object:
    return state.fingerprint("icing_readings", name), _is_silent(state, name)


def _model(state: State, _: str) -> object:
    """Training may mend a damaged model under the name that it had, so its time counts too."""
    done = state.done["icing_backtest"].get(WHOLE)
    return done and [(file, done.made, state.project.has(file)) for file in done.files]


@asset(
    group="warnings",
    deps=[
        Dep("terminal_status", _readings),
        Dep("weather_forecasts", lambda state, name: state.forecasts.fingerprint(name)),
        Dep("icing_backtest", _model),
    ],
    tables=["icing_forecasts", "icing_outlook", "icing_deicing"],
    per="terminal",
    many=True,
    settings=lambda state, name: (_site(state, name), state.settings.icing.max_thickness_mm),
    on_cluster=True,
)
def icing_forecasts(run: Run, names: list[str]) -> Iterator[Batch]:
    """Forecasting ice."""
    from spanwatch.forecast.issue import forecast_all

    trained = run.state.done["icing_backtest"].get(WHOLE)
    try:
        model = load_models(run.project, trained.files if trained else []).get("icing_forecast")
    except SpanwatchError:  # Warnings cannot wait for a lost model to be trained again.
        model = None
    groups = list(batches(_TERMINALS_AT_ONCE, names))
    requests = (_requests(run, batch) for batch in groups)
    outcomes = run.map(partial(forecast_all, model=model), requests)
    for batch, outcome in zip(groups, outcomes, strict=True):
        yield {name: Outcome() for name in batch} | {batch[0]: outcome}


def weather_of_sources(
    run: Run, sources: Iterable["Series"], **times: Any
) -> dict["Series", "Columns"]:
    """The forecasts of those sources that have rows within the `times` of `Forecasts.table`."""
    from spanwatch.arrays import by_key
    from spanwatch.forecast.weather import forecast_columns

    if not (wanted := [series for series in dict.fromkeys(sources) if series]):
        return {}
    with run.read() as session:
        rows = run.state.forecasts.table(session, wanted, for_ice=True, **times)
    numbered = by_key(rows["source"], forecast_columns(rows))
    return {wanted[number]: columns for number, columns in numbered.items()}


def _requests(run: Run, names: list[str]) -> list["Request"]:
    from spanwatch.arrays import by_key
    from spanwatch.forecast.causal import as_columns
    from spanwatch.forecast.issue import Request
    from spanwatch.forecast.weather import QUANTITIES

    state = run.state
    lasts = [state.terminals[name].last_usable for name in names]
    starts = [utc(last - HISTORY_DAYS * DAY_S) for last in lasts]
    with run.read() as session:
        recent = session.frame(
            f"""SELECT terminal, time, raw_mm, flag, flag_reason, without_log_mm,
                    precipitation_type, {", ".join(QUANTITIES)}
                FROM icing_readings
                JOIN (SELECT unnest(?) AS terminal, unnest(?) AS start) USING (terminal)
                WHERE time >= start AND time >= ?""",
            [names, starts, min(starts)],
        )
    own = by_key(recent["terminal"], as_columns(recent))
    serving = [state.forecasts.serving(name) for name in names]
    forecasts = weather_of_sources(run, serving, since=min(lasts) - DAY_S)
    requests, limit_mm = [], state.settings.icing.max_thickness_mm
    for name, last, weather in zip(names, lasts, map(forecasts.get, serving), strict=True):
        if weather and weather["time"][-1] < (last - DAY_S) * 1e6:
            weather = None  # It has run out, and was read only for a terminal that is behind.
        site, silent = _site(state, name), _is_silent(state, name)
        requests.append(Request(name, own[name], weather, site, silent, limit_mm))
    return requests
