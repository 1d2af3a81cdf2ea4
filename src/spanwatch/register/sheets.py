"""A file of the register as tables of text, by key, whatever its format."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from spanwatch.errors import Refused
from spanwatch.exports import limits
from spanwatch.exports.columns.units import compact
from spanwatch.exports.formats.grid import Grid, Row, tidy
from spanwatch.exports.formats.sources import DAMAGE, Source
from spanwatch.exports.formats.text import Decoding
from spanwatch.exports.problems import ProblemLog, quote, unreadable
from spanwatch.exports.times.timecolumns import shape
from spanwatch.language import tr
from spanwatch.register.columns import FROM, NAME, TO, Headers, Heading, own_unit
from spanwatch.settings.sites import Remark

MOST_ROWS = 500_000

# Towers are often named like "#12", so only a space and a word after the mark make a comment.
_COMMENT = re.compile(r"#(\s+\D|\s*$)")


@dataclass
class Sheet:
    """`misfits` says, by line, why a row's cells cannot be matched to the header."""

    columns: dict[str, Heading]
    cells: dict[str, list[str]]
    rows: list[Row]
    misfits: dict[int, str]
    separator: str | None
    where: str  # names the sheet in a message, if the file has several


def read_sheets(
    root: Path, file: str, headers: Headers, encoding: str | None, remarks: list[Remark]
) -> list[Sheet]:
    """Every table of the file that has a column of names. Raises `Refused` if there is none."""
    log, decoding, sheets, passed = ProblemLog(), Decoding(encoding), [], []
    try:
        for grid in Source(root / file, headers.score, decoding, log, None).grids():
            if header := _header(grid, headers):
                sheets.append(_sheet(grid, header, headers, log))
            elif grid.head:
                passed.append(grid.name)
    except (*DAMAGE, OSError) as error:
        raise unreadable(error, str(error)) from None
    if not sheets:
        cause = tr(
            "has no header with a column named {name}, and another of its keys", name=headers.name
        )
        raise Refused(f"{cause}; {decoding.advice()}" if decoding.is_guess else cause)
    for name in passed:
        message = tr("{name} was not read: it has no {key} column")
        log.add("parts", None, message.format(name=quote(name), key=headers.name))
    if not all(name.isascii() for sheet in sheets for name in sheet.cells[NAME]):
        decoding.note_guess(log)
    remarks += [Remark(file, line, text, False) for line, text in dict.fromkeys(log.problems())]
    if len(sheets) == 1:
        sheets[0].where = ""
    return sheets


def _header(grid: Grid, headers: Headers) -> Row | None:
    named = [
        row
        for row in ([grid.header] if grid.header else grid.head)
        if any((column := headers.column(cell)) and column.key == NAME for cell in row.cells)
    ]
    best = max(named, key=lambda row: headers.score(row.cells), default=None)
    return best if best and (headers.score(best.cells) > 1 or best == grid.head[0]) else None


def _sheet(grid: Grid, header: Row, headers: Headers, log: ProblemLog) -> Sheet:
    rows = list(_rows(grid, header))
    titles = list(header.cells)
    places = _places(titles, headers)
    if rows and _holds_units(rows[0], places[NAME][0]):
        units = rows.pop(0).cells
        for index, unit in enumerate(units[: len(titles)]):
            if unit.strip("-") and (known := headers.column(titles[index])) and not known.unit:
                titles[index] += f" ({unit.strip('()[]')})"
        places = _places(titles, headers)
    ends = _ends(titles, rows, places)
    places = {key: place for key, place in places.items() if place[0] not in ends}
    used = {*ends, *(index for index, _ in places.values())}
    if ends:
        first, second = (quote(titles[end]) for end in ends)
        log.assume(tr("{first} and {second} are a line's ends", first=first, second=second))
    if unknown := [title for index, title in enumerate(titles) if title and index not in used]:
        named = [_with_nearest(title, headers, set(places)) for title in unknown[:50]]
        text = tr("these columns are not used: {headers}", headers=", ".join(named))
        log.add("columns", header.line, text)
    needed = 1 + max(index for key, (index, _) in places.items() if key != "note")
    cells = {
        key: [row.cells[index] if index < len(row.cells) else "" for row in rows]
        for key, (index, _) in places.items()
    }
    if ends and "circuit" in cells and max(map(len, cells["circuit"]), default=0) == 1:
        cells["circuit"] = [
            _circuit(*pair, ends) for pair in zip(cells["circuit"], rows, strict=True)
        ]
    columns = {key: column for key, (_, column) in places.items()}
    misfits = _misfits(rows, needed, len(titles), places.get("note", (0,))[0] == len(titles) - 1)
    return Sheet(columns, cells, rows, misfits, grid.separator, f"in {quote(grid.name)}: ")


