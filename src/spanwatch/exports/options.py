"""What the reader is told about a file, and what it tells back."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, NamedTuple, Self

from spanwatch.exports.problems import Problem
from spanwatch.settings.columns import WeatherColumns
from spanwatch.settings.project import Settings

Kind = Literal["icing", "thermal", "forecast"]

SECTIONS: dict[Kind, str] = {
    "icing": "[icing.columns]",
    "thermal": "[thermal.columns]",
    "forecast": "[forecasts.columns]",
}


@dataclass(frozen=True)
class ReadOptions:
    """Everything but the file's bytes that decides how it is read."""

    kind: Kind = "icing"
    columns: WeatherColumns = WeatherColumns()
    timezone: str | None = None
    date_order: Literal["day-first", "month-first"] | None = None
    default_series: str = ""  # for a file with no terminal column; `read` falls back on its stem
    encoding: str | None = None  # of text that is not Unicode


@dataclass(frozen=True)
class SeriesSpan:
    name: str
    rows: int
    first: datetime
    last: datetime


class Inferred(NamedTuple):
    """What the reader decided from a whole file, where more such rows would not change it."""

    choices: str  # a hash of the encoding, the columns, the decimal mark, the offsets and the like
    date_order: Any
    utf_8: bool
    in_order: bool  # whether each series' times rise from line to line

    def text(self) -> str:
        return json.dumps(self)

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(*json.loads(text))


@dataclass(frozen=True)
class Summary:
    """What a file held. `matched` lists the keys of the `columns` table whose header it has."""

    series: list[SeriesSpan]
    problems: list[Problem]
    named_by_file: bool
    zone_assumed: bool
    matched: list[str]
    inferred: Inferred | None = None


def options_for(settings: Settings, kind: Kind, default_series: str) -> ReadOptions:
    """The options that a project's settings give a file of one kind."""
    section = getattr(settings, SECTIONS[kind][1:].partition(".")[0])
    shared = settings.timezone, settings.date_order, default_series, settings.encoding
    return ReadOptions(kind, section.columns, *shared)


def unmatched(options: ReadOptions, matched: Iterable[str]) -> list[str]:
    """A sentence for each `columns` entry that no file matched, which is most likely a typo."""
    found = set(matched)
    return [
        f"{SECTIONS[options.kind]} {key}: no file has the header "
        + " with ".join(map(repr, entry.headers))
        for key, entry in options.columns.entries().items()
        if key not in found
    ]
