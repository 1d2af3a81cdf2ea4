"""What each column of a table is for."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from spanwatch.errors import Refused
from spanwatch.exports.advice import setting
from spanwatch.exports.columns import positions, vocabulary
from spanwatch.exports.columns.fields import Candidate, Choice, Column, choose, suggest
from spanwatch.exports.columns.headers import (
    Meaning,
    as_flag,
    flow_by_unit,
    meaning_of,
    named_meaning,
    recognise,
    spelling,
    split_brackets,
)
from spanwatch.exports.columns.historian import place_tags
from spanwatch.exports.columns.quality import Flag
from spanwatch.exports.columns.quantities import FLOW, ICE, QUANTITIES, WEATHER
from spanwatch.exports.columns.units import UNIT_AFTER, compact, find_unit
from spanwatch.exports.formats.grid import Grid, find_header, looks_like_data
from spanwatch.exports.formats.layout import STATISTICS, Layout, NoReadings, rows_around, scorer
from spanwatch.exports.options import SECTIONS, ReadOptions
from spanwatch.exports.problems import quote
from spanwatch.exports.providers import identify
from spanwatch.exports.stated import legend, zone_in, zones_above
from spanwatch.exports.times.timecolumns import (
    TimeColumns,
    describe_time,
    find_time,
    named_time,
    shape,
)
from spanwatch.exports.times.zones import placed
from spanwatch.language import tr

_TITLE_UNIT = re.compile(
    r"(?i)(?:\bunits?\s*[:：=,]|单位\s*[:：,]?|\b(?:values|thickness) in)\s*(\S+)"
)
_UTC = ("UTC", "GMT")
_TAG = re.compile(r"\w[.:|\\][A-Za-z]|^[A-Z\d]+[_-][A-Z\d_-]+$")


def lay_out(grid: Grid, options: ReadOptions) -> Layout:
    """The layout as far as it can be told; `fault` says why the table cannot be read, if so."""
    header = grid.header or find_header(grid.head, scorer(options))[1]
    if header is None:
        cause = tr("has no header row above its data") if grid.head else tr("is empty")
        cause = identify((row.cells for row in grid.head[:1]), {}).refuse or cause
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
    known = [_meaning(layout, index, options) for index in range(len(headers))]
    # A column that the settings place, or a key that they fill, is not open to guessing.
    meanings = [
        Meaning("", 0) if index in taken or (meaning and meaning.key in closed) else meaning
        for index, meaning in enumerate(known)
    ]
    _place_labels(layout, named, meanings)
    columns = list(zip(range(len(headers)), headers, layout.units, strict=True))
    plain = {index for index, m in enumerate(known) if m and m.key not in FLOW}
    tags = [one for one in columns if one[0] not in plain and _TAG.search(one[1])]
    if not layout.is_long:
        candidates = _candidates(layout, named, known, meanings)
        # Headers are tags unless one is an ordinary name of a quantity.
        if tags and {one.index for one in candidates} <= {index for index, _, _ in tags}:
            place_tags(choice, tags, layout.matched, options)
        else:
            choose(choice, candidates, columns, options, _hints(layout))
        layout.labels.pop("unit", None)
    if not any(one.key == "conductor_temp" for one in choice.fields):
        layout.labels.pop("sensor", None)
    try:
        _place_times(layout, named, known, meanings, options)
    except Refused:
        # What was taken for the header is a line of facts, if the data has far more cells.
        if len(grid.head[-1].cells) > 1.5 * len(headers) and looks_like_data(grid.head[-1].cells):
            raise NoReadings(tr("has no header row above its data")) from None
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


def _meaning(layout: Layout, index: int, options: ReadOptions) -> Meaning | None:
    """Some headers, such as `Speed`, mean something only with the unit that stands below them."""
    header = layout.header.cells[index]
    if meaning := meaning_of(header, options.kind, layout.provider):
        return meaning
    unit = layout.units[index] or next(iter(_units_in_cells(layout, index)), "")
    return recognise(f"{header} {unit}", options.kind) if header and unit else None


def _units_in_cells(layout: Layout, index: int) -> list[str]:
    return [
        found["unit"] for cell in layout.samples[index] if (found := re.match(UNIT_AFTER, cell))
    ]


def _tags_with_units(grid: Grid, layout: Layout) -> list[Column]:
    used = [layout.labels[key] for key in ("tag", "unit") if key in layout.labels]
    units: dict[str, str] = {}
    for tag, unit, *_ in ((*row, "") for row in layout.distinct(grid, used)):
        if unit and units.get(tag) and spelling(units[tag]) != spelling(unit):
            cause = tr(
                "the tag {tag} is in both {units} and {unit}; export each unit's rows as a file of "
                "their own"
            )
            raise Refused(cause.format(tag=quote(tag), units=quote(units[tag]), unit=quote(unit)))
        if tag and spelling(tag) != spelling(layout.header.cells[used[0]]):
            units[tag] = unit or units.get(tag, "")
    return [(index, tag, units[tag]) for index, tag in enumerate(sorted(units))]


def _place_flags(layout: Layout, named: dict[str, list[int]]) -> None:
    headers, read = layout.header.cells, layout.value_columns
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
                cause = tr("has two columns headed {headers}; rename one")
                raise Refused(cause.format(headers=quote(headers[first])))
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
    measured = (
        any(m and m.key in QUANTITIES.keys() - FLOW for m in meanings)
        or named.keys() & QUANTITIES.keys()
    )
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
        found |= {index: named_meaning(headers[index], key, known[index]) for index in named[key]}
    cells = {index: _unit_cell(layout, index, meaning) for index, meaning in found.items()}
    return [Candidate(i, headers[i], found[i], cells[i], layout.samples[i]) for i in sorted(found)]


def _unit_cell(layout: Layout, index: int, meaning: Meaning) -> str:
    """A column's unit from below its header, a column of units, its cells or the lines above."""
    headers, quantity = layout.header.cells, QUANTITIES[meaning.key]
    if layout.units[index] or meaning.unit:
        return layout.units[index]
    beside = compact("".join(headers[index + 1 : index + 2]))
    if beside in (compact(headers[index]) + ending for ending in ("unit", "units", "uom")):
        return " and ".join(sorted(set(layout.samples[index + 1]) - {""}))
    said = _units_in_cells(layout, index)
    said += [row.cells[index] for row in layout.titles[-1:] if len(row.cells) == len(headers)]
    said += legend(layout.titles, headers[index])
    said += legend(layout.titles, quantity.label.removeprefix("air "))
    known = (text for text in said if find_unit(text, quantity.dimension) or flow_by_unit(text))
    return next(known, "")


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
        text = tr("the zone {stated} means {zone}", stated=quote(stated[1:]), zone=project or "UTC")
        layout.assumed.append(text)
        return project
    if not stated and provider.zone_is_default and project not in (None, provider.zone):
        text = tr("times are in {zone}, the default of {provider}")
        layout.assumed.append(text.format(zone=provider.zone, provider=provider.name))
    stated = stated or provider.zone or ""
    if stated == "LST":
        layout.assumed.append(tr("local standard time is that of {zone}", zone=project or "UTC"))
    # A file of weather alone is seldom from the user's own logger, whose clock the project's is.
    keys = {one.key for one in layout.choice.fields}
    is_local = "local" in label.lower() or project in (None, "UTC")
    if not (stated or is_local) and keys and keys <= {*WEATHER}:
        text = tr(
            "times are in {zone}, which the file does not say. Weather services often write UTC: "
            "if this one does, give time its name and timezone under {section}"
        )
        layout.assumed.append(text.format(zone=project, section=SECTIONS[options.kind]))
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
        label = " ".join(layout.heading(index) for role, index in parts.items() if role != "zone")
        explains = re.compile(rf"(?i)\W*{re.escape(label.strip())} *[:=].*\((.*)\)$")
        label += "".join(f" {m[1]}" for row in layout.titles if (m := explains.match(row.cells[0])))
        entries = options.columns.entries()  # an issue time is on the clock of the other times
        zone = next((entries[k].timezone for k in (key, "time") if k in named), None)
        return describe_time(parts, label, samples, zone or _zone(layout, label, options))

    try:
        if "time" in named:
            parts = named_time(named["time"], known, samples)
        else:
            parts = find_time(headers, meanings, samples)
    except Refused as tie:
        cause = tr("{cause} under {section}", cause=tie.cause, section=SECTIONS[options.kind])
        raise Refused(cause) from None
    if not any(map(any, samples)):
        raise NoReadings(tr("has no readings below its header"))
    issued = named.get("issued") or _first_with(meanings, "issued")
    if not parts and issued and (lead := _first_with(meanings, "lead")):
        parts = named_time(issued, known, samples) | {"lead": lead[0]}
    roles = parts.keys()
    dated = "year" in roles and ("day_of_year" in roles or {"month", "day"} <= roles)
    if not (dated or roles & {"stamp", "date"}):
        raise (Refused if layout.choice.fields else NoReadings)(
            tr(
                "no column of dates and times was found among {headers}; name it as time under "
                "{section}",
                headers=_listed(headers),
                section=SECTIONS[options.kind],
            )
        )
    layout.time = described("time", parts)
    if options.kind == "forecast" and issued:
        layout.issued = described("issued", named_time(issued, known, samples))
    elif options.kind == "forecast" and "issued" not in options.columns.switched_off():
        # Beside a lead time, the one time may be either; and an issue is what many rows share.
        likely = [parts["stamp"]] if "stamp" in parts and _first_with(meanings, "lead") else []
        likely += [
            index
            for index, cells in enumerate(samples)
            if index not in parts.values() and 2 * len(set(cells)) < len(cells)
        ]
        for index in [one for one in likely if shape(samples[one]) in ("stamp", "date")][-1:]:
            fix = setting(options, "issued", headers[index])
            layout.choice.may_be([headers[index]], tr("time of issue"), fix)


