"""Columns of time text to numbers, still on the file's own clock."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from spanwatch.errors import Refused
from spanwatch.exports import limits
from spanwatch.exports.times.dateorder import DateOrder
from spanwatch.exports.times.timecolumns import TimeColumns
from spanwatch.exports.times.timetext import (
    DAY,
    FIRST_YEAR,
    LAST_YEAR,
    SECOND,
    STAMP_PATTERN,
    OpenDate,
    clock_from_number,
    parse_clock,
    parse_date,
)
from spanwatch.exports.times.zones import NO_OFFSET, named_offset

_EARLIEST, _LATEST = (
    np.datetime64(f"{year}-01-01", "us").astype(np.int64) for year in (FIRST_YEAR, LAST_YEAR + 1)
)
_RUN_TOGETHER = r"^((?:19[7-9]|20\d)\d{5})[T_: -]?(\d\d):?(\d\d)(\d\d)?(Z|[+-]\d{4})?$"
# A period's end, as in `00:00 - 01:00`, and a zone's name after an offset, as in `+0000 UTC`.
_SURPLUS = (
    r"(:\d\d\S*(?: [AP]M)?) [-–] [^()]*\d:\d\d[^()]*(?:\(\w+/\w+\))?$|([+-]\d\d:?\d\d) [A-Z]+$"
)


class Stamps(NamedTuple):
    """Where `day` is not 0 it is the code of an open date, and `wall` counts from its midnight."""

    wall: np.ndarray
    day: np.ndarray
    offset_s: np.ndarray
    readable: np.ndarray


class StampReader:
    def __init__(self, spec: TimeColumns, order: DateOrder, from_1904: bool) -> None:
        self._spec = spec
        self._order = order
        self._from_1904 = from_1904

    def read(self, columns: Mapping[int, pa.Array], lines: np.ndarray) -> Stamps:
        parts = {role: columns[index] for role, index in self._spec.parts.items()}
        for role in parts.keys() & {"stamp", "date"} if self._from_1904 else ():
            parts[role] = pa.array(map(_from_1900, parts[role].to_pylist()), pa.string())
        lead = parts.pop("lead", None)
        stamps = self._whole(parts, lines) if "stamp" in parts else self._in_parts(parts, lines)
        if lead is not None:
            stamps = _later_by(stamps, lead)
        plausible = (stamps.day > 0) | ((stamps.wall >= _EARLIEST) & (stamps.wall < _LATEST))
        readable = stamps.readable & plausible
        if self._spec.zone is None:  # so that times with and without an offset cannot be mixed
            local = stamps.offset_s == NO_OFFSET
            for ours in (local, ~local):
                if _are_odd(np.sum(readable & ours), np.sum(readable & ~ours)):
                    readable &= ~ours
        return stamps._replace(readable=readable)

    def _whole(self, parts: dict[str, pa.Array], lines: np.ndarray) -> Stamps:
        text = parts["stamp"]
        if self._spec.numeric:
            counted, text = _counted(text)
            either = zip(counted, self._split(text, {}, lines), strict=True)
            return Stamps(*(np.where(counted.readable, *pair) for pair in either))
        text = text.cast(pa.string())
        if len(parts) == 1 and (stamps := _iso(text)):
            return stamps
        return self._split(text, parts, lines)

    def _split(self, text: pa.Array, parts: dict[str, pa.Array], lines: np.ndarray) -> Stamps:
        text = _trimmed(text)
        if pc.any(pc.match_substring_regex(text[:200], r"^\d{8}")).as_py():
            text = pc.replace_substring_regex(text, _RUN_TOGETHER, r"\1 \2:\3:\4\5")
        pieces = pc.extract_regex(text, STAMP_PATTERN)
        before, clock, after = (pc.struct_field(pieces, index) for index in range(3))
        date = pc.coalesce(pc.binary_join_element_wise(before, after, ""), text)
        if not self._spec.numeric:  # a bare number is a footer's total here, not a day
            date = pc.if_else(pc.less(pc.binary_length(date), 6), "", date)
        return self._combine(date, clock.fill_null("0:00"), parts, lines)

    def _in_parts(self, parts: dict[str, pa.Array], lines: np.ndarray) -> Stamps:
        parts = {role: _trimmed(cells) for role, cells in parts.items()}
        for role in parts.keys() - {"date", "clock", "zone"}:
            parts[role] = pc.replace_substring_regex(parts[role], r"[.,]0$", "")
        if "date" in parts:
            date = pc.replace_substring_regex(parts["date"], r"[ T]0?0:00(:00(\.0+)?)?$", "")
        elif "month" in parts and "day" in parts:
            year = pc.replace_substring_regex(parts["year"], r"^(\d\d)$", r"\1年")
            date = pc.binary_join_element_wise(year, parts["month"], parts["day"], " ")
        else:
            date = pc.binary_join_element_wise(parts["year"], parts["day_of_year"], "-d")
        return self._combine(date, self._clock(parts, len(lines)), parts, lines)

    def _clock(self, parts: dict[str, pa.Array], rows: int) -> pa.Array:
        if "clock" in parts:
            return parts["clock"]
        if hours := {"days": 24, "hours": 1}.get(self._spec.hour_form):
            texts, at = _distinct(parts["hour"])
            clocks = [clock_from_number(text, hours) for text in texts]
            return pa.array(clocks, pa.string()).take(at)
        if width := {"packed": 4, "packed with seconds": 6}.get(self._spec.hour_form):
            fits = pc.match_substring_regex(parts["hour"], rf"^\d{{1,{width}}}$")
            return pc.if_else(fits, pc.utf8_lpad(parts["hour"], width, "0"), "")
        units = [parts[role] for role in ("hour", "minute", "second") if role in parts]
        return pc.binary_join_element_wise(*units, ":") if units else pa.repeat("0:00", rows)

    def _combine(
        self, date: pa.Array, clock: pa.Array, parts: dict[str, pa.Array], lines: np.ndarray
    ) -> Stamps:
        """Parse each distinct date and time of day once."""
        for role in ("half_day", "zone"):
            if role in parts:
                clock = pc.binary_join_element_wise(clock, _trimmed(parts[role]), " ")
        dates, date_at = _distinct(date)
        clocks, clock_at = _distinct(clock)
        first_line = np.zeros(len(dates), np.int64)
        first_line[date_at[::-1]] = lines[::-1]

        midnight, day = np.zeros(len(dates), np.int64), np.zeros(len(dates), np.int32)
        dated = np.zeros(len(dates), bool)
        for index, parsed in enumerate(_without_odd_dates(dates, np.bincount(date_at))):
            dated[index] = parsed is not None
            if isinstance(parsed, OpenDate):
                day[index] = self._order.code(parsed, int(first_line[index]), dates[index])
            elif parsed is not None:
                midnight[index] = parsed * DAY
        self._order.plain_days.update((midnight[dated & (day == 0)] // DAY).tolist())

        since, offset = np.full(len(clocks), -1), np.full(len(clocks), NO_OFFSET, np.int32)
        unknown_zones = []
        for index, text in enumerate(clocks):
            if parsed_clock := parse_clock(text):
                since[index] = parsed_clock.microseconds
                if parsed_clock.offset_s is not None:
                    offset[index] = parsed_clock.offset_s
                elif parsed_clock.zone_name:
                    try:
                        offset[index] = named_offset(parsed_clock.zone_name, self._spec.zone)
                    except Refused as refusal:
                        since[index] = -1
                        unknown_zones.append((int(lines[np.argmax(clock_at == index)]), refusal))
        unread = int(np.sum(since[clock_at] < 0))
        if unknown_zones and not _are_odd(unread, len(lines) - unread):
            raise Refused(unknown_zones[0][1].cause, unknown_zones[0][0])
        self._order.many_times_a_day |= len(np.unique(since[since >= 0])) > 2
        return Stamps(
            midnight[date_at] + since[clock_at],
            day[date_at],
            offset[clock_at],
            dated[date_at] & (since >= 0)[clock_at],
        )


def _are_odd(rows: float, others: float) -> bool:
    return 0 < rows <= limits.ODD_ROWS and others >= limits.SOUND_ROWS


def _without_odd_dates(texts: list[str], rows: np.ndarray) -> list[int | OpenDate | None]:
    """Each text's date, or None. A date that lost a digit must not put the others in doubt."""
    dates = [parse_date(text) for text in texts]
    is_open = np.array([isinstance(date, OpenDate) for date in dates], bool)
    is_plain = np.array([isinstance(date, int) for date in dates], bool)
    not_day_first, not_month_first = (
        np.array([isinstance(date, OpenDate) and date[order] is None for date in dates], bool)
        for order in (0, 1)
    )
    for ours, others in (
        (is_open, is_plain),
        (not_day_first, not_month_first),
        (not_month_first, not_day_first),
    ):
        if _are_odd(rows[ours].sum(), rows[others].sum()):
            return [None if odd else date for date, odd in zip(dates, ours, strict=True)]
    return dates


