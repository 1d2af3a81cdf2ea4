"""Long tables of tag, time and value: which tag is which quantity, and of which terminal."""

import re
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa

from spanwatch.errors import Refused
from spanwatch.exports import limits
from spanwatch.exports.fields import Candidate, Field, choose
from spanwatch.exports.grid import Grid, tidy
from spanwatch.exports.headers import Meaning, named_meaning, recognise, spelling
from spanwatch.exports.layout import Layout, require_readings
from spanwatch.exports.options import ReadOptions
from spanwatch.exports.problems import quote
from spanwatch.exports.quantities import QUANTITIES
from spanwatch.exports.vocabulary import BARE_TEMPERATURE_TIER

_SUFFIX = re.compile(r"(?i)[.:/_](pv|val|value|meas|av|cv)$")
_SOMETHING_ELSE = re.compile(
    r"(?i)(?<![a-z])(batt(ery)?|panel|logger|cabinet|oil|transformer|xfmr|soil|cpu|dew ?point"
    r"|design|limit|alarm|rated|setpoint|forecast|max|min)$"
)


class Tag(NamedTuple):
    """`terminal` is the part of the tag before its quantity, where that names a terminal."""

    source: Field
    terminal: str


def place_tags(grid: Grid, layout: Layout, options: ReadOptions) -> dict[str, Tag]:
    """The tags that are used. Fills in the layout's `tags` and `choice`."""
    units = _tags_with_units(grid, layout)
    tags = list(units)
    groups: dict[str, list[Candidate]] = {}
    for index, tag in enumerate(tags):
        if found := _meaning(tag, layout, options):
            groups.setdefault(found[0], []).append(Candidate(index, tag, found[1], units[tag]))
    placed: dict[str, Tag] = {}
    for terminal, candidates in _by_terminal(groups, layout, options).items():
        choice = choose(candidates, options, [])
        placed |= {source.header: Tag(source, terminal) for source in choice.fields}
        layout.choice.fields += choice.fields
        layout.choice.passed_over |= choice.passed_over
        layout.choice.unplaced |= choice.unplaced
        layout.choice.doubts += choice.doubts
        layout.choice.faults += choice.faults
    layout.tags = tags
    try:
        require_readings(layout.choice, tags, options)
    except Refused as fault:
        raise type(fault)(fault.cause, layout.first_line) from None
    return placed


def _tags_with_units(grid: Grid, layout: Layout) -> dict[str, str]:
    used = [layout.labels[key] for key in ("tag", "unit") if key in layout.labels]
    heading = spelling(layout.header.cells[used[0]])
    units: dict[str, str] = {}
    for batch in grid.batches(layout.header, layout.first_line, layout.used()):
        cells = [batch.columns[index].cast(pa.string()).fill_null("") for index in used]
        table = pa.table(cells, names=list(map(str, used)))
        pairs = table.group_by(table.column_names, use_threads=False).aggregate([])
        for row in zip(*pairs.to_pydict().values(), strict=True):
            tag, unit = tidy(row[0]), tidy(row[1]) if len(row) > 1 else ""
            if not tag or spelling(tag) == heading:
                continue
            if unit and units.get(tag) and spelling(units[tag]) != spelling(unit):
                raise Refused(
                    f"the tag {quote(tag)} is in both {quote(units[tag])} and {quote(unit)}; "
                    "export each unit's rows as a file of their own",
                    int(batch.lines[cells[1].index(row[1]).as_py()]),
                )
            units[tag] = unit or units.get(tag, "")
        if len(units) > limits.TAGS:
            raise Refused(f"has more than the limit of {limits.TAGS:,} tags", int(batch.lines[-1]))
    return dict(sorted(units.items()))


def _meaning(tag: str, layout: Layout, options: ReadOptions) -> tuple[str, Meaning] | None:
    """A tag's prefix, and the meaning of the longest ending that has one."""
    endings = [
        (text[: start.start()], text[start.end() :])
        for text in dict.fromkeys((tag, _SUFFIX.sub("", tag)))
        for start in re.finditer(r"^|[.:/\\_\s-]+", text[: limits.NAME_CHARACTERS])
    ]
    for key, entry in options.columns.entries().items():
        for prefix, ending in endings if key in QUANTITIES else ():
            if spelling(ending) == spelling(entry.headers[0]):
                layout.matched.add(key)
                return prefix, named_meaning(ending, key, options.kind)
    for prefix, ending in endings:
        meaning = recognise(ending, options.kind)
        if meaning is None or meaning.key not in QUANTITIES:
            continue
        if meaning.key in options.columns.switched_off() or _SOMETHING_ELSE.search(prefix):
            return None
        bare = meaning.key == "air_temp" and meaning.tier == BARE_TEMPERATURE_TIER
        if bare and prefix and options.kind == "thermal":
            # LINE4.TEMP is more likely the conductor's than the air's.
            if not re.search(r"(?i)wx|weather|met|amb|air", prefix):
                return None
            meaning = replace(meaning, tier=0)
        return prefix, meaning
    return None


def _by_terminal(
    groups: dict[str, list[Candidate]], layout: Layout, options: ReadOptions
) -> dict[str, list[Candidate]]:
    everything = [candidate for group in groups.values() for candidate in group]
    if options.kind == "forecast" and len(groups) > 1:
        return groups
    if options.kind != "icing":
        return {"": everything}
    terminals = {
        prefix: group
        for prefix, group in groups.items()
        if any(candidate.meaning.key in ("thickness", "tension") for candidate in group)
    }
    return {next(iter(terminals)): everything} if len(terminals) == 1 else terminals
