"""Finding a text's separator, and splitting its lines into cells."""

import csv
import re
from collections.abc import Iterator
from itertools import chain, islice

from spanwatch.exports import limits
from spanwatch.exports.formats.grid import Row, Scorer, find_header, looks_like_data

_ALIGNED, _SPACES = "  ", "   "
SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
BLANK_SEPARATORS = {" ": "spaces", _ALIGNED: "aligned spaces", _SPACES: "spaces"}
_WORD = re.compile(r'"[^"]*"|\S+(?: +[(\[][^)\]]{0,40}[)\]])?')
_QUOTED_LINES = 20


def choose_separator(lines: list[str], score: Scorer) -> tuple[str, Row | None]:
    """The separator under which a header names most keys, and the rows below it are as wide."""
    text = "\n".join(lines)
    best: tuple[tuple[int, int, int], str, Row | None] = ((-1, 0, 0), ",", None)
    commas = text.count(",") > 4 * len(lines) > text.count(" ")
    for separator in chain(SEPARATORS, BLANK_SEPARATORS):
        if separator == " " and (best[0][0] >= 2 or best[0][1] >= 3 or commas):
            break
        if separator[0] not in text and separator != ",":
            continue
        points, header = find_header(tidy_rows(lines, separator), score)
        width = len(header.cells) if header else 0
        below = islice(split_rows(lines[header.line :], separator, 1), 10) if header else ()
        fitting = sum(len(row.cells) == width > 1 for row in below)
        best = max(best, ((points, fitting, width), separator, header), key=lambda c: c[0])
    return best[1], best[2]


def tidy_rows(lines: list[str], separator: str) -> Iterator[Row]:
    for row in split_rows(lines, separator, 1):
        limits.check_table(columns=len(row.cells), line=row.line)
        if any((row := row.tidied()).cells):
            yield row


def split_rows(lines: list[str], separator: str, first_line: int) -> Iterator[Row]:
    """The rows that are not blank. A quoted cell may hold line breaks, but not other rows."""
    resume = 0
    for index, text in enumerate(lines):
        if index < resume or not text or text.isspace():
            continue
        if '"' in text and text.count('"') % 2:
            end = _closing_line(lines, index, separator)
            if end is None:  # it is cut short, so none of its cells can be trusted
                yield Row(first_line + index, [text])
                continue
            text, resume = " ".join(lines[index : end + 1]), end + 1
        yield Row(first_line + index, split_line(text, separator))


def _closing_line(lines: list[str], start: int, separator: str) -> int | None:
    opening = lines[start].rpartition('"')[0].rstrip(" ")
    if opening and not opening.endswith(separator):
        return start  # an inch mark, or the like
    for index in range(start + 1, min(start + _QUOTED_LINES, len(lines))):
        closes = lines[index].count('"') % 2
        inside = lines[index].partition('"')[0] if closes else lines[index]
        if separator in inside and looks_like_data([inside]):
            break
        if closes:
            return index
    return None


def split_line(text: str, separator: str) -> list[str]:
    if separator == _ALIGNED:
        return re.split(r"\s{2,}", text.strip())
    if separator == _SPACES:
        return _WORD.findall(text) or [""]
    if '"' not in text:
        return text.split(separator)
    try:
        padded = separator != " "
        return next(csv.reader([text], delimiter=separator, skipinitialspace=padded))
    except csv.Error:
        return [text]