def _from_1900(cell: str) -> str:
    return re.sub(r"^\d{5}(?=\.\d*$|$)", lambda days: str(int(days[0]) + 1462), cell)


def _later_by(stamps: Stamps, leads: pa.Array) -> Stamps:
    """A lead time is a number of hours, or as pandas writes it: `1 days 06:00:00`."""
    texts, at = _distinct(pc.replace_substring_regex(_trimmed(leads), r"^([\d.]+)$", r"\1 h"))
    ahead = pd.to_timedelta(texts, errors="coerce").to_numpy("m8[us]")[at]
    known = ~np.isnat(ahead)
    wall = stamps.wall + np.where(known, ahead.view(np.int64), 0)
    return stamps._replace(wall=wall, readable=stamps.readable & known)


def _trimmed(cells: pa.Array) -> pa.Array:
    text = pc.utf8_trim(cells.cast(pa.string()), " \t\u00a0\u3000\ufeff\"'=").fill_null("")
    if pc.any(pc.match_substring_regex(text[:200], _SURPLUS)).as_py():
        return pc.replace_substring_regex(text, _SURPLUS, r"\1\2")
    return text


def _distinct(cells: pa.Array) -> tuple[list[str], np.ndarray]:
    coded = cells.fill_null("").dictionary_encode()
    return coded.dictionary.to_pylist(), coded.indices.to_numpy()


