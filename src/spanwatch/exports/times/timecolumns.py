"""Which columns of a table hold its time, and what their headers say about the zone."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from spanwatch.errors import Refused
from spanwatch.exports.columns.headers import Meaning
from spanwatch.exports.columns.units import compact
from spanwatch.exports.columns.vocabulary import DATA
from spanwatch.exports.problems import quote
from spanwatch.exports.stated import zone_in
from spanwatch.exports.times.timetext import parse_clock, parse_date
from spanwatch.language import tr

_CLOCK_TEXT = re.compile(r"\d[:：时点]\d|\d ?[ap]m\b|\dT\d| \d\d?\.\d\d(\.\d\d)?$", re.IGNORECASE)
_DATE_TEXT = re.compile(
    r"\d+ ?([-/.]) ?\d+ ?\1 ?\d+|\d年|\d[- ]?[a-z]{3,9}\.?[- ,]*\d\d"
    r"|[a-z]{3}\.? +\d+\w*,? \d|\d{8}[T:]|\d{10}:",
    re.IGNORECASE,
)
_OFFSET = re.compile(r":\d\d(\.\d+)?(Z| ?[+-]\d\d:?\d\d( \w+)?)$")
_ORDERS = {"d": "day-first", "m": "month-first", "y": "year-first"}
_PARTS = [role for role in DATA["times"] if role not in ("stamp", "issued", "lead")]


@dataclass(frozen=True)
class TimeColumns:
    """`parts` maps a role, such as `stamp`, `date`, `clock`, `year` or `lead`, to its column."""

    parts: dict[str, int]
    numeric: bool = False  # a count of days or seconds, or a date and time run together
    hour_form: str = "plain"  # half past nine is 930 if packed, 9.5 in hours, 0.396 in days
    zone: str | None = None  # of the times that carry no offset
    date_order: str | None = None  # from a pattern in the header, such as dd/mm/yyyy


def shape(cells: Sequence[str]) -> str | None:
    """What most of a column's cells are: a `stamp`, a `date`, a `clock` or a `number`."""
    shapes = [_shape(cell) for cell in cells[:12] if cell]
    if "stamp" in shapes:  # spreadsheets leave out midnight
        shapes = ["stamp" if one == "date" else one for one in shapes]
    commonest = max(shapes, key=shapes.count, default=None)
    return commonest or next(filter(None, shapes), None)


def _shape(cell: str) -> str | None:
    if _DATE_TEXT.search(cell) and not parse_clock(cell):
        timed = _CLOCK_TEXT.search(cell) and not re.search(r"[ T]0?0:00(:00(\.0+)?)?$", cell)
        return "stamp" if timed else "date"
    if _CLOCK_TEXT.search(cell):
        return "clock"
    return "number" if re.fullmatch(r"\d+([.,]\d*)?([eE][+-]?\d+)?", cell) else None


def named_time(
    columns: Sequence[int], meanings: Sequence[Meaning | None], samples: Sequence[Sequence[str]]
) -> dict[str, int]:
    """The roles of the columns that the settings list, by their headers or else their order."""
    if len(columns) == 1:
        return {"stamp": columns[0]}
    shapes = [shape(samples[column]) for column in columns]
    whole_date = "stamp" in shapes or len(columns) == 2 or "date" in shapes
    order = ["date"] * ("stamp" not in shapes) if whole_date else ["year", "month", "day"]
    parts: dict[str, int] = {}
    for column, form in zip(columns, shapes, strict=True):
        meaning = meanings[column]
        if form in ("stamp", "date", "clock"):
            parts.setdefault("date" if form == "stamp" and "clock" in shapes else form, column)
        elif meaning and meaning.key in _PARTS:
            parts.setdefault(meaning.key, column)
    if "day_of_year" in parts:
        order = ["year"]
    free = [role for role in (*order, "hour", "minute", "second") if role not in parts]
    rest = [column for column in columns if column not in parts.values()]
    return parts | dict(zip(free, rest, strict=False))


