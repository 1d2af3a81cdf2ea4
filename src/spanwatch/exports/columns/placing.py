"""What each column of a table is for."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from spanwatch.errors import Refused
from spanwatch.exports.columns import positions, vocabulary
from spanwatch.exports.columns.fields import Candidate, Choice, choose, suggest
from spanwatch.exports.columns.headers import (
    Meaning,
    as_flag,
    meaning_of,
    named_meaning,
    spelling,
    split_brackets,
)
from spanwatch.exports.columns.historian import place_tags
from spanwatch.exports.columns.quality import Flag
from spanwatch.exports.columns.quantities import ICE, QUANTITIES
from spanwatch.exports.columns.units import compact, find_unit
from spanwatch.exports.formats.grid import Grid, find_header, looks_like_data
from spanwatch.exports.formats.layout import STATISTICS, Layout, NoReadings, rows_around, scorer
from spanwatch.exports.options import SECTIONS, ReadOptions
from spanwatch.exports.problems import quote
from spanwatch.exports.stated import legend, zone_in, zones_above
from spanwatch.exports.times.timecolumns import TimeColumns, describe_time, find_time, named_time
from spanwatch.exports.times.zones import placed

_TITLE_UNIT = re.compile(
    r"(?i)(?:\bunits?\s*[:：=,]|单位\s*[:：,]?|\b(?:values|thickness) in)\s*(\S+)"
)
_UTC = ("UTC", "GMT")
_TAG = re.compile(r"\w[.:|\\][A-Za-z]|^[A-Z\d]+[_-][A-Z\d_-]+$")


def lay_out(grid: Grid, options: ReadOptions) -> Layout:
    """The layout as far as it can be told; `fault` says why the table cannot be read, if so."""
    header = grid.header or find_header(grid.head, scorer(options))[1]
    if header is None:
        cause = "has no header row above its data" if grid.head else "is empty"
        raise NoReadings(cause, grid.head[0].line if grid.head else 1)
    layout = rows_around(grid, header, options)
    try:
        _place_columns(grid, layout, options)
    except Refused as fault:
        layout.fault = type(fault)(fault.cause, fault.line or header.line)
    return layout


def _place_columns(grid: Grid, layout: Layout, options: ReadOptions) -> None:
    headers, choice, provider = layout.header.cells, layout.choice, layout.provider
    named = _named_columns(layout, options)
    if provider.refuse and not ("time" in named and options.columns.entries()["time"].timezone):
        raise Refused(provider.refuse)
    taken = {column for columns in named.values() for column in columns}
    off = {"terminal" if key == "site" else key for key in options.columns.switched_off()}
    closed = named.keys() | off
    known = [meaning_of(header, options.kind, provider) for header in headers]
    # A column that the settings place, or a key that they fill, is not open to guessing.
    meanings = [
        Meaning("", 0) if index in taken or (meaning and meaning.key in closed) else meaning
        for index, meaning in enumerate(known)
    ]
    _place_labels(layout, named, meanings)
    columns = list(zip(range(len(headers)), headers, layout.units, strict=True))
    tags = [one for one in columns if not known[one[0]] and _TAG.search(one[1])]
    if not layout.is_long:
        candidates = _candidates(layout, named, known, meanings)
        # Headers are tags unless one is an ordinary name of a quantity.
        if tags and {one.index for one in candidates} <= {index for index, _, _ in tags}:
            place_tags(choice, tags, layout.matched, options)
        else:
            choose(choice, candidates, options, _hints(layout))
        layout.labels.pop("unit", None)
    if not any(one.key == "conductor_temp" for one in choice.fields):
        layout.labels.pop("sensor", None)
    try:
        _place_times(layout, named, known, meanings, options)
    except Refused:
        # What was taken for the header is a line of facts, if the data has far more cells.
        if len(grid.head[-1].cells) > 1.5 * len(headers) and looks_like_data(grid.head[-1].cells):
            raise NoReadings("has no header row above its data") from None
        raise
    if layout.is_long:
        columns = _tags_with_units(grid, layout)
        layout.tags = [tag for _, tag, _ in columns]
        place_tags(choice, columns, layout.matched, options)
    if "quality" not in off:
        _place_flags(layout, named)
    for index, header, _ in columns:
        if (why := provider.unused.get(compact(header))) and index not in taken:
            choice.passed_over[index] = why
            choice.left_out.append(f"{quote(header)} is {why}")
    known_ones = {*choice.passed_over, *(one.index for one in choice.fields)}
    known_ones |= set() if layout.is_long else set(layout.used())
    suggest(choice, [one for one in columns if one[0] not in known_ones], options)
    _require_readings(choice, layout.tags or headers, options)


def _tags_with_units(grid: Grid, layout: Layout) -> list[tuple[int, str, str]]:
    used = [layout.labels[key] for key in ("tag", "unit") if key in layout.labels]
    units: dict[str, str] = {}
    for tag, unit, *_ in ((*row, "") for row in layout.distinct(grid, used)):
        if unit and units.get(tag) and spelling(units[tag]) != spelling(unit):
            raise Refused(
                f"the tag {quote(tag)} is in both {quote(units[tag])} and {quote(unit)}; "
                "export each unit's rows as a file of their own"
            )
        if tag and spelling(tag) != spelling(layout.header.cells[used[0]]):
            units[tag] = unit or units.get(tag, "")
    return [(index, tag, units[tag]) for index, tag in enumerate(sorted(units))]


def _place_flags(layout: Layout, named: dict[str, list[int]]) -> None:
    headers = layout.header.cells
    read = [layout.labels["value"]] if layout.is_long else [f.index for f in layout.choice.fields]
    stems = {compact(n): i for i in read for n in (headers[i], split_brackets(headers[i])[0])}
    counts = Counter(headers)
    for index, header in enumerate(headers):
        role, stem = as_flag(header) or ("", "")
        role, stem = ("named", "") if index in named.get("quality", ()) else (role, stem)
        # A name that is repeated follows each column that it speaks of.
        of = stems.get(stem) if stem else index - 1 if counts[header] > 1 else None
        if role and (of is not None or not stem) and (compact(header) != "flag" or layout.is_long):
            layout.flags[index] = Flag(header, role, of)


def _named_columns(layout: Layout, options: ReadOptions) -> dict[str, list[int]]:
    """The columns of the `columns` entries whose headers are all in this table."""
    headers = layout.header.cells
    named = {}
    for key, entry in options.columns.entries().items():
        found = [matching(header, headers) for header in entry.headers]
        if not all(found):
            continue
        for first, *others in found:
            if any(layout.samples[other] != layout.samples[first] for other in others):
                raise Refused(f"has two columns headed {quote(headers[first])}; rename one")
        layout.matched.add(key)
        named["terminal" if key == "site" else key] = [columns[0] for columns in found]
    return named


def matching(wanted: str, headers: Sequence[str]) -> list[int]:
    """Where a header from the settings stands: exactly, or else in another case or spacing."""
    for same in (str, spelling, compact):
        if found := [i for i, header in enumerate(headers) if same(header) == same(wanted)]:
            return found if same(wanted) or same is str else []
    return []


def _place_labels(
    layout: Layout, named: dict[str, list[int]], meanings: Sequence[Meaning | None]
) -> None:
    for key in vocabulary.DATA["labels"]:
        ranked = sorted(
            (not any(layout.samples[index]), meaning.tier, index)
            for index, meaning in enumerate(meanings)
            if meaning and meaning.key == key
        )
        if key in named or ranked:
            layout.labels[key] = named[key][0] if key in named else ranked[0][2]
    if not {"latitude", "longitude"} <= layout.labels.keys():
        layout.labels = {k: i for k, i in layout.labels.items() if k not in positions.KEYS}
    measured = any(m and m.key in QUANTITIES for m in meanings) or named.keys() & QUANTITIES.keys()
    if not {"tag", "value"} <= layout.labels.keys() or (measured and "tag" not in named):
        for key in ("tag", "value"):
            layout.labels.pop(key, None)
    for index, header in enumerate(layout.header.cells):
        if compact(header) in layout.provider.skip:
            layout.labels["report"] = index


def _candidates(
    layout: Layout,
    named: dict[str, list[int]],
    known: Sequence[Meaning | None],
    meanings: Sequence[Meaning | None],
) -> list[Candidate]:
    headers = layout.header.cells
    found = {index: m for index, m in enumerate(meanings) if m and m.key in QUANTITIES}
    for row in layout.preamble:
        if row.line > layout.header.line and set(map(compact, row.cells)) <= STATISTICS:
            for index, cell in enumerate(row.cells):
                if index in found and compact(cell) in vocabulary.EXTREME:
                    found[index] = replace(found[index], extreme=True)
    for key in named.keys() & QUANTITIES.keys():
        index = named[key][0]
        found[index] = named_meaning(headers[index], key, known[index])
    cells = {index: _unit_cell(layout, index, meaning) for index, meaning in found.items()}
    return [Candidate(i, headers[i], found[i], cells[i], layout.samples[i]) for i in sorted(found)]


def _unit_cell(layout: Layout, index: int, meaning: Meaning) -> str:
    """A column's unit from below its header, from a column of units, or from above."""
    headers, quantity = layout.header.cells, QUANTITIES[meaning.key]
    if layout.units[index] or meaning.unit:
        return layout.units[index]
    beside = compact("".join(headers[index + 1 : index + 2]))
    if beside in (compact(headers[index]) + ending for ending in ("unit", "units", "uom")):
        return " and ".join(sorted(set(layout.samples[index + 1]) - {""}))
    said = [row.cells[index] for row in layout.titles[-1:] if len(row.cells) == len(headers)]
    said += legend(layout.titles, headers[index])
    said += legend(layout.titles, quantity.label.removeprefix("air "))
    return next((text for text in said if find_unit(text, quantity.dimension)), "")


