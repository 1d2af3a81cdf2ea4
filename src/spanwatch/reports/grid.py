"""The tables on a page. A template names the columns; `static/grid.js` brings the rows to life."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from spanwatch import wording
from spanwatch.language import tr, translate
from spanwatch.reports.files import script_json
from spanwatch.reports.series import clock, each_value

KINDS = ("text", "prose", "tag", "number", "time", "strip")
LAPSED = "lapsed_"  # starts the name of a column that takes over at a row's `valid_until`


class Field(NamedTuple):
    """How one column of a frame is shown."""

    name: str
    label: str
    digits: int = 0
    kind: str = "text"  # one of KINDS
    # The column that holds each cell's address, or a function that makes it from the cell's text.
    link: str | Callable[[str], str] | None = None
    at_least: str | None = None  # the column that marks a number as a lower bound
    translated: bool = False  # whether a "text" column holds our own words, and no names


def number(value: Any, digits: int = 0) -> str:
    return "" if pd.isna(value) or not math.isfinite(value) else f"{value:z,.{digits}f}"


def percent(value: Any, digits: int = 0) -> str:
    text = number(value, digits)
    return wording.percent(value, digits) if text and 0 < value < 100 else text


def build(
    frame: pd.DataFrame, fields: list[Field], zone: str, megabytes: float, language: str = "en"
) -> dict[str, Any]:
    """Format a frame's first rows, as many as fit. Columns that are wholly empty are left out.

    rows: each row's cells as text, then an address for each column that links.
    columns: `link` is the place of its address in a row, and `words` translates each of its tags.
    lapses: for each row that expires, its number, when in ms, and the cells that change.
    """
    max_bytes = int(megabytes * 1e6)
    shown = frame.head(max_bytes // 50)
    fields = [field for field in fields if field.name in shown and shown[field.name].count()]
    rows = _rows(shown, fields, zone, language)
    while (size := len(script_json(rows).encode())) > max_bytes:
        rows = rows[: len(rows) * max_bytes // size]
    lapses, lapsed = [], []
    if f"{LAPSED}state" in shown:
        shown = shown.head(len(rows))
        later = shown.filter(like=LAPSED).rename(columns=lambda name: name.removeprefix(LAPSED))
        lapsed = _rows(shown.assign(**later), fields, zone, language)
        for row, (until, now) in enumerate(zip(shown["valid_until"], rows, strict=True)):
            changes = {at: cell for at, cell in enumerate(lapsed[row]) if cell != now[at]}
            if changes and pd.notna(until):
                lapses.append((row, until.value // 1_000_000, changes))
    columns: list[dict[str, Any]] = [{"label": each.label, "kind": each.kind} for each in fields]
    for place, (column, field) in enumerate(zip(columns, fields, strict=True)):
        if field.link:
            column["link"] = len(fields) + sum("link" in earlier for earlier in columns)
        if field.kind == "tag":
            tags = sorted({row[place] for row in rows + lapsed})
            column["words"] = {tag: translate(tag, language) for tag in tags}
    return {"columns": columns, "rows": rows, "lapses": lapses}


def _rows(frame: pd.DataFrame, fields: list[Field], zone: str, language: str) -> list[Any]:
    cells = [_cells(frame, field, zone, language) for field in fields]
    addresses = [
        each_value(frame[link], str, "") if isinstance(link, str) else [t and link(t) for t in own]
        for field, own in zip(fields, cells, strict=True)
        if (link := field.link)
    ]
    return list(zip(*cells, *addresses, strict=True))


def _cells(frame: pd.DataFrame, field: Field, zone: str, language: str) -> Any:
    column = frame[field.name]
    if field.kind == "time":
        return each_value(column, partial(clock, zone=zone), "")
    if field.kind == "prose" or field.translated:
        return each_value(column, lambda text: translate(str(text), language), "")
    if field.kind != "number":
        return each_value(column, str, "")
    write = partial(percent if "%" in field.label else number, digits=field.digits)
    cells = each_value(column, write, "")
    if field.at_least:
        bounds = frame[field.at_least].fillna(False).to_numpy(bool) & (cells != "")
        cells[bounds] = [
            translate(tr("at least {amount}", amount=c), language) for c in cells[bounds]
        ]
    return cells
