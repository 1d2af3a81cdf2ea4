"""What the reader is told about a file, and what it tells back."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from spanwatch.errors import SettingsError
from spanwatch.exports.columns.spellings import unknown_spellings
from spanwatch.exports.problems import Problem
from spanwatch.language import tr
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

    def __post_init__(self) -> None:
        for fault in unknown_spellings(self.columns):
            raise SettingsError(f"{SECTIONS[self.kind]} {fault}")


@dataclass(frozen=True)
class Summary:
    """What a file held. `matched` lists the keys of the `columns` table whose header it has."""

    problems: list[Problem]
    named_by_file: bool
    zone_assumed: bool
    matched: list[str]
    date_order: str = ""  # of its day and month, if its dates told them apart


def options_for(
    settings: Settings, kind: Kind, default_series: str, date_order: Any = None
) -> ReadOptions:
    """The options that a project's settings give a file of one kind.

    `date_order` is what the file was found to have before. The setting comes first.
    """
    section = getattr(settings, SECTIONS[kind][1:].partition(".")[0])
    date_order = settings.date_order or date_order or None
    shared = settings.timezone, date_order, default_series, settings.encoding
    return ReadOptions(kind, section.columns, *shared)


def unmatched(options: ReadOptions, matched: Iterable[str]) -> list[str]:
    """A sentence for each `columns` entry that no file matched, which is most likely a typo."""
    found = set(matched)
    return [
        tr(
            "{section} {key}: no file has the header {header}",
            section=SECTIONS[options.kind],
            key=key,
            header=" with ".join(map(repr, entry.headers)),
        )
        for key, entry in options.columns.entries().items()
        if key not in found
    ]
