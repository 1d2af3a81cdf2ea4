"""Choosing one column, and its unit, for each measured quantity."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from spanwatch.errors import Refused
from spanwatch.exports.advice import ask_for_unit, setting
from spanwatch.exports.columns.headers import (
    Meaning,
    default_unit,
    is_other_thing,
    named_meaning,
    words_of,
)
from spanwatch.exports.columns.quantities import (
    FLOW,
    ICE,
    KEYS_BY_KIND,
    POWERS,
    QUANTITIES,
    WEATHER,
)
from spanwatch.exports.columns.units import Unit, compact, find_unit
from spanwatch.exports.columns.vocabulary import DATA, PATTERNS
from spanwatch.exports.options import SECTIONS, ReadOptions
from spanwatch.exports.problems import quote
from spanwatch.language import tr

# Both chains run without these, so an ambiguous one costs the column and not the file.
DISPENSABLE = set(WEATHER) - {"air_temp", "wind_speed", "wind_direction"}
# Patterns for units that no setting can turn into a key's, each with the key that they belong to.
_MISTAKEN = {
    "tension": {"per_length": "ice_load"},
    "current": {"watts": "power", "vars": "reactive_power", "volt_amperes": "apparent_power"},
}
_WAYS_TO_CURRENT = {
    "current": (),
    "apparent_power": ("voltage",),
    "power": ("reactive_power", "voltage"),
}
_MOST_RIVALS = 8
_PHASE_MARKS = ("abc", "rst", "ryb", "uvw")
_NO_UNIT = {"", "none", "na", "unitless"}

Column = tuple[int, str, str]  # a column's or a tag's index, header and unit


@dataclass(frozen=True)
class Candidate:
    """A column, or a historian's tag, whose header names a quantity."""

    index: int
    header: str
    meaning: Meaning
    unit_cell: str = ""
    sample: Sequence[str] = ()
    terminal: str = ""  # the start of a tag


@dataclass(frozen=True)
class Field:
    index: int
    header: str
    key: str
    unit: Unit
    unit_stated: bool
    from_settings: bool
    form: str  # `phase N` of a flow; of an amount `row`, `total` if so headed, or a provider's
    terminal: str

    @property
    def column(self) -> str:
        return QUANTITIES[self.key].column + (self.form and f":{self.form}")


@dataclass
class Choice:
    """`left_out` are quantities that a setting would bring in; `faults` refuse the file."""

    fields: list[Field] = field(default_factory=list)
    passed_over: dict[int, str] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    unplaced: set[str] = field(default_factory=set)  # keys whose column is there, but not read

    def may_be(self, headers: Sequence[str], label: str, fix: str) -> None:
        """Mention columns that are not read as what they may be."""
        names = ", ".join(map(quote, headers[:4]))
        text = tr("{names} may be the {label}; if so, {fix}", names=names, label=label, fix=fix)
        self.left_out.append(text)


def choose(
    choice: Choice,
    candidates: Sequence[Candidate],
    columns: Sequence[Column],
    options: ReadOptions,
    hints: Sequence[str] = (),
) -> None:
    """Add one terminal's fields, of all `columns`. `hints` are units that the file states."""
    keys = _needed(candidates)
    for key, quantity in QUANTITIES.items():
        rivals = sorted((c for c in candidates if c.meaning.key == key), key=_rank)
        for rival in rivals:
            why = f"another {quantity.label}" if key in keys else "not needed"
            why = "no plain reading" if rival.meaning.extreme else why
            unit = find_unit(rival.unit_cell, quantity.dimension) or rival.meaning.unit
            choice.passed_over[rival.index] = f"{why}, in {unit.name}" if unit else why
        if key not in keys:
            if rivals and (key in WEATHER or (key in POWERS and keys.isdisjoint(_WAYS_TO_CURRENT))):
                text = tr("{name} is no plain {label}")
                choice.left_out.append(
                    text.format(name=quote(rivals[0].header), label=quantity.label)
                )
            continue
        best, *phases = _with_its_like(rivals, columns, options)
        spare = "thickness" in keys and key in ("tension", "ice_load", "swing", "tilt")
        spare |= "tension" in keys and key == "ice_load"
        taken = {one.index for one in (best, *phases)}
        tied = [c for c in rivals if c.index not in taken and _ties_with(best, c, bool(phases))]
        if key == "current" and len(phases) == 1 and not best.meaning.named:
            tied += phases  # A and B may as well be two circuits
        try:
            _refuse_tie(best, tied, options)
            _refuse_bare_temperature(best, keys, options)
            fields = [_with_unit(one, options, hints) for one in (best, *phases)]
            if phases:
                fields = [replace(one, form=f"phase {n}") for n, one in enumerate(fields)]
            choice.fields += fields
            for index in taken:
                choice.passed_over.pop(index, None)
            if key == "current" and not phases and (others := _other_phases(best.header, columns)):
                headers = [best.header, *(header for _, header, _ in others)]
                fix = setting(options, key, headers)
                choice.may_be(headers[1:], tr("current of other phases"), fix)
        except Refused as refusal:
            choice.passed_over |= {} if tied else {best.index: refusal.cause.partition(";")[0]}
            choice.unplaced.add(key)
            optional = (*(WEATHER if tied else DISPENSABLE), *FLOW)
            if best.meaning.named or not (spare or key in optional):
                choice.faults.append(refusal.cause)
            elif tied or not spare:
                choice.left_out.append(refusal.cause)