def _first_with(meanings: Sequence[Meaning | None], key: str) -> list[int]:
    return [index for index, meaning in enumerate(meanings) if meaning and meaning.key == key][:1]


def _require_readings(choice: Choice, headers: Sequence[str], options: ReadOptions) -> None:
    """Refuse a table whose columns are ambiguous, or that has none of use."""
    if choice.faults:
        raise Refused(choice.faults[0])
    keys, icing = {one.key for one in choice.fields}, options.kind == "icing"
    if keys & set(ICE) if icing else keys:
        return
    if choice.unplaced and choice.left_out and not keys:
        raise Refused(choice.left_out[0])
    wanted = {
        "icing": tr("ice thickness or tension"),
        "thermal": tr("current, temperature or weather"),
        "forecast": tr("weather"),
    }
    cause = tr(
        "no {wanted} was recognised among {headers}; name its column under {section} "
        "(`spanwatch inspect` prints the lines). If each row holds one quantity, name the "
        "columns of its name and its number as tag and value",
        wanted=wanted[options.kind],
        headers=_listed(headers),
        section=SECTIONS[options.kind],
    )
    raise NoReadings("; ".join([cause, *choice.left_out[:3]]))


def _listed(headers: Sequence[str]) -> str:
    return ", ".join(map(quote, headers[:12])) + (", ..." if len(headers) > 12 else "")