def _rows(grid: Grid, header: Row) -> Iterator[Row]:
    for count, (line, cells) in enumerate(grid.rows()):
        if count > MOST_ROWS:
            raise Refused(tr("has more than the limit of {rows:,} rows", rows=MOST_ROWS), line)
        if line > header.line:
            cells = [cell and tidy(cell) for cell in cells[: limits.COLUMNS]]
            first = next(filter(None, cells), "#")
            if cells != header.cells and not _COMMENT.match(first):
                yield Row(line, cells)


def _places(titles: list[str], headers: Headers) -> dict[str, tuple[int, Heading]]:
    places: dict[str, tuple[int, Heading]] = {}
    known = [(index, column) for index, t in enumerate(titles) if (column := headers.column(t))]
    for index, column in sorted(known, key=lambda each: (each[1].rank, bool(each[1].odd))):
        _, first = places.setdefault(column.key, (index, column))
        if first is not column and (first.rank, bool(first.odd)) == (column.rank, bool(column.odd)):
            cause = tr("both {header} and {other} give {key}; rename one")
            raise Refused(
                cause.format(header=quote(first.header), other=quote(column.header), key=column.key)
            )
    return places


def _ends(titles: list[str], rows: list[Row], places: dict[str, tuple[int, Heading]]) -> list[int]:
    """The columns of the buses at a line's two ends, as a power-flow case lists them."""
    names = [
        re.sub(r"bus|num(ber)?|no$|name|sub(station)?", "", compact(title)) for title in titles
    ]
    if TO in places or not {FROM, TO} <= set(names):
        return []
    ends = [names.index(FROM), names.index(TO)]
    texts = (cell for row in rows for cell in row.cells[ends[0] : ends[0] + 1])
    return [] if shape(list(filter(None, texts))) in ("date", "stamp") else ends


def _circuit(circuit: str, row: Row, ends: list[int]) -> str:
    """A power-flow case numbers the circuits between two buses from 1, so that alone is no name."""
    buses = sorted(cell for end in ends for cell in row.cells[end : end + 1] if cell)
    return f"{'-'.join(buses)} {circuit}" if buses and circuit else circuit


def _holds_units(row: Row, name: int) -> bool:
    named = name < len(row.cells) and row.cells[name].strip("-")
    return not named and not re.search(r"\d", "".join(row.cells))


def _with_nearest(title: str, headers: Headers, present: set[str]) -> str:
    """A key is hinted at with the header's own unit, since a renaming converts nothing."""
    key = headers.nearest(title)
    if not key or key in present:
        return quote(title)
    if unit := re.search(r"[(\[].*", title):
        key = f"{key.removesuffix(f'_{own_unit(key)}')} {unit[0]}"
    return tr("{header} (is it {key}?)", header=quote(title), key=key)


def _misfits(rows: list[Row], needed: int, width: int, ends_in_note: bool) -> dict[int, str]:
    """Rows that have lost or gained a cell, so that the rest may stand in the wrong columns."""
    short = [row for row in rows if len(row.cells) < needed]
    # Some programs leave off every row's empty last cells.
    trimmed = all(row.cells[-1] for row in rows) and (len(short) > 2 or 2 * len(short) > len(rows))
    long = [] if ends_in_note else [row for row in rows if any(row.cells[width:])]
    return {
        row.line: tr(
            "the row has {n} cells and the header has {width}", n=len(row.cells), width=width
        )
        for row in ([] if trimmed else short) + long
    }