def _needed(candidates: Sequence[Candidate]) -> set[str]:
    """The keys that have a plain column. Of the ways to the current, the most direct is taken."""
    keys = {c.meaning.key for c in candidates if not c.meaning.extreme}
    named = {c.meaning.key for c in candidates if c.meaning.named}
    way = next(
        (key for ours in (named, keys) for key in _WAYS_TO_CURRENT if key in ours), "current"
    )
    return keys - ({"current", *FLOW} - {way, *_WAYS_TO_CURRENT[way]})


def _with_its_like(
    rivals: Sequence[Candidate], columns: Sequence[Column], options: ReadOptions
) -> list[Candidate]:
    """The best column, with a current's other phases or a power's other direction."""
    best, key = rivals[0], rivals[0].meaning.key
    if best.meaning.named:  # More than are listed are several lines' tags that end alike.
        return [c for c in rivals if c.meaning.named][: len(options.columns.entries()[key].headers)]
    if key in POWERS:
        words = [sorted(re.findall(r"\w+", one.header)) for one in rivals]
        return [one for one, own in zip(rivals, words, strict=True) if own == words[0]]
    for one in rivals[:_MOST_RIVALS] if key == "current" else ():
        if not one.meaning.extreme and (others := _other_phases(one.header, columns)):
            return [one] + [
                replace(one, index=i, header=h, unit_cell=u or one.unit_cell) for i, h, u in others
            ]
    return [best]


def _other_phases(header: str, columns: Sequence[Column]) -> list[Column]:
    """The columns whose headers differ from this one only in the mark of a phase, as Ia and Ib."""
    # A mark before the last dot or backslash of a tag is that of a line or a bay.
    start = max((found.end() for found in re.finditer(r"[.\\](?!(?i:pv|val))", header)), default=0)
    for at in range(start, len(header)):
        mark = "([^neg0])"  # not the neutral's or the earth's
        like = re.compile(f"{re.escape(header[:at])}{mark}{re.escape(header[at + 1 :])}", re.I)
        found = {m[1].lower(): one for one in columns if (m := like.fullmatch(one[1]))}
        if re.search(r"(?i)(line|circuit|ckt|bay|feeder)\W?_?$", header[:at]):
            continue
        lettered = len(found) > 1 and any(found.keys() <= set(marks) for marks in _PHASE_MARKS)
        if header[at].lower() in found and (lettered or found.keys() == set("123")):
            return [one for one in found.values() if one[1] != header]
    return []


def suggest(choice: Choice, unused: Sequence[Column], options: ReadOptions) -> None:
    """Mention the unknown columns that resemble a missing quantity."""
    had = {one.key for one in choice.fields} | choice.unplaced | options.columns.switched_off()
    had |= {"wind_speed", "wind_direction"} if "wind_u" in had else set()
    had |= {"current"} if had & {*POWERS} else set()
    had |= {"tension"} if "thickness" in had else set()
    had |= set(ICE) if "ice_load" in had else set()
    plain = [
        (header, words, unit, index)
        for index, header, unit in unused
        if not (PATTERNS["no_reading"].search(words := words_of(header)) or is_other_thing(header))
    ]
    for key in (k for k in KEYS_BY_KIND[options.kind] if k in DATA["resembles"] and k not in had):
        quantity = QUANTITIES[key]
        alike = [one for one in plain if re.search(DATA["resembles"][key], one[1])]
        for header, words, cell, index in alike[:1]:
            unit = find_unit(cell, quantity.dimension) or named_meaning(header, key, None).unit
            if PATTERNS["running_total"].search(words):
                choice.passed_over[index] = "a running total"
                choice.left_out.append(tr("{header} is a running total", header=quote(header)))
                continue
            sure = unit and len(alike) == 1
            fix = setting(options, key, header) if sure else ask_for_unit(options, key)
            choice.may_be([one[0] for one in alike], quantity.label, fix)