def _iso(text: pa.Array) -> Stamps | None:
    """The quick way, for a column of nothing but ISO 8601."""
    for zone, offset in ((None, NO_OFFSET), ("UTC", 0)):
        try:
            text[:3].cast(pa.timestamp("us", zone))  # failing is slow, so fail on little
            times = text.cast(pa.timestamp("us", zone)).cast(pa.int64())
        except pa.ArrowInvalid:
            continue
        wall = (times.fill_null(_LATEST) if times.null_count else times).to_numpy()
        rows = len(wall)
        return Stamps(
            wall, np.zeros(rows, np.int32), np.full(rows, offset, np.int32), np.ones(rows, bool)
        )
    return None


def _counted(cells: pa.Array) -> tuple[Stamps, pa.Array]:
    """Excel's days and Unix time, told apart by size, and the cells that are neither, as text."""
    if pa.types.is_floating(cells.type):
        numbers, text = cells, cells.cast(pa.int64(), safe=False).cast(pa.string())
    else:
        text = pc.replace_substring_regex(_trimmed(cells), r"^(\d+),(\d+)$", r"\1.\2")
        is_number = pc.match_substring_regex(text, r"^\d+(\.\d*)?([eE][+-]?\d+)?$")
        numbers = pc.if_else(is_number, text, None).cast(pa.float64())
    count = numbers.to_numpy(zero_copy_only=False)
    wall = np.zeros(len(count), np.int64)
    excel = (count >= 20_000) & (count < 80_000)
    wall[excel] = np.round((count[excel] - 25569) * 86400).astype(np.int64) * SECOND
    unix = np.zeros(len(count), bool)
    for per_second in (1, 1e3, 1e6, 1e9):
        # From 1.97e9 on, ten digits are a year, a month, a day and an hour.
        fits = (count >= 6e8 * per_second) & (count < 1.97e9 * per_second)
        wall[fits] = np.round(count[fits] / per_second * 1000).astype(np.int64) * 1000
        unix |= fits
    offset = np.where(unix, 0, NO_OFFSET).astype(np.int32)
    text = pc.replace_substring_regex(text, r"^(\d{10})$", r"\100")
    rest = pc.if_else(pa.array(excel | unix), "", text)
    return Stamps(wall, np.zeros(len(count), np.int32), offset, excel | unix), rest
