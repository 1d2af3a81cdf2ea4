"""`spanwatch inspect`: how a file would be read, and the settings for what could not be placed."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np

from spanwatch.arrays import as_datetime
from spanwatch.errors import Refused
from spanwatch.exports.advice import OFFER
from spanwatch.exports.columns.precipitation import NAMES
from spanwatch.exports.columns.quantities import (
    COLUMNS,
    FLOW,
    KEYS_BY_KIND,
    POWERS,
    QUANTITIES,
    WIND_PARTS,
)
from spanwatch.exports.columns.units import units_of
from spanwatch.exports.files import stem
from spanwatch.exports.formats.layout import Layout
from spanwatch.exports.options import SECTIONS, Kind, options_for, unmatched
from spanwatch.exports.reader import Reader
from spanwatch.settings.project import Settings

_OWN_KEYS: dict[Kind, set[str]] = {
    "icing": {"thickness", "tension", "ice_load", "swing", "tilt"},
    "thermal": {"current", *POWERS, "conductor_temp"},
    "forecast": set(),
}
_KINDS = {"icing": "an icing export", "thermal": "a thermal log", "forecast": "a weather forecast"}
_MOST_TABLES, _MOST_COLUMNS, _MOST_SERIES, _MOST_PROBLEMS = 5, 80, 12, 20


@dataclass
class _Findings:
    reader: Reader
    refusal: Refused | None = None
    series: list[str] = field(default_factory=list)
    missing: Counter[str] = field(default_factory=Counter)
    ranges: dict[str, list[float]] = field(default_factory=dict)  # the ends of each part's


def describe(path: Path, settings: Settings, kind: Kind | None = None) -> tuple[str, bool]:
    """Plain text for the user, and whether the file can be read. It guesses a missing `kind`."""
    found = _read(path, settings, kind) if kind else _likeliest(path, settings)
    options, layouts = found.reader.state.options, found.reader.layouts
    lines = [f"{path.name}, read as {_KINDS[options.kind]}"]
    # A refusal comes from the last table that was opened.
    shown = layouts[-1:] if found.refusal else layouts[:_MOST_TABLES]
    for layout in shown:
        lines += ["", *_layout(layout)]
    if len(layouts) > len(shown):
        lines += ["", f"The file has {len(layouts) - len(shown):,} more tables."]
    if found.refusal:
        lines += ["", f"Refused: {Refused(found.refusal.cause, found.refusal.line, path.name)}"]
    else:
        lines += ["", *_readings(found, settings), "", *_problems(found)]
    if shown and (paste := list(_settings(shown[0], found))):
        lines += ["", "To paste into spanwatch.toml (fill in the lines that apply):", "", *paste]
    # Control characters in a user's file must not reach the terminal.
    text = ("".join(c if c.isprintable() else " " for c in line).rstrip() for line in lines)
    return "\n".join(text), found.refusal is None


def _likeliest(path: Path, settings: Settings) -> _Findings:
    """The file read as the first kind whose own columns it has."""
    tried = {}
    for kind, own in _OWN_KEYS.items():
        tried[kind] = found = _read(path, settings, kind)
        for layout in found.reader.layouts:
            keys = {one.key for one in layout.choice.fields} | layout.choice.unplaced
            if own & keys or layout.issued:
                return found
    has_weather = any(layout.choice.fields for layout in tried["thermal"].reader.layouts)
    return tried["thermal" if has_weather else "icing"]


def _read(path: Path, settings: Settings, kind: Kind) -> _Findings:
    options, zone = options_for(settings, kind, stem(path)), ZoneInfo(settings.zone)
    found = _Findings(Reader(path, options))
    try:
        for rows in found.reader.rows():
            found.series += [_span(r.names[0], r.columns["time"], zone) for r in rows.each_run()]
            for column in (column for column in rows.columns if column in COLUMNS):
                values, ends = rows.columns[column], found.ranges.setdefault(column, [])
                filled = values[~np.isnan(values)]
                ends += [filled.min(), filled.max()] if len(filled) else []
                found.missing[column] += len(values) - len(filled)
    except Refused as refusal:
        found.refusal = refusal
    return found


def _span(name: str, time: np.ndarray, zone: ZoneInfo) -> str:
    def local(moment: int) -> datetime:
        return as_datetime(moment).astimezone(zone).replace(microsecond=0, tzinfo=None)

    text = f"{name}: {len(time):,} rows from {local(time.min())} to {local(time.max())}"
    steps = np.diff(np.unique(time))
    if not len(steps):
        return text
    step = timedelta(microseconds=float(np.median(steps))).total_seconds()
    units = (("day", 86400), ("h", 3600), ("min", 60), ("s", 1))
    unit, size = next((one for one in units if step >= one[1]), units[-1])
    return f"{text}, step {step / size:.3g} {unit}"


def _layout(layout: Layout) -> Iterator[str]:
    yield f"Form: {layout.form}" + (f", in {layout.part}" if layout.part else "")
    if layout.provider.name:
        yield f"Provider: {layout.provider.name}"
    yield f"Header row: line {layout.header.line}; data from line {layout.first_line}"
    roles = _roles(layout)
    headers = [header or "(no header)" for header in layout.header.cells]
    recognised = [(headers[index], role) for index, role in sorted(roles.items())]
    names = layout.tags if layout.is_long else headers
    for source in layout.choice.fields:
        unit = source.unit.name + " per row" * source.unit.per_row
        stated = "" if source.unit_stated else " (assumed)"
        recognised.append((names[source.index], f"{source.key}, in {unit}{stated}"))
    yield "Columns recognised:"
    yield from _aligned(recognised)
    ignored = [(names[i], layout.choice.passed_over.get(i, "")) for i in _unused(layout, roles)]
    if ignored:
        yield "Tags ignored:" if layout.is_long else "Columns ignored:"
        yield from _aligned(ignored)


def _roles(layout: Layout) -> dict[int, str]:
    roles = {index: key for key, index in layout.labels.items()}
    roles |= dict.fromkeys(layout.flags, "quality")
    for key, spec in (("time", layout.time), ("issued", layout.issued)):
        for role, index in spec.parts.items() if spec else ():
            roles[index] = key if role == "stamp" else f"{key} ({role.replace('_', ' ')})"
    return roles


def _unused(layout: Layout, roles: dict[int, str]) -> list[int]:
    used = {source.index for source in layout.choice.fields}
    if layout.is_long:
        return [index for index in range(len(layout.tags)) if index not in used]
    filled = [i for i, header in enumerate(layout.header.cells) if header or any(layout.samples[i])]
    return [index for index in filled if index not in used and index not in roles]


def _aligned(pairs: list[tuple[str, str]]) -> Iterator[str]:
    width = min(40, max((len(name) for name, _ in pairs), default=0))
    return _first([f"{name[:120]:{width}}  {text}" for name, text in pairs], _MOST_COLUMNS)


def _first(lines: list[str], most: int) -> Iterator[str]:
    yield from (f"  {line}" for line in lines[:most])
    if len(lines) > most:
        yield f"  and {len(lines) - most:,} more"


def _readings(found: _Findings, settings: Settings) -> Iterator[str]:
    state = found.reader.state
    notes = [f"shown in {settings.zone}"]
    if state.order.chosen:
        notes.append(f"dates are {state.order.chosen}")
    if state.zone_assumed:
        notes.append("the file gives no zone, so UTC is assumed until timezone is set")
    yield f"Time span ({'; '.join(notes)}):"
    yield from _first(found.series, _MOST_SERIES)
    yield "Values, as they will be stored:"
    values = []
    for column, ends in found.ranges.items():
        span, missing = "none", found.missing[column]
        if ends:
            low, high = min(ends), max(ends)
            span = f"{low:.6g} to {high:.6g}"
            if column == "precipitation_type":
                span = "kinds such as " + " and ".join(dict.fromkeys(NAMES[k] for k in (low, high)))
        values.append((column, f"{span}; {missing:,} missing" if missing else span))
    yield from _aligned(values)


def _problems(found: _Findings) -> Iterator[str]:
    problems = [str(Refused(text, line)) for line, text in found.reader.state.log.problems()]
    yield "Problems:" if problems else "Problems: none"
    yield from _first(problems, _MOST_PROBLEMS)
    for text in unmatched(found.reader.state.options, found.reader.summary().matched):
        yield f"Not in this file: {text.replace(': no file has the header', ',')}"


def _settings(layout: Layout, found: _Findings) -> Iterator[str]:
    """Valid TOML. All is in comments, and what cannot be known is in angle brackets."""
    options, choice, log = found.reader.state.options, layout.choice, found.reader.state.log
    texts = [found.refusal.cause] if found.refusal else [text for _, text in log.problems()]
    offers = [OFFER.search(text) for text in (*texts, *choice.faults, *choice.left_out)]
    entries = {offer[2]: f"# {offer[1]}" for offer in reversed(offers) if offer}
    names = layout.tags if layout.is_long else layout.header.cells
    unused = _unused(layout, _roles(layout))
    spare = [names[index] for index in unused if index not in choice.passed_over]
    if not layout.time:
        entries.setdefault("time", '# time = "<header of the time>"')
    for key in KEYS_BY_KIND[options.kind]:
        quantity = QUANTITIES[key]
        wanted = key in choice.unplaced or (
            spare and not (key in FLOW or quantity.column in WIND_PARTS)
        )
        if wanted and key not in {source.key for source in choice.fields}:
            unit, *others = (unit.name for unit in units_of(quantity.dimension))
            entry = f'{{ name = "<header of the {quantity.label}>", unit = "{unit}" }}'
            entries.setdefault(key, f"# {key} = {entry}  # or {', '.join(others)}")
    if options.kind == "icing" and spare and "terminal" not in layout.labels:
        entries["terminal"] = '# terminal = "<header of the terminal>"'
    if entries:
        yield SECTIONS[options.kind]
        if spare:
            listed = ", ".join(json.dumps(name, ensure_ascii=False) for name in spare[:20])
            yield f"# Not placed: {listed}" + (", ..." if len(spare) > 20 else "")
        yield from entries.values()
