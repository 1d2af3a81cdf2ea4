"""Day-first or month-first, decided once from all the dates of a file."""

import numpy as np

from spanwatch.errors import Refused
from spanwatch.exports.problems import quote
from spanwatch.exports.times.timetext import DAY, OpenDate
from spanwatch.language import tr

_ORDERS = ("day-first", "month-first", "year-first")


class DateOrder:
    """Gives each open date a code while the file is read, and each code a day at its end."""

    def __init__(self) -> None:
        self._seen: dict[OpenDate, tuple[int, int, str]] = {}
        self.plain_days: set[int] = set()
        self.many_times_a_day = False
        self.chosen: str | None = None

    def code(self, date: OpenDate, line: int, text: str) -> int:
        """A number from 1 up; 0 stands for a date that is not open."""
        return self._seen.setdefault(date, (len(self._seen) + 1, line, text.strip()))[0]

    def settle(self, setting: str | None) -> np.ndarray:
        """Microseconds since 1970 for each code."""
        if not self._seen:
            return np.zeros(1, np.int64)
        self._refuse_half_converted()
        columns = dict(zip(_ORDERS, zip(*self._seen, strict=True), strict=True))
        possible = {name: np.array(days) for name, days in columns.items() if None not in days}
        if not possible:
            raise self._mixed()
        self.chosen = self._choose(possible, setting)
        return np.concatenate([[0], possible[self.chosen]]) * DAY

    def _choose(self, possible: dict[str, np.ndarray], setting: str | None) -> str:
        first = next(iter(possible))
        if all(np.array_equal(days, possible[first]) for days in possible.values()):
            return first
        links = {name: int(np.sum(np.diff(np.unique(d)) == 1)) for name, d in possible.items()}
        best, second = sorted(links, key=lambda name: -links[name])[:2]
        breaks = len(np.unique(possible[best])) - 1 - links[best]
        unbroken = links[best] >= max(1, 2 * breaks, 3 * links[second])
        # Twelve days of January are also the first of each month, so there the setting decides.
        monthly = not self.many_times_a_day and best != "year-first"
        if setting in possible and (monthly or not unbroken):
            return setting
        if unbroken:
            return best
        line, text = next(
            (line, text)
            for date, (_, line, text) in self._seen.items()
            if len(set(date) - {None}) > 1
        )
        cause = tr(
            "the date {text} is ambiguous: it may be {orders}, and the other dates do not settle "
            'it. Set date_order = "day-first" or "month-first" at the top of spanwatch.toml'
        )
        raise Refused(cause.format(text=quote(text), orders=" or ".join(possible)), line)

    def _mixed(self) -> Refused:
        (line, text), (later_line, later_text) = sorted(
            next(seen[1:] for date, seen in self._seen.items() if date[order] is None)
            for order in (0, 1)
        )
        message = tr(
            "mixes day-first and month-first dates: {later_text} here, and {text} on line {line}. "
            "Export it again with one form of date"
        )
        return Refused(
            message.format(later_text=quote(later_text), text=quote(text), line=line), later_line
        )

    def _refuse_half_converted(self) -> None:
        """A spreadsheet in the wrong locale swaps the dates that it can, and leaves the rest."""
        days = np.array(sorted(self.plain_days), "datetime64[D]")
        if len(days) < 2 or (days - days.astype("datetime64[M]")).max().astype(int) >= 12:
            return
        if np.diff(days).astype(int).max() > 20 and all(None in date[:2] for date in self._seen):
            _, line, text = next(iter(self._seen.values()))
            cause = tr(
                "{text} is text, but the dates up to the 12th are not: a spreadsheet has probably "
                "swapped their day and month. Use the original export"
            )
            raise Refused(cause.format(text=quote(text)), line)