def _hints(layout: Layout) -> list[str]:
    rows = layout.titles
    hints = _TITLE_UNIT.findall("\n".join(", ".join(filter(None, row.cells)) for row in rows))
    return hints + (layout.samples[layout.labels["unit"]] if "unit" in layout.labels else [])


def _zone(layout: Layout, label: str, options: ReadOptions) -> str | None:
    """The header's word comes first, then a title's, the provider's, and last the project's."""
    provider, project = layout.provider, options.timezone
    zones = zones_above(layout.titles)
    if len(set(zones.values())) > 1 and "terminal" in layout.labels:
        layout.site_zones = zones
    title = next(iter(zones.values()), "")
    stated = zone_in(label) or ("" if "local" in label.lower() and title in _UTC else title)
    if stated == "LST" and title not in ("", "LST", *_UTC) and not title.startswith("?"):
        project = placed(title, project)
    if stated.startswith("?"):
        layout.assumed.append(f"the zone {quote(stated[1:])} means {project or 'UTC'}")
        return project
    if not stated and provider.zone_is_default and project not in (None, provider.zone):
        layout.assumed.append(f"times are in {provider.zone}, the default of {provider.name}")
    stated = stated or provider.zone or ""
    if stated == "LST":
        layout.assumed.append(f"local standard time is that of {project or 'UTC'}")
    return placed(stated, project) if stated else project