def find_time(
    headers: Sequence[str], meanings: Sequence[Meaning | None], samples: Sequence[Sequence[str]]
) -> dict[str, int]:
    """The roles of the time's columns by their headers, or else by what their cells look like."""
    parts: dict[str, int] = {}
    roles = [meaning.key if meaning else "" for meaning in meanings]
    for index, (before, role) in enumerate(pairwise(["", *roles])):
        if (before, role) == ("hour", "month") and "mm" in map(compact, headers[:index]):
            role = "minute"  # as in MM DD hh mm
        is_minimum = compact(headers[index]) == "min" and before not in ("hour", "stamp")
        if role in _PARTS and not is_minimum:
            parts.setdefault(role, index)
    tiers = {i: m.tier for i, m in enumerate(meanings) if m and m.key == "stamp"}
    shapes = {i: shape(samples[i]) for i in tiers}

    def best(*wanted: str) -> int | None:
        return _best([i for i in shapes if shapes[i] in wanted], tiers, headers, samples)

    zone = {role: parts[role] for role in ("zone", "half_day") if role in parts}
    if (stamp := best("stamp")) is not None:
        return {"stamp": stamp} | zone
    dated = "year" in parts and ("day_of_year" in parts or {"month", "day"} <= parts.keys())
    unknown = {i: shape(samples[i]) for i, meaning in enumerate(meanings) if meaning is None}
    numbers = [i for i in tiers if shapes[i] == "number"]
    date = best("date")
    if date is None and not dated:
        date = next((i for i in numbers if parse_date(_first(samples[i])) is not None), None)
    if date is None and not dated and not numbers:
        shapes |= {i: form for i, form in unknown.items() if form != "number"}
        if (stamp := best("stamp")) is not None:
            return {"stamp": stamp} | zone
        date = best("date")
    if date is None and not dated:
        stamp = best("number")
        return {} if stamp is None else {"stamp": stamp} | zone

    if date is not None:
        parts = {"date": date} | {r: parts[r] for r in ("hour", "minute", "second") if r in parts}
    clock = best("clock")
    if clock is None and "hour" not in parts:
        clock = next((i for i, form in unknown.items() if form == "clock"), None)
        if clock is None and (hours := [i for i in numbers if i != date]):
            parts["hour"] = hours[0]
    if clock is not None:
        parts = {r: i for r, i in parts.items() if r not in ("hour", "minute", "second")}
        parts["clock"] = clock
    return ({"stamp": parts["date"]} if parts.keys() == {"date"} else parts) | zone


def _first(cells: Sequence[str]) -> str:
    return next(filter(None, cells), "")


def _best(
    columns: list[int],
    tiers: dict[int, int],
    headers: Sequence[str],
    samples: Sequence[Sequence[str]],
) -> int | None:
    def rank(column: int) -> tuple[int, bool, int]:
        zoned = zone_in(headers[column]) or _OFFSET.search(_first(samples[column]))
        return tiers.get(column, 9), not zoned, -len(set(samples[column])) if zoned else 0

    if not columns:
        return None
    first, *others = sorted(columns, key=rank)
    for other in others:
        if rank(other) == rank(first) and rank(first)[1] and samples[other] != samples[first]:
            cause = tr("both {first} and {second} may be the time of the reading; name one as time")
            raise Refused(cause.format(first=quote(headers[first]), second=quote(headers[other])))
    return first


def describe_time(
    parts: dict[str, int], label: str, samples: Sequence[Sequence[str]], zone: str | None
) -> TimeColumns:
    """Add what the cells and the `label` (headers and units) say of the time's form."""
    numeric = "stamp" in parts and shape(samples[parts["stamp"]]) == "number"
    if "stamp" in parts and (numeric or _OFFSET.search(_first(samples[parts["stamp"]]))):
        parts = {role: index for role, index in parts.items() if role != "zone"}  # it is the site's
    alone = "hour" in parts and "minute" not in parts
    hour_form = _hour_form(samples[parts["hour"]]) if alone else "plain"
    pattern = re.search(r"(?i)\b(?:dd?\Wmm?|mm?\Wdd?)\Wyy|\byy\Wmm\Wdd", label)
    order = _ORDERS[pattern[0][0].lower()] if pattern else None
    return TimeColumns(parts, numeric, hour_form, zone, order)


def _hour_form(cells: Sequence[str]) -> str:
    numbers = [cell.replace(",", ".") for cell in cells if _shape(cell) == "number"]
    if all(re.fullmatch(r"\d\d?\.[0-5]\d", cell) for cell in numbers):
        return "plain"  # 9.30, as the Finns write it
    if any(float(cell) % 1 for cell in numbers):
        return "days" if max(map(float, numbers)) <= 1 else "hours"
    if any(float(cell) > 2400 or re.fullmatch(r"\d{5,6}", cell) for cell in numbers):
        return "packed with seconds"
    packed = any(float(cell) > 24 or re.fullmatch(r"\d{4}", cell) for cell in numbers)
    return "packed" if packed else "plain"
