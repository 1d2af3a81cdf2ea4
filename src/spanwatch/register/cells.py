"""The cells of a register's sheet as values. A cell that has none becomes a `Bad`."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from datetime import datetime, timedelta, timezone
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
from pydantic.fields import FieldInfo

from spanwatch.errors import Refused
from spanwatch.exports.columns.coordinates import degrees
from spanwatch.exports.columns.units import compact
from spanwatch.exports.problems import quote
from spanwatch.exports.rows.naming import one_spelling
from spanwatch.exports.rows.numbers import BothWays, both_ways
from spanwatch.exports.times.timetext import (
    STAMP_PATTERN,
    Clock,
    OpenDate,
    parse_clock,
    parse_date,
    parse_offset,
)
from spanwatch.exports.times.zones import named_offset
from spanwatch.language import tr
from spanwatch.register.columns import FROM, TO, Heading, is_unit_of, kinds, own_unit, words
from spanwatch.register.sheets import Sheet
from spanwatch.settings.project import Settings

EMPTY = frozenset({"", "-", "--", "–", "—", "n/a", "na", "nan", "nat", "null", "none"})
DEFAULT = "default"

_STAMP = re.compile(STAMP_PATTERN)


class Bad(NamedTuple):
    cause: str


class Moment(NamedTuple):
    """In seconds since 1970. A date with no time of day has the next midnight as its `day_end`."""

    time: float
    day_end: float | None


def read_values(sheet: Sheet, fields: Mapping[str, FieldInfo]) -> dict[str, dict[str, Any]]:
    """For each key, the value of each text in its column. Empty cells are left out."""
    texts = {key: _filled(cells) for key, cells in sheet.cells.items() if key in fields}
    numeric = {key: texts[key] for key in texts if kinds(fields[key]) & {int, float}}
    both = {key: _both_ways(sheet.columns[key], cells) for key, cells in numeric.items()}
    marks = {key: numbers.marks_shown() for key, numbers in both.items()}
    in_file = sum(marks.values(), Counter[str]())
    # Semicolons come from locales where 1.234 is over a thousand.
    usual = "" if sheet.separator == ";" else "."
    values: dict[str, dict[str, Any]] = {}
    for key, cells in texts.items():
        column, known = sheet.columns[key], words(fields[key])
        if key in numeric:
            shown = marks[key] or in_file
            mark = next(iter(shown)) if len(shown) == 1 else None
            most = min((m.le for m in fields[key].metadata if hasattr(m, "le")), default=math.inf)
            values[key] = {
                text: _number(column, text, pair, mark, usual, most)
                for text, *pair in zip(cells, *both[key].by_mark.values(), strict=True)
            }
        else:
            values[key] = {text: known.get(compact(text), one_spelling(text)) for text in cells}
        values[key] |= {text: None for text in cells if text.lower() == DEFAULT}
    return values


def _filled(cells: list[str]) -> list[str]:
    return [text for text in dict.fromkeys(cells) if text.lower() not in EMPTY]


def _both_ways(column: Heading, cells: list[str]) -> BothWays:
    """A text in another unit than its column's is no number."""
    both = both_ways(pa.array(cells, pa.string()))
    fits = [not unit or is_unit_of(column, unit) for unit in both.units.to_pylist()]
    return BothWays({m: np.where(fits, v, np.nan) for m, v in both.by_mark.items()}, both.units)


def _number(
    column: Heading, text: str, pair: list[float], mark: str | None, usual: str, most: float
) -> float | Bad:
    dot, comma = map(float, pair)
    if column.key in ("latitude", "longitude"):
        dot = comma = math.nan if (angle := degrees(column.header, text)) is None else angle
    if column.odd and own_unit(column.key):
        cause = tr("{unit} in the header is no unit of {key}")
        return Bad(cause.format(unit=quote(column.odd), key=column.key))
    if math.isnan(dot) and math.isnan(comma):
        return Bad(tr("{key} = {text} is not a number", key=column.key, text=quote(text)))
    if math.isnan(dot) or math.isnan(comma) or dot == comma:
        value = comma if math.isnan(dot) else dot
    elif mark:
        value = dot if mark == "." else comma
    else:
        value, thousands = sorted((dot, comma), key=abs)
        if not (usual and usual in text) and abs(thousands) * column.scale <= most:
            cause = tr(
                "{key} = {text} may be {value:g} or {thousands:g}; write it with no mark for "
                "thousands, or with another number of decimals"
            )
            return Bad(
                cause.format(key=column.key, text=quote(text), value=value, thousands=thousands)
            )
    if (column.scale, column.shift) != (1, 0):
        value = float(f"{value * column.scale + column.shift:.12g}")
    return int(value) if value.is_integer() and abs(value) < 1e15 else value


def read_times(sheet: Sheet, settings: Settings) -> dict[str, dict[str, Moment | Bad]]:
    """For `from` and `to`, the time of each text in the column. Empty cells are left out."""
    parts = {
        key: {text: _split(text) for text in _filled(sheet.cells.get(key, []))}
        for key in (FROM, TO)
    }
    dates = [
        day for each in parts.values() for day, _ in each.values() if isinstance(day, OpenDate)
    ]
    orders = [order for order in range(3) if all(date[order] is not None for date in dates)]
    if settings.date_order and (chosen := int(settings.date_order == "month-first")) in orders:
        orders = [chosen]
    return {
        key: {
            text: _moment(sheet.columns[key], text, *split, orders or [0, 1, 2], settings)
            for text, split in each.items()
        }
        for key, each in parts.items()
    }


def _split(text: str) -> tuple[int | OpenDate | None, Clock | None]:
    if serial := re.fullmatch(r"(\d{5})[.,](\d+)", text):  # Excel's count of days
        seconds = round(float(f"0.{serial[2]}") * 86400)
        return parse_date(serial[1]), Clock(seconds * 1_000_000, None, None)
    if found := _STAMP.match(text):
        clock = parse_clock(found["clock"])
        return (parse_date(found["before"] + found["after"]) if clock else None), clock
    return parse_date(text), None


def _moment(
    column: Heading,
    text: str,
    date: int | OpenDate | None,
    clock: Clock | None,
    orders: list[int],
    settings: Settings,
) -> Moment | Bad:
    if date is None:
        cause = tr("{key} = {text} is not a date; write it like 2024-01-31 14:00")
        return Bad(cause.format(key=column.key, text=quote(text)))
    readings = [date] if isinstance(date, int) else [date[order] for order in orders]
    day, *others = {days for days in readings if days is not None}
    if others:
        cause = tr(
            "{key} = {text} is ambiguous. Write it like 2024-01-31, or set date_order = "
            '"day-first" or "month-first" at the top of spanwatch.toml'
        )
        return Bad(cause.format(key=column.key, text=quote(text)))
    offset_s = parse_offset(column.odd) if not clock or clock.offset_s is None else clock.offset_s
    if clock and clock.zone_name:
        try:
            offset_s = named_offset(clock.zone_name, settings.timezone)
        except Refused as refusal:
            return Bad(refusal.cause)
    zone = ZoneInfo(settings.zone) if offset_s is None else timezone(timedelta(seconds=offset_s))
    midnight = datetime(1970, 1, 1, tzinfo=zone) + timedelta(days=day)
    if clock:
        return Moment((midnight + timedelta(microseconds=clock.microseconds)).timestamp(), None)
    return Moment(midnight.timestamp(), (midnight + timedelta(days=1)).timestamp())
