"""The thermal chain for each station: its readings beside IEEE 738."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from spanwatch.assets.declare import asset
from spanwatch.assets.files import site_status
from spanwatch.outcome import Outcome
from spanwatch.resources.history import readings
from spanwatch.resources.run import Run
from spanwatch.resources.state import State
from spanwatch.resources.steps import Dep, after
from spanwatch.resources.store import Batch
from spanwatch.settings.periods import fingerprints
from spanwatch.settings.thermal import RATING_ONLY_KEYS, StationSettings

if TYPE_CHECKING:
    from spanwatch.clocks.readings import Screened


def last_site(state: State, station: str) -> StationSettings:
    """The station's settings at its newest reading, which its models and ratings are for."""
    return state.settings.station(station, at=state.stations[station].last)


def _cleaning_settings(state: State, station: str) -> object:
    periods = state.settings.station_periods(station)
    voltages = [(start, site.voltage_kv) for start, site in periods if site.voltage_kv]
    return fingerprints(periods, RATING_ONLY_KEYS), voltages, state.settings.log("station", station)


@asset(
    group="thermal",
    deps=[
        Dep("thermal_logs", lambda state, name: state.sites["thermal"][name].fingerprint),
        after("register"),
    ],
    tables=["thermal_readings", "thermal_baseline", "station_status"],
    per="station",
    partitioned=True,
    many=True,
    keys=lambda state: state.sites["thermal"],
    settings=_cleaning_settings,
    wrong_site="fail",
    on_cluster=True,
)
def thermal_readings(run: Run, names: list[str]) -> Iterator[Batch]:
    """Joining thermal logs."""
    settings, stored = run.settings, run.checkpoints(names)
    tasks = (
        (
            name,
            read,
            settings.station_periods(name),
            settings.log("station", name),
            run.state.sites["thermal"][name].zone_known,
            stored[name],
        )
        for name, read in zip(names, readings(run.project, "thermal", names), strict=True)
    )
    return run.spread(_clean, names, tasks)


def _clean(station: str, read: Callable[[], "Screened"], *arguments: Any) -> Outcome:
    from spanwatch.thermal.readings.record import update_station

    return update_station(station, read(), *arguments)


station_status = site_status("station_status")