def _place_times(
    layout: Layout,
    named: dict[str, list[int]],
    known: Sequence[Meaning | None],
    meanings: Sequence[Meaning | None],
    options: ReadOptions,
) -> None:
    headers, samples = layout.header.cells, layout.samples

    def described(key: str, parts: dict[str, int]) -> TimeColumns:
        label = " ".join(f"{headers[i]} {layout.units[i]}" for r, i in parts.items() if r != "zone")
        explains = re.compile(rf"(?i)\W*{re.escape(label.strip())} *[:=].*\((.*)\)$")
        label += "".join(f" {m[1]}" for row in layout.titles if (m := explains.match(row.cells[0])))
        zone = options.columns.entries()[key].timezone if key in named else None
        return describe_time(parts, label, samples, zone or _zone(layout, label, options))

    try:
        if "time" in named:
            parts = named_time(named["time"], known, samples)
        else:
            parts = find_time(headers, meanings, samples)
    except Refused as tie:
        raise Refused(f"{tie.cause} under {SECTIONS[options.kind]}") from None
    if not any(map(any, samples)):
        raise NoReadings("has no readings below its header")
    roles = parts.keys()
    dated = "year" in roles and ("day_of_year" in roles or {"month", "day"} <= roles)
    if not (dated or roles & {"stamp", "date"}):
        raise (Refused if layout.choice.fields else NoReadings)(
            f"no column of dates and times was found among {_listed(headers)}; name it as time "
            f"under {SECTIONS[options.kind]}"
        )
    layout.time = described("time", parts)
    issued = [i for i, meaning in enumerate(meanings) if meaning and meaning.key == "issued"]
    if options.kind == "forecast" and (issued := named.get("issued", issued[:1])):
        layout.issued = described("issued", named_time(issued, known, samples))


def _require_readings(choice: Choice, headers: Sequence[str], options: ReadOptions) -> None:
    """Refuse a table whose columns are ambiguous, or that has none of use."""
    if choice.faults:
        raise Refused(choice.faults[0])
    keys, icing = {one.key for one in choice.fields}, options.kind == "icing"
    if keys & set(ICE) if icing else keys:
        return
    if choice.unplaced and choice.left_out and not keys:
        raise Refused(choice.left_out[0])
    wanted = {"icing": "ice thickness or tension", "thermal": "current, temperature or weather"}
    raise NoReadings(
        f"no {wanted.get(options.kind, 'weather')} was recognised among {_listed(headers)}; name "
        f"its column under {SECTIONS[options.kind]} (`spanwatch inspect` prints the lines)"
    )


def _listed(headers: Sequence[str]) -> str:
    return ", ".join(map(quote, headers[:12])) + (", ..." if len(headers) > 12 else "")
