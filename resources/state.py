"""What the warehouse says has been done: enough to plan a run without loading any readings."""

import json
import time
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from spanwatch.clocks.fleet import Record, present, wrong_clocks
from spanwatch.clocks.zones import describe
from spanwatch.fingerprints import digest
from spanwatch.history.forecast_index import ForecastIndex
from spanwatch.history.versions import Piece
from spanwatch.resources.history import read_history
from spanwatch.resources.project import Project
from spanwatch.resources.session import Session

WHOLE = ""  # the key of a step that has no partitions


@dataclass(frozen=True)
class Done:
    """A row of `fingerprints`."""

    inputs: str
    settings: str
    code: str
    facts_json: str

    @cached_property
    def facts(self) -> dict[str, Any]:
        return json.loads(self.facts_json)

    @property
    def fingerprint(self) -> str:
        """Stands for this result in the fingerprints of later steps."""
        return self.inputs + self.settings + self.code


@dataclass(frozen=True)
class Failed:
    error: str
    final_for: str | None


class State:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.settings = project.settings
        self.done: dict[str, dict[str, Done]] = defaultdict(dict)
        self.failed: dict[str, dict[str, Failed]] = defaultdict(dict)
        self.plans: dict[str, Any] = {}  # by step, as `plan` makes them
        with project.warehouse.read() as session:
            self.history = read_history(project, session)
            for step, checksum in session.rows(
                "SELECT step, sum(hash(f)) FROM fingerprints f GROUP BY 1"
            ):
                self.done[step] = project.remember(
                    step, checksum, partial(_read_done, session, step)
                )
            for step, key, *row in session.rows("FROM run_failures ORDER BY step, key"):
                self.failed[step][key] = Failed(*row)
            (self.remarks_fingerprint,) = session.rows(
                """SELECT (SELECT sum(hash(file, line, problem, refused)) FROM input_problems),
                          (SELECT sum(hash(step, key, note)) FROM run_notes)"""
            )

    def fingerprint(self, step: str, key: str = WHOLE) -> str | None:
        done = self.done[step].get(key)
        return done.fingerprint if done else None

    def fingerprints(self, *steps: str) -> str:
        """Stands for everything that these steps have made."""
        return digest(
            [[(key, done.fingerprint) for key, done in self.done[s].items()] for s in steps]
        )

    def fact(self, step: str, key: str, name: str) -> Any:
        done = self.done[step].get(key)
        return done.facts.get(name) if done else None

    @cached_property
    def records(self) -> dict[str, Record]:
        """When each terminal's readings begin and end."""
        return {
            name: Record(clock["first"], clock["last"], clock["corrected"])
            if (clock := done.facts.get("clock"))
            else Record(done.facts["last"], done.facts["last"])
            for name, done in self.done["icing_readings"].items()
        }

    @cached_property
    def terminals_by_season(self) -> dict[str, list[str]]:
        seasons: dict[str, list[str]] = {}
        for name, done in self.done["icing_readings"].items():
            for season in done.facts["seasons"]:
                seasons.setdefault(season, []).append(name)
        return dict(sorted(seasons.items()))

    @cached_property
    def as_of(self) -> float | None:
        """The fleet's present, in seconds since 1970, against which a terminal counts as silent."""
        return present(self.records, time.time())

    @cached_property
    def clocks_out_of_step(self) -> dict[str, str]:
        """What is wrong with each terminal's clock that only the rest of the fleet shows up."""
        now, zone = time.time(), self.settings.zone
        return {
            name: f"the clock of {name} {describe(ahead_s, zone, self.records[name].last)}"
            for name, ahead_s in wrong_clocks(self.records, now).items()
            if not (self.fact("icing_readings", name, "clock") or {}).get("wrong")
        }

    def wrong_clocks(self, chain: str) -> dict[str, str]:
        """What is wrong with each site's clock, where anything is."""
        done = self.done[f"{chain}_readings"]
        own = {site: each.facts.get("clock", {}).get("wrong") for site, each in done.items()}
        others = self.clocks_out_of_step if chain == "icing" else {}
        return {site: wrong for site, wrong in own.items() if wrong} | others

    def forecast_pieces(self, site: str, after: float) -> list[Piece]:
        """The weather forecasts for a terminal or station that reach past a time."""
        return [piece for piece in self.forecasts.pieces(site) if piece.last > after]

    @property
    def forecasts(self) -> ForecastIndex:
        index = partial(ForecastIndex, self.history, self.settings)
        return self.project.remember("forecast index", self.history, index)


def load_state(project: Project) -> State:
    """The state now. Under a lock, what that lock guards changes only by our own writes."""
    if (turn := project.locks.turn) is None:
        return State(project)
    return project.remember("state", (turn, project.warehouse.writes), partial(State, project))


def _read_done(session: Session, step: str) -> dict[str, Done]:
    rows = session.rows("FROM fingerprints WHERE step = ? ORDER BY key", [step])
    return {key: Done(*row) for _, key, *row in rows}
