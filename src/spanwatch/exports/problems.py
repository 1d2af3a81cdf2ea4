"""What went wrong in a file that could still be read."""

from collections import Counter
from collections.abc import Iterable
from itertools import chain, islice
from typing import NamedTuple

from spanwatch.errors import Refused
from spanwatch.language import tr

LISTED_PER_TOPIC = 50


class Problem(NamedTuple):
    line: int | None
    text: str


class ProblemLog:
    """Lists the first problems of each topic, and counts the rest."""

    def __init__(self) -> None:
        self._listed: dict[str, list[Problem]] = {}
        self._counts: Counter[str] = Counter()
        self._assumed: dict[str, None] = {}

    def add(self, topic: str, line: int | None, text: str) -> None:
        self.extend(topic, 1, [Problem(line, text)])

    def assume(self, text: str) -> None:
        """Record what a file leaves unsaid, once, in words that are the same for all its like."""
        self._assumed[tr("assumed: {what}", what=text)] = None

    def leave_out(self, line: int | None, cause: str) -> None:
        """Record a column that is not read."""
        self.add("columns", line, tr("left out: {cause}", cause=cause))

    def extend(self, topic: str, count: int, problems: Iterable[Problem]) -> None:
        """Record `count` problems. `problems` is consumed only as far as they are listed."""
        listed = self._listed.setdefault(topic, [])
        listed += islice(problems, LISTED_PER_TOPIC - len(listed))
        self._counts[topic] += count

    def count(self, topic: str) -> int:
        return self._counts[topic]

    def absorb(self, other: "ProblemLog", prefix: str) -> None:
        self._assumed |= other._assumed
        for topic, listed in other._listed.items():
            problems = (Problem(line, prefix + text) for line, text in listed)
            self.extend(topic, other._counts[topic], problems)

    def problems(self) -> list[Problem]:
        more = tr("{count:,} more {topic} are not listed")
        rest = [
            Problem(None, more.format(count=count - LISTED_PER_TOPIC, topic=topic))
            for topic, count in self._counts.items()
            if count > LISTED_PER_TOPIC
        ]
        rest += [Problem(None, text) for text in self._assumed]
        listed = chain.from_iterable(self._listed.values())
        return sorted(listed, key=lambda problem: problem.line or 0) + rest


def unreadable(error: Exception | None, otherwise: str) -> Refused:
    """The refusal of a file that raised an error, in the system's words if it has any."""
    cause = getattr(error, "strerror", None) or otherwise
    return Refused(tr("cannot be read: {cause}", cause=cause))


def quote(text: str) -> str:
    """A user's text, short and printable enough for a message."""
    return repr(text if len(text) <= 60 else text[:57] + "...")
