"""Choosing one column, and its unit, for each measured quantity."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from spanwatch.errors import Refused
from spanwatch.exports.advice import ask_for_unit, setting
from spanwatch.exports.columns.headers import (
    Meaning,
    default_unit,
    is_other_thing,
    named_meaning,
    words_of,
)
from spanwatch.exports.columns.quantities import ICE, KEYS_BY_KIND, QUANTITIES, WEATHER
from spanwatch.exports.columns.units import Unit, compact, find_unit
from spanwatch.exports.columns.vocabulary import DATA, PATTERNS
from spanwatch.exports.options import SECTIONS, ReadOptions
from spanwatch.exports.problems import quote

# Both chains run without these, so an ambiguous one costs the column and not the file.
DISPENSABLE = set(WEATHER) - {"air_temp", "wind_speed", "wind_direction"}
_NO_UNIT = {"", "none", "na", "unitless"}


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
    form: str  # of an amount: `row`, `total` if its header says so, or one of a provider's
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


def choose(
    choice: Choice, candidates: Sequence[Candidate], options: ReadOptions, hints: Sequence[str]
) -> None:
    """Add one terminal's columns. `hints` are units that the file states elsewhere."""
    keys = {c.meaning.key for c in candidates if not c.meaning.extreme}
    for key, quantity in QUANTITIES.items():
        rivals = sorted((c for c in candidates if c.meaning.key == key), key=_rank)
        for rival in rivals:
            why = "no plain reading" if rival.meaning.extreme else f"another {quantity.label}"
            unit = find_unit(rival.unit_cell, quantity.dimension) or rival.meaning.unit
            choice.passed_over[rival.index] = f"{why}, in {unit.name}" if unit else why
        if key not in keys:
            if rivals and key in WEATHER:
                choice.left_out.append(f"{quote(rivals[0].header)} is no plain {quantity.label}")
            continue
        best = rivals[0]
        spare = "thickness" in keys and key in ("tension", "ice_load", "swing", "tilt")
        spare |= "tension" in keys and key == "ice_load"
        tied = [c for c in rivals[1:] if _rank(c) == _rank(best) and not _same(best, c)]
        try:
            _refuse_tie([best, *tied], options)
            _refuse_bare_temperature(best, keys, options)
            choice.fields.append(_with_unit(best, options, hints))
            del choice.passed_over[best.index]
        except Refused as refusal:
            choice.passed_over |= {} if tied else {best.index: refusal.cause.partition(";")[0]}
            choice.unplaced.add(key)
            if best.meaning.named or not (spare or key in (WEATHER if tied else DISPENSABLE)):
                choice.faults.append(refusal.cause)
            elif tied or not spare:
                choice.left_out.append(refusal.cause)


def suggest(choice: Choice, unused: Sequence[tuple[int, str, str]], options: ReadOptions) -> None:
    """Mention the unknown columns (index, header, unit) that resemble a missing quantity."""
    had = {one.key for one in choice.fields} | choice.unplaced | options.columns.switched_off()
    had |= {"wind_speed", "wind_direction"} if "wind_u" in had else set()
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
                choice.left_out.append(f"{quote(header)} is a running total")
                continue
            sure = unit and len(alike) == 1
            fix = setting(options, key, header) if sure else ask_for_unit(options, key)
            names = " or ".join(quote(one[0]) for one in alike[:4])
            choice.left_out.append(f"{names} may be the {quantity.label}; if so, {fix}")


def _rank(candidate: Candidate) -> tuple[int, ...]:
    m = candidate.meaning
    per_row = bool(m.key == "irradiance" and m.unit and m.unit.per_row)
    return m.extreme, m.odd_unit is not None, not m.provider, per_row, m.tier


def _refuse_tie(tied: list[Candidate], options: ReadOptions) -> None:
    if len(tied) > 1:
        key, names = tied[0].meaning.key, ", ".join(quote(one.header) for one in tied[:8])
        fix = f"to use the first, {setting(options, key, tied[0].header)}"
        if tied[0].header == tied[1].header:
            fix = f"rename one, and name the other under {SECTIONS[options.kind]}"
        raise Refused(f"{QUANTITIES[key].label} may be any of {names}; {fix}")


def _same(one: Candidate, other: Candidate) -> bool:
    """Whether two columns are one reading, copied or in two units."""
    a, b = one.meaning, other.meaning
    in_two_units = a.unit and b.unit and a.unit != b.unit and a.place == b.place
    copied = one.header == other.header and one.sample and one.sample == other.sample
    return bool(in_two_units or copied)


def is_bare_temperature(meaning: Meaning) -> bool:
    """Whether the name may as well mean the conductor's temperature as the air's."""
    return meaning.key == "air_temp" and meaning.tier == 1 and not meaning.provider


def _refuse_bare_temperature(one: Candidate, keys: set[str], options: ReadOptions) -> None:
    alone = options.kind == "thermal" and keys <= {"air_temp", "current"}
    if alone and is_bare_temperature(one.meaning):
        raise Refused(
            f"{quote(one.header)} may be the air's temperature or the conductor's; name it as "
            f"air_temp or conductor_temp under {SECTIONS[options.kind]}"
        )


def _with_unit(one: Candidate, options: ReadOptions, hints: Sequence[str]) -> Field:
    key, header, meaning, cell = one.meaning.key, one.header, one.meaning, compact(one.unit_cell)
    dimension = QUANTITIES[key].dimension
    entry = options.columns.entries().get(key) if meaning.named else None
    in_row = find_unit(one.unit_cell, dimension)
    hinted = {find_unit(hint, dimension) for hint in hints if key != "precipitation"} - {None}
    unit = in_row or meaning.unit

    def unclear(cause: str) -> Refused:
        return Refused(f"{quote(header)} {cause}; {ask_for_unit(options, key)}")

    if key == "tension" and PATTERNS["per_length"].search(f"{header} {one.unit_cell}".lower()):
        fix = setting(options, "ice_load", header)
        raise Refused(f"{quote(header)} is a load for each metre, not a tension; if of ice, {fix}")
    if entry and entry.unit:
        unit = find_unit(entry.unit, dimension)
    elif in_row and meaning.unit and in_row != meaning.unit:
        raise unclear(f"has the unit {meaning.unit.name}, but the unit row says {in_row.name}")
    elif not in_row and cell not in _NO_UNIT:
        if not (meaning.usual and compact(meaning.usual.name).startswith(cell)):  # W for W/m²
            raise unclear(f"has the unknown unit {quote(one.unit_cell)}")
    elif not unit and meaning.odd_unit:
        raise unclear(f"has the unknown unit {quote(meaning.odd_unit)}")
    elif not unit and len(hinted) > 1:
        raise unclear("has more than one unit")
    unit = unit or next(iter(hinted), meaning.usual)
    if not unit and meaning.provider:
        raise unclear(f"has no unit, and {meaning.provider} gives it in more than one")
    if not (chosen := unit or default_unit(header, key)):
        raise unclear("has no unit")
    form = "total" if PATTERNS["running_total"].search(words_of(header)) else "row"
    form = meaning.form or ("amount" if meaning.provider else form)
    form = form if chosen.per_row or (key == "thickness" and meaning.form) else ""
    return Field(one.index, header, key, chosen, bool(unit), meaning.named, form, one.terminal)
