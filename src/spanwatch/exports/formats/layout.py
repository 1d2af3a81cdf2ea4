"""How a table is laid out: its header, the rows around it, and what was made of its columns."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import takewhile, zip_longest

import pyarrow as pa

from spanwatch.errors import Refused
from spanwatch.exports import limits
from spanwatch.exports.columns import positions, vocabulary
from spanwatch.exports.columns.fields import Choice
from spanwatch.exports.columns.headers import recognise, spelling
from spanwatch.exports.columns.quality import Flag
from spanwatch.exports.columns.units import UNITS, compact, find_unit
from spanwatch.exports.formats.grid import SAMPLE_ROWS, Grid, Row, Scorer, looks_like_data, tidy
from spanwatch.exports.options import Kind, ReadOptions
from spanwatch.exports.providers import TELLING_HEADERS, Provider, identify
from spanwatch.exports.times.timecolumns import TimeColumns
from spanwatch.language import tr

STATISTICS = {"", *vocabulary.TYPICAL, *vocabulary.EXTREME}


class NoReadings(Refused):
    """A table that is not a log at all, such as a cover sheet."""


@dataclass
class Layout:
    """`labels` maps `terminal`, `phase` and a historian's `tag`, `value`... to their columns."""

    part: str
    form: str
    header: Row
    first_line: int
    preamble: list[Row]
    units: list[str]
    samples: list[list[str]]
    provider: Provider
    time: TimeColumns | None = None
    issued: TimeColumns | None = None
    labels: dict[str, int] = field(default_factory=dict)
    flags: dict[int, Flag] = field(default_factory=dict)
    site_zones: dict[str, str] = field(default_factory=dict)  # where sites have different clocks
    assumed: list[str] = field(default_factory=list)  # of the times that carry no offset
    choice: Choice = field(default_factory=Choice)
    matched: set[str] = field(default_factory=set)
    tags: list[str] = field(default_factory=list)  # what `choice` counts through, if long
    fault: Refused | None = None

    @property
    def is_long(self) -> bool:
        return "tag" in self.labels

    @property
    def titles(self) -> list[Row]:
        """The rows above the header, under the provider's names for them if they have none."""
        names = [Row(0, list(self.provider.facts))] if self.provider.facts else []
        return names + [row for row in self.preamble if row.line < self.header.line]

    @property
    def value_columns(self) -> list[int]:
        return [self.labels["value"]] if self.is_long else [f.index for f in self.choice.fields]

    def heading(self, index: int) -> str:
        """A column's header, with its cell in the row of units."""
        return f"{self.header.cells[index]} {self.units[index]}"

    def logger(self, station: str) -> str:
        """A mark that one logger's files share: its headers, and its name and serial if stated."""
        first = self.preamble[0].cells
        stated = first[1:4] if first[0] == "TOA5" else []
        headers = sorted(filter(None, map(spelling, self.header.cells)))
        names = (station, "") if station else ()
        return hashlib.sha256(repr([headers, stated, names]).encode()).hexdigest()[:8]

    def used(self) -> list[int]:
        times = [i for spec in (self.time, self.issued) if spec for i in spec.parts.values()]
        return sorted({*times, *self.labels.values(), *self.flags, *self.value_columns})

    def distinct(self, grid: Grid, columns: Sequence[int]) -> list[tuple[str, ...]]:
        """The different rows of some columns, from a pass over the whole table."""
        found: dict[tuple[str, ...], None] = {}
        for batch in grid.batches(self.header, self.first_line, self.used()):
            cells = {str(i): batch.columns[i].cast(pa.string()).fill_null("") for i in columns}
            rows = pa.table(cells).group_by(list(cells), use_threads=False).aggregate([])
            found |= {tuple(map(tidy, row.values())): None for row in rows.to_pylist()}
            if len(found) > limits.TAGS:
                cause = tr("has more than the limit of {tags:,} tags or quality marks")
                raise Refused(cause.format(tags=limits.TAGS))
        return list(found)


def scorer(options: ReadOptions) -> Scorer:
    named = {spelling(h) for entry in options.columns.entries().values() for h in entry.headers}

    def score(cells: Sequence[str]) -> int:
        keys = set()
        for cell in cells:
            if named and spelling(cell) in named:
                keys.add(cell)
            elif cell.strip("0123456789-+.,:/ ") and (key := _key(cell, options.kind)):
                keys.add(key)
        return len(keys)

    return score


@lru_cache(maxsize=4096)
def _key(cell: str, kind: Kind) -> str | None:
    meaning = recognise(cell, kind)
    if meaning and meaning.key in ("month", "zone", *positions.KEYS):
        return None  # as likely to head a table of facts above the header
    if meaning and meaning.unit and compact(cell) == compact(meaning.unit.name):
        return None  # as likely to stand in a row of units
    return meaning.key if meaning else compact(cell) if compact(cell) in TELLING_HEADERS else None


def rows_around(grid: Grid, header: Row, options: ReadOptions) -> Layout:
    width = len(header.cells)
    below = [row for row in grid.head if row.line > header.line][:SAMPLE_ROWS]
    count = 0
    while count < min(3, len(below)) and _describes_columns(below[count], width):
        count += 1
    score = scorer(options)
    about = below[:count]
    # Rows under a later header may have other columns.
    data = below[count : count + 1]
    data += takewhile(lambda row: not is_header(row, score), below[count + 1 :])
    headers = _told_apart(header.cells, about)
    unit_rows = [
        row.cells
        for row in (about if headers == header.cells else ())
        if not set(map(compact, row.cells)) <= STATISTICS
        and score(row.cells) < 2
        and (has_unit(row) or not row.cells[0].startswith("#"))
    ]
    units = (unit_rows[0] if unit_rows else []) + [""] * width
    above = [row for row in grid.head if row.line <= header.line]
    samples = [[row.cells[i] for row in data if len(row.cells) > i] for i in range(width)]
    return Layout(
        grid.name,
        grid.form,
        Row(header.line, headers),
        data[0].line if data else (about or [header])[-1].line + 1,
        above + about,
        units[:width],
        samples,
        identify((row.cells for row in above), dict(zip(header.cells, samples, strict=True))),
    )


def _told_apart(headers: list[str], below: list[Row]) -> list[str]:
    """A header over several columns means the one with no word below it. Others take theirs."""
    if any(map(has_unit, below)):
        return headers
    words = [
        " ".join(filter(None, cells)) for cells in zip(*(r.cells for r in below), strict=False)
    ]
    pairs = list(zip_longest(headers, words[: len(headers)], fillvalue=""))
    bare = {header for header, under in pairs if header and not under}
    return [under if under and header in bare else header for header, under in pairs]


def is_header(row: Row, score: Scorer) -> bool:
    return not looks_like_data(row.cells) and len(row.cells) > 1 and score(row.cells) >= 2


def has_unit(row: Row) -> bool:
    return any(find_unit(cell, dimension) for cell in row.cells for dimension in UNITS)


def _describes_columns(row: Row, width: int) -> bool:
    """Whether a row under the header is one of units, statistics or dashes."""
    words = [cell for cell in row.cells if not re.search(r"(?i)^\W*(utc|gmt|0[.,]1 ?\D)", cell)]
    numbers = any(re.fullmatch(r"[-+]?[\d.,]+", cell) for cell in words)
    return len(row.cells) >= max(2, width - 1) and not numbers and not looks_like_data(words)
