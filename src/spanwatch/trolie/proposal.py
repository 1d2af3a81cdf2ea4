"""A proposal of real-time, forecast or seasonal ratings, and its JSON."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self
from zoneinfo import ZoneInfo

import numpy as np

from spanwatch.settings.trolie import Kind

LEAST = 1.0  # The format carries no lower limit, in either unit.
MOST = {"amps": 100_000.0, "mva": 10_000.0}
STEPS_PER_UNIT = {"amps": 1, "mva": 10}
MOST_RESOURCES = 50_000
LONGEST_ID = 250


def carried(values: np.ndarray, unit: str) -> np.ndarray:
    """Ratings rounded down, and brought within the range that the format carries.

    A rating of 0 goes as the least, since a line that is left out gets its seasonal rating.
    """
    steps = STEPS_PER_UNIT[unit]
    return np.clip(np.floor(values * steps) / steps, LEAST, MOST[unit])


def is_id(name: str) -> bool:
    return len(name) <= LONGEST_ID and name.splitlines() == [name]


@dataclass(frozen=True, eq=False)
class Proposal:
    """`values` has, by resource and hour, the continuous rating and one for each of `durations`.

    A real-time proposal has one hour and no `begins`. Nor has a seasonal one, which has `seasons`
    in place of hours, each with its name, start and end. Times are seconds since 1970.
    """

    provider: str
    unit: str
    durations: dict[str, int]
    zone: str
    updated: float
    begins: float | None
    resources: list[str]
    values: np.ndarray
    seasons: tuple[tuple[str, float, float], ...] = ()

    @property
    def kind(self) -> Kind:
        return "realtime" if self.begins is None else "forecast"

    @property
    def fingerprint(self) -> str:
        """Stands for all that it proposes."""
        header = json.dumps([self.provider, self.unit, self.durations, self.begins, self.resources])
        digest = hashlib.sha256(header.encode())
        digest.update(np.ascontiguousarray(self.values).data)  # no copy: it may be 400 MB
        return digest.hexdigest()[:16]

    def parts(self, resources: int) -> Iterator[Self]:
        """Proposals of at most so many resources. A resource's hours are never split."""
        for first in range(0, len(self.resources), resources):
            ours = slice(first, first + resources)
            yield replace(self, resources=self.resources[ours], values=self.values[ours])

    def text(self) -> Iterator[str]:
        """The JSON, a resource at a time. It is all ASCII."""
        header: dict[str, object] = {
            "source": {
                "provider": self.provider,
                "last-updated": self._stamp(self.updated),
                "origin-id": f"spanwatch:{self.fingerprint}",
            },
            "default-emergency-durations": [
                {"name": name, "duration-minutes": minutes}
                for name, minutes in self.durations.items()
            ],
            "power-system-resources": [{"resource-id": name} for name in self.resources],
        }
        if self.begins is not None:
            header["begins"] = self._stamp(self.begins)
        yield f'{{"proposal-header":{json.dumps(header, separators=(",", ":"))},"ratings":['
        template = self._template()
        for index, (name, values) in enumerate(zip(self.resources, self.values, strict=True)):
            ratings = template % tuple(values.ravel().tolist())
            yield f'{"," * bool(index)}\n{{"resource-id":{json.dumps(name)},{ratings}}}'
        yield "\n]}\n"

    def _template(self) -> str:
        """One resource's ratings, with a place for each number."""
        limit = f'{{"{self.unit}":%g}}'
        emergency = ",".join(f'{{"duration-name":"{n}","limit":{limit}}}' for n in self.durations)
        limits = f'"continuous-operating-limit":{limit},"emergency-operating-limits":[{emergency}]'
        if self.seasons:
            named = ",".join(
                f'{{"season-name":{json.dumps(name).replace("%", "%%")},'
                f'"period-start":"{self._stamp(start)}","period-end":"{self._stamp(end)}",{limits}}}'
                for name, start, end in self.seasons
            )
            return f'"periods":[{named}]'
        if self.begins is None:
            return limits
        # Hours are counted in UTC, so the hour that the clocks repeat comes twice, by its offset.
        edges = [self._stamp(self.begins + 3600 * k) for k in range(self.values.shape[1] + 1)]
        periods = ",".join(
            f'{{"period-start":"{start}","period-end":"{end}",{limits}}}'
            for start, end in zip(edges, edges[1:], strict=False)
        )
        return f'"periods":[{periods}]'

    def _stamp(self, seconds: float) -> str:
        return datetime.fromtimestamp(seconds, ZoneInfo(self.zone)).isoformat(timespec="seconds")
