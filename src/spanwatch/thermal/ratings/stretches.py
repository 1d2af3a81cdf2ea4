"""How a station's record is divided, so that each part can be rated without the others.

A stretch is rated from its own rows, those of the `LEAD_IN_DAYS` before it, and a `Memory` of all
that is older. The newest stretch is short, since each new reading redoes it. The others are long,
so that a whole archive is not read many times over. Times are seconds since 1970.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd

from spanwatch.artifacts import Artifact
from spanwatch.outcome import Outcome
from spanwatch.settings.periods import in_force
from spanwatch.stretches import day_checksums
from spanwatch.tables.ratings import RATINGS
from spanwatch.tables.thermal import FLAG_COLUMNS
from spanwatch.thermal.cautious import sound_column
from spanwatch.thermal.ratings import unexplained
from spanwatch.thermal.ratings.dated import Periods, as_known, estimate_and_rate
from spanwatch.thermal.ratings.forecasts import compared_until
from spanwatch.thermal.ratings.screening import borne_out
from spanwatch.thermal.ratings.witnesses import Overlap, Witnesses, hear
from spanwatch.thermal.readings import record_start
from spanwatch.thermal.readings.alignment import DAY
from spanwatch.thermal.readings.faults import DROPOUT, IDLE_A, MEASURED, NAMES
from spanwatch.thermal.readings.ieee738_baseline import column, seconds

# Of days that have readings, so that a gap wipes out no evidence. The check of day against night
# looks back furthest: over two weeks of departures from the last day's mean.
LEAD_IN_DAYS = 16
LONGEST_S = 32 * DAY
# What `Allowance.widened` compares forecasts with.
_COMPARED = ["time", "air_temp_c", "air_temp_flag", "wind_speed_ms", "wind_speed_flag"]


@dataclass(frozen=True)
class Memory:
    """What ratings take from the readings before a lead-in, however long ago.

    `overlaps` go further, up to the stretch's start.
    """

    hottest_air_c: float | None = None
    last_current_a: float | None = None
    measured: bool = False
    overlaps: dict[str, Overlap] = field(default_factory=dict)


@dataclass(frozen=True)
class Window:
    """A stretch from `start` until before `end`, whose lead-in begins at `reach`.

    `fingerprint` stands for its memory and for all of its rows, unless it is the newest.
    """

    reach: float
    start: float
    end: float
    memory: Memory = field(default_factory=Memory)
    fingerprint: str = ""

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        overlaps = {key: Overlap(*each) for key, each in saved["memory"]["overlaps"].items()}
        return replace(cls(**saved), memory=replace(Memory(**saved["memory"]), overlaps=overlaps))

    def recall(self, frame: pd.DataFrame, witnesses: Witnesses) -> tuple[pd.DataFrame, Witnesses]:
        """What to rate from, given the rows from `reach` to `end`. One row stands for the past."""
        memory = self.memory
        witnesses = replace(witnesses, overlaps=memory.overlaps, since=self.start)
        if math.isinf(self.reach):
            return frame, witnesses
        past = {
            "time": pd.Timestamp(self.reach - 1, unit="s", tz="UTC"),
            "air_temp_c": memory.hottest_air_c,
            "current_a": memory.last_current_a,
        }
        if memory.measured:  # A dead sensor's zero shows that there is one, and no more.
            past |= {MEASURED: 0.0, FLAG_COLUMNS[MEASURED]: NAMES[DROPOUT]}
        row = {name: pd.array([past.get(name)], kind) for name, kind in frame.dtypes.items()}
        return pd.concat([pd.DataFrame(row), frame], ignore_index=True), witnesses


def windows(
    days: Mapping[float, str],
    witnessed: Mapping[str, Mapping[float, str]],
    newest_start: float,
    periods: Periods,
    load: Callable[[Window], tuple[pd.DataFrame, Witnesses]],
    digest: Callable[..., str],
    known: Mapping[str, Window],
) -> Iterator[Window]:
    """A station's stretches, oldest first. They cover all time.

    days, witnessed: a checksum of each day of the station's readings, and of each witness's.
    load: gives a window's rows.
    known: for the fingerprint of each earlier window, the one that followed it. Where that still
        does, the rows are not loaded.
    """
    past = sorted(day for day in days if day < newest_start)
    starts = [-math.inf, *sorted({day // LONGEST_S * LONGEST_S for day in past})[1:], newest_start]

    def bare(start: float, end: float) -> Window:
        earlier = bisect_left(past, start) - LEAD_IN_DAYS
        return Window(past[earlier] if earlier > 0 else -math.inf, start, end)

    memory = Memory()
    for window, after in pairwise(map(bare, starts, [*starts[1:], math.inf])):
        read = [
            (name, [pair for pair in sorted(each.items()) if window.reach <= pair[0] < window.end])
            for name, each in [("", days), *witnessed.items()]
        ]
        window = replace(window, memory=memory)
        window = replace(window, fingerprint=digest(asdict(window), read, periods))
        if then := known.get(window.fingerprint):
            memory = then.memory
        else:
            memory = _remember(*window.recall(*load(window)), periods, after)
        yield window
    yield replace(after, memory=memory, fingerprint=digest(asdict(memory)))


def rate_stretch(
    station: str,
    window: Window,
    frame: pd.DataFrame,
    witnesses: Witnesses,
    periods: Periods,
    latest: float,
    models: Mapping[str, Artifact],
    shortfall: str | None = None,
    emergency_minutes: Sequence[int] = (),
) -> tuple[Outcome, dict[str, Any]]:
    """`estimate_and_rate` for a window's rows, and what later steps need of them, as plain JSON."""
    frame, witnesses = window.recall(frame, witnesses)
    rated = estimate_and_rate(
        station, frame, witnesses, periods, latest, models, shortfall, emergency_minutes
    )
    ratings = rated.tables.get(RATINGS.name)
    last = None if ratings is None else ratings.iloc[-1]
    facts: dict[str, Any] = {"totals": rated.totals}
    facts["last"] = None if last is None else last["time"].timestamp()
    if math.isfinite(window.end):
        return rated, facts
    known, _ = as_known(frame, witnesses, record_start(periods, latest))
    time = seconds(frame)
    compared = frame.loc[(time >= window.start) & (time < compared_until(latest)), _COMPARED]
    facts |= {
        "measured": bool(np.isfinite(column(known, MEASURED)).any()),
        "wrong_night": rated.wrong_night,
        "weather": sorted(day_checksums(compared).values()),
    }
    if last is not None:
        facts |= {
            "valid_until": last["valid_until"].timestamp(),
            "fallback_a": float(last["fallback_a"]),
            "unexplained": unexplained(frame, in_force(periods, facts["last"]), models.get("twin")),
        }
    return rated, facts


def _remember(frame: pd.DataFrame, witnesses: Witnesses, periods: Periods, after: Window) -> Memory:
    """The memory of the window `after` the one that these rows are of."""
    if frame.empty:
        return Memory()
    heard = hear(*as_known(frame, witnesses, record_start(periods, after.start - 1)))
    old = borne_out(frame, heard)[seconds(frame) < after.reach]
    old, _ = as_known(old, witnesses, record_start(periods, after.reach - 1))
    air, current = (sound_column(old, name) for name in ("air_temp_c", "current_a"))
    air, current = air[np.isfinite(air)], current[np.abs(current) > IDLE_A]
    return Memory(
        float(air.max()) if len(air) else None,
        float(current[-1]) if len(current) else None,
        bool(np.isfinite(column(old, MEASURED)).any()),
        heard.overlaps,
    )