def _rank(candidate: Candidate) -> tuple[int, ...]:
    m = candidate.meaning
    per_row = bool(m.key == "irradiance" and m.unit and m.unit.per_row)
    return m.extreme, m.odd_unit is not None, not m.provider, per_row, m.tier


def _refuse_tie(best: Candidate, tied: list[Candidate], options: ReadOptions) -> None:
    if not tied:
        return
    key = best.meaning.key
    names = ", ".join(quote(one.header) for one in [best, *tied][:_MOST_RIVALS])
    fix = tr("to use the first, {fix}", fix=setting(options, key, best.header))
    if key == "current":
        fix += "; " + tr("for the highest of one line's phases, list their headers there")
    if best.header == tied[0].header:
        fix = tr("rename one, and name the other under {section}", section=SECTIONS[options.kind])
    cause = tr("{label} may be any of {names}; {fix}")
    raise Refused(cause.format(label=QUANTITIES[key].label, names=names, fix=fix))


def _ties_with(one: Candidate, other: Candidate, has_phases: bool) -> bool:
    """Whether another column is as likely, and is no copy, other unit or mean of its phases."""
    a, b = one.meaning, other.meaning
    in_two_units = a.unit and b.unit and a.unit != b.unit and a.place == b.place
    copied = one.header == other.header and one.sample and one.sample == other.sample
    mean = has_phases and re.search(r"(?i)avg|average|mean|平均", other.header)
    return _rank(other) <= _rank(one) and not (in_two_units or copied or mean)


def is_bare_temperature(meaning: Meaning) -> bool:
    """Whether the name may as well mean the conductor's temperature as the air's."""
    return meaning.key == "air_temp" and meaning.tier == 1 and not meaning.provider


def _refuse_bare_temperature(one: Candidate, keys: set[str], options: ReadOptions) -> None:
    alone = options.kind == "thermal" and keys <= {"air_temp", "current"}
    if alone and is_bare_temperature(one.meaning):
        cause = tr(
            "{header} may be the air's temperature or the conductor's; name it as air_temp or "
            "conductor_temp under {section}"
        )
        raise Refused(cause.format(header=quote(one.header), section=SECTIONS[options.kind]))


def _with_unit(one: Candidate, options: ReadOptions, hints: Sequence[str]) -> Field:
    key, header, meaning, cell = one.meaning.key, one.header, one.meaning, compact(one.unit_cell)
    dimension = QUANTITIES[key].dimension
    entry = options.columns.entries().get(key) if meaning.named else None
    in_row = find_unit(one.unit_cell, dimension)
    hinted = {find_unit(hint, dimension) for hint in hints if key != "precipitation"} - {None}
    unit, name = in_row or meaning.unit, quote(header)

    for shown, other in _MISTAKEN.get(key, {}).items():
        if PATTERNS[shown].search(f"{header} {one.unit_cell}".lower()):
            message = tr(
                "{header} is not a {label}, by its unit. If it is the {other}, {fix} instead",
                header=name,
                label=QUANTITIES[key].label,
                other=QUANTITIES[other].label,
                fix=setting(options, other, header),
            )
            raise Refused(message)
    unknown, doubt = tr("{name} has the unknown unit {unit}"), ""
    if entry and entry.unit:
        unit = find_unit(entry.unit, dimension)
    elif in_row and meaning.unit and in_row != meaning.unit:
        text = tr("{name} has the unit {unit}, but the unit row says {other}")
        doubt = text.format(name=name, unit=meaning.unit.name, other=in_row.name)
    elif not in_row and cell not in _NO_UNIT:
        if not (meaning.usual and compact(meaning.usual.name).startswith(cell)):  # W for W/m²
            doubt = unknown.format(name=name, unit=quote(one.unit_cell))
    elif not unit and meaning.odd_unit:
        doubt = unknown.format(name=name, unit=quote(meaning.odd_unit))
    elif not unit and len(hinted) > 1:
        doubt = tr("{name} has more than one unit", name=name)
    unit = unit or next(iter(hinted), meaning.usual)
    if not (doubt or unit) and meaning.provider:
        text = tr("{name} has no unit, and {provider} gives it in more than one")
        doubt = text.format(name=name, provider=meaning.provider)
    if doubt or not (chosen := unit or default_unit(header, key)):
        doubt = doubt or tr("{name} has no unit", name=name)
        raise Refused(f"{doubt}; {ask_for_unit(options, key)}")
    form = "total" if PATTERNS["running_total"].search(words_of(header)) else "row"
    form = meaning.form or ("amount" if meaning.provider else form)
    form = form if chosen.per_row or (key == "thickness" and meaning.form) else ""
    return Field(one.index, header, key, chosen, bool(unit), meaning.named, form, one.terminal)
