"""A project at one moment: enough to plan a run without loading any readings."""

import time
from collections import defaultdict
from collections.abc import Callable, Hashable
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

from spanwatch.clocks.fleet import Record, present, wrong_clocks
from spanwatch.clocks.zones import describe
from spanwatch.fingerprints import digest
from spanwatch.folder import CONTENTS
from spanwatch.resources.history import Site, sites
from spanwatch.resources.project import Project
from spanwatch.resources.session import Session
from spanwatch.tables.ratings import RatingStatus
from spanwatch.tables.status import StationStatus, TerminalStatus
from spanwatch.weather import Forecasts

WHOLE = ""  # the key of a result that is not for one site or season

T = TypeVar("T")


class Done(NamedTuple):
    """A row of `fingerprints`."""

    inputs: str
    settings: str
    code: str
    hourly: str
    files: list[str]
    made: float


class Failed(NamedTuple):
    """A row of `run_failures`."""

    error: str
    final_for: str | None
    tried_for: str
    tried_s: float
    attempts: int


class State:
    """What the warehouse holds, and the one `now` by which all of it is judged."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.settings = project.settings
        self.has_wrong_sites = bool(self.settings.wrong_sites)
        self.now = time.time()
        self.done: dict[str, dict[str, Done]] = defaultdict(dict)  # by step and key
        self.failed: dict[str, dict[str, Failed]] = defaultdict(dict)
        self._remembered: dict[Hashable, Any] = {}
        with project.warehouse.read() as session:
            self.sites = {chain: self._sites(session, chain) for chain in ("icing", "thermal")}
            self.terminals = self._statuses(session, "terminal_status", TerminalStatus)
            self.stations = self._statuses(session, "station_status", StationStatus)
            self.ratings = self._statuses(session, "rating_status", RatingStatus)
            checksums = session.rows("SELECT step, sum(hash(f)) FROM fingerprints f GROUP BY 1")
            for step, checksum in checksums:
                self.done[step] = project.remember(step, checksum, partial(_done, session, step))
            for step, key, *row in session.rows("FROM run_failures ORDER BY step, key"):
                self.failed[step][key] = Failed(*row)

    def _sites(self, session: Session, chain: str) -> dict[str, Site]:
        checksum = session.rows(
            f"""SELECT sum(hash(t, recipe, zone_assumed, modified_ns))
                FROM {CONTENTS[chain]} t JOIN file_versions USING (file)"""
        )
        return self.project.remember(chain, checksum, partial(sites, session, chain))

    def _statuses(self, session: Session, table: str, row: Callable[..., T]) -> dict[str, T]:
        def load() -> dict[str, T]:
            return {values[0]: row(*values) for values in session.rows(f"FROM {table} ORDER BY 1")}

        checksum = session.rows(f"SELECT sum(hash(t)) FROM {table} t")
        return self.project.remember(table, checksum, load)

    def remember(self, name: Hashable, make: Callable[[], T]) -> T:
        """What `make` gives, worked out once for this state."""
        if name not in self._remembered:
            self._remembered[name] = make()
        return self._remembered[name]

    def fingerprint(self, step: str, key: str = WHOLE) -> str | None:
        """Stands for one result in the fingerprints of later steps."""
        done = self.done[step].get(key)
        return done.inputs + done.settings + done.code if done else None

    def fingerprint_of_all(self, step: str) -> str:
        def make() -> str:
            return digest([(key, self.fingerprint(step, key)) for key in self.done[step]])

        return self.remember(("fingerprint", step), make)

    def hash_rows(self, sql: str, by: str | None = None) -> dict[str, int]:
        """A hash of a query's rows for each value of the column `by`, or else for `WHOLE`."""

        def make() -> dict[str, int]:
            key = by or f"'{WHOLE}'"
            with self.project.warehouse.read() as session:
                return dict(session.rows(f"SELECT {key}, sum(hash(t)) FROM ({sql}) t GROUP BY 1"))

        return self.remember((sql, by), make)

    @cached_property
    def forecasts(self) -> Forecasts:
        with self.project.warehouse.read() as session:
            read = session.rows("FROM history_positions ORDER BY 1")
            return self.project.remember(
                "weather", read, partial(Forecasts, session, self.settings)
            )

    @cached_property
    def terminals_by_season(self) -> dict[str, list[str]]:
        seasons = defaultdict(list)
        for name, status in self.terminals.items():
            for season in status.seasons:
                seasons[season].append(name)
        return dict(sorted(seasons.items()))

    @cached_property
    def records(self) -> dict[str, Record]:
        """When each terminal's readings begin and end."""
        return {n: Record(t.first, t.last, t.clock_corrected) for n, t in self.terminals.items()}

    @cached_property
    def as_of(self) -> float | None:
        """The fleet's present, in seconds since 1970, against which a terminal counts as silent."""
        return present(self.records, self.now)

    @cached_property
    def clocks_out_of_step(self) -> dict[str, str]:
        """What is wrong with each terminal's clock that only the rest of the fleet shows up."""
        zone = self.settings.zone
        return {
            name: f"the clock of {name} {describe(ahead_s, zone, self.records[name].last)}"
            for name, ahead_s in wrong_clocks(self.records, self.now).items()
            if not self.terminals[name].clock_problem
        }

    def wrong_clocks(self, chain: str) -> dict[str, str]:
        """What is wrong with each site's clock, where anything is."""
        statuses = self.terminals if chain == "icing" else self.stations
        own = {site: each.clock_problem for site, each in statuses.items() if each.clock_problem}
        return own | self.clocks_out_of_step if chain == "icing" else own


def load_state(project: Project) -> State:
    """The last state of this project object, unless the warehouse has been written to since."""
    return project.remember("state", project.warehouse.version, partial(State, project))


def _done(session: Session, step: str) -> dict[str, Done]:
    rows = session.rows(
        """SELECT key, inputs, settings, code, hourly, coalesce(files, []), coalesce(made, 0)
           FROM fingerprints WHERE step = ? ORDER BY key""",
        [step],
    )
    return {key: Done(*row) for key, *row in rows}
