"""Cells to numbers, with the decimal mark decided from the file."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spanwatch.errors import Refused
from spanwatch.exports.advice import setting
from spanwatch.exports.columns import precipitation
from spanwatch.exports.columns.fields import Field
from spanwatch.exports.columns.quantities import QUANTITIES
from spanwatch.exports.columns.units import UNIT_AFTER, compact, find_unit
from spanwatch.exports.columns.vocabulary import DATA, MISSING_MARKS
from spanwatch.exports.options import ReadOptions
from spanwatch.exports.problems import quote
from spanwatch.language import tr

_OTHER = {".": ",", ",": "."}


class Numbers(NamedTuple):
    values: np.ndarray
    unreadable: np.ndarray  # rows with text that is neither a number nor a mark for none


class BothWays(NamedTuple):
    """Texts as numbers under each decimal mark, NaN where they are none, and their own units."""

    by_mark: dict[str, np.ndarray]
    units: pa.Array

    def marks_shown(self) -> Counter[str]:
        """How many texts are a number under one mark alone."""
        fails = {mark: np.isnan(values) for mark, values in self.by_mark.items()}
        return +Counter({mark: int(np.sum(~fails[mark] & fails[_OTHER[mark]])) for mark in fails})


def both_ways(text: pa.Array) -> BothWays:
    text, units = _undecorated(text)
    return BothWays({mark: _as_numbers(text, mark) for mark in _OTHER}, units)


class NumberReader:
    """Reads the batches of one table, and remembers what each column has shown of its mark."""

    def __init__(self, options: ReadOptions, separator: str | None) -> None:
        self._options = options
        # Semicolons come from locales where 1.234 is over a thousand.
        self._dot_is_usual = separator != ";"
        self._shown: dict[str, Counter[str]] = {}
        self._commas = False

    def read(
        self, fields: Sequence[Field], cells: Sequence[pa.Array], lines: Sequence[np.ndarray]
    ) -> list[Numbers]:
        plain = [self._plain(field, column) for field, column in zip(fields, cells, strict=True)]
        slow = {i: self._both_ways(fields[i], cells[i]) for i, p in enumerate(plain) if p is None}
        for index, column in enumerate(cells if self._commas else ()):
            if index not in slow and pa.types.is_string(column.type):
                slow[index] = self._both_ways(fields[index], column)
        return [
            self._settled(fields[index], *slow[index], lines[index])
            if index in slow or values is None
            else Numbers(values, np.empty(0, np.int64))
            for index, values in enumerate(plain)
        ]

    def _setting(self, field: Field) -> str | None:
        entry = self._options.columns.entries().get(field.key) if field.from_settings else None
        return entry.decimal if entry else None

    def _plain(self, field: Field, cells: pa.Array) -> np.ndarray | None:
        text = pa.types.is_string(cells.type)
        if field.key == "precipitation_type":
            return None
        if text and (self._commas or not self._dot_is_usual or self._setting(field) == ","):
            return None
        try:
            return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            return None

    def _both_ways(self, field: Field, cells: pa.Array) -> tuple[pa.DictionaryArray, BothWays]:
        coded = cells.cast(pa.string()).fill_null("").dictionary_encode()
        both = both_ways(coded.dictionary)
        shown = self._shown[field.key] = self._shown.get(field.key, Counter()) + both.marks_shown()
        dot, comma = both.by_mark.values()
        self._commas |= bool(shown[","] or np.any(np.abs(dot) > np.abs(comma)))
        return coded, both

    def _settled(
        self, field: Field, coded: pa.DictionaryArray, both: BothWays, lines: np.ndarray
    ) -> Numbers:
        (dot, comma), at = both.by_mark.values(), coded.indices.to_numpy()
        values = np.where(np.isnan(dot), comma, dot)
        for written, decimal, thousands in ((".", dot, comma), (",", comma, dot)):
            ambiguous = np.abs(thousands) > np.abs(decimal)
            if not ambiguous.any():
                continue
            if not (mark := self._mark(field, written, thousands[ambiguous])):
                row = int(np.argmax(ambiguous[at]))
                cause = tr(
                    "{cell} under {header} is ambiguous: it may be {small:g} or {large:g}. For "
                    "{small:g}, {fix}; if not, set the other decimal mark",
                    cell=quote(coded[row].as_py()),
                    header=quote(field.header),
                    small=decimal[at[row]],
                    large=thousands[at[row]],
                    fix=setting(self._options, field.key, field.header, decimal=written),
                )
                raise Refused(cause, int(lines[row]))
            values[ambiguous] = both.by_mark[mark][ambiguous]
        _to_column_unit(values, both.units, field)
        unread = np.flatnonzero(np.isnan(values))
        if field.key == "precipitation_type":
            unclear = (values > 0) & (values < precipitation.DRIZZLE) & (not field.unit_stated)
            unread = np.flatnonzero(np.isnan(values) | unclear)
            values = precipitation.from_numbers(values, field.unit.name)
        words = coded.dictionary.take(unread).tolist()
        values[unread] = [_worth(field, word) for word in words]
        odd = np.zeros(len(values), bool)
        odd[unread] = [compact(word) not in MISSING_MARKS for word in words]
        odd &= np.isnan(values)
        return Numbers(values[at], np.flatnonzero(odd[at]))

    def _mark(self, field: Field, written: str, as_thousands: np.ndarray) -> str | None:
        """The decimal mark of a column with cells such as 1,234, whose mark is `written`."""
        if mark := self._setting(field) or _prevailing(self._shown[field.key]):
            return mark
        quantity = QUANTITIES[field.key]
        size = as_thousands * field.unit.scale + field.unit.shift
        if len(size) > 2 and np.mean((size < quantity.low) | (size > quantity.high)) > 0.5:
            return written
        in_file = _prevailing(sum(self._shown.values(), Counter()))
        return in_file or (written if written == "." and self._dot_is_usual else None)


def _worth(field: Field, word: str) -> float:
    """The number that a word stands for in this column, or NaN."""
    if field.key == "precipitation_type":
        return precipitation.from_text(word)
    worth = DATA["words"].get(field.key, {}) if field.key != "thickness" or field.form else {}
    return float(worth.get(compact(word), np.nan) / field.unit.scale)


def _to_column_unit(values: np.ndarray, units: pa.Array, field: Field) -> None:
    """Convert the cells that name a unit of their own, as in `1.05 kA`. Others are no numbers."""
    ours = field.unit
    for name in filter(None, units.unique().to_pylist()):
        at = pc.equal(units, name).to_numpy(zero_copy_only=False)
        unit = find_unit(name, QUANTITIES[field.key].dimension)
        if not unit or unit.per_row != ours.per_row:
            values[at] = np.nan
        elif unit != ours:
            in_tables = values[at] * unit.scale + unit.shift
            values[at] = np.round((in_tables - ours.shift) / ours.scale, 9)


def _undecorated(text: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Numbers without a spreadsheet's padding and other minus signs, and the unit after each."""
    if not pc.any(pc.match_substring_regex(text, r"[^-\d.,]|.-")).as_py():
        return text, pa.repeat("", len(text))
    text = pc.utf8_trim(pc.utf8_normalize(text, "NFKC"), " \t\"'=")
    text = pc.replace_substring_regex(text, "[\u2212\u2013]", "-")
    units = pc.struct_field(pc.extract_regex(text, UNIT_AFTER), "unit").fill_null("")
    text = pc.replace_substring_regex(text, UNIT_AFTER, r"\1")
    negative = r"^\((\d[\d., ]*)\)$|^(\d[\d., ]*)-$"
    return pc.replace_substring_regex(text, negative, r"-\1\2"), units


def _prevailing(shown: Mapping[str, int]) -> str | None:
    return next((m for m in _OTHER if shown.get(m, 0) > 10 * shown.get(_OTHER[m], 0)), None)


def _as_numbers(text: pa.Array, mark: str) -> np.ndarray:
    """The values if `mark` is the decimal mark, and NaN for what is no number then."""
    group = f"[{_OTHER[mark]} '’]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({group}\d{{3}})+)"
    pattern = rf"^[+-]?({whole}([{mark}]\d*)?|[{mark}]\d+|\d+([{mark}]\d*)?[eE][+-]?\d+)$"
    text = pc.if_else(pc.match_substring_regex(text, pattern), text, None)
    text = pc.replace_substring(pc.replace_substring_regex(text, rf"{group}|^\+", ""), ",", ".")
    return text.cast(pa.float64()).to_numpy(zero_copy_only=False)
