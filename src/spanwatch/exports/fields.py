"""Choosing one column, and its unit, for each measured quantity."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from spanwatch.errors import Refused
from spanwatch.exports.headers import Meaning, default_unit
from spanwatch.exports.options import SECTIONS, ReadOptions
from spanwatch.exports.problems import quote
from spanwatch.exports.quantities import AMOUNT, QUANTITIES, WEATHER
from spanwatch.exports.units import Unit, compact, find_unit, units_of
from spanwatch.exports.vocabulary import BARE_TEMPERATURE_TIER

# Both chains run without these, so doubt about one costs the column and not the file.
_DISPENSABLE = {"humidity", "irradiance", "precipitation", "pressure"}
_NO_UNIT = {"", "none", "na", "unitless"}


@dataclass(frozen=True)
class Candidate:
    """A column, or a historian's tag, whose header names a quantity."""

    index: int
    header: str
    meaning: Meaning
    unit_cell: str = ""
    sample: Sequence[str] = ()


@dataclass(frozen=True)
class Field:
    index: int
    header: str
    key: str
    unit: Unit
    unit_stated: bool
    from_settings: bool

    @property
    def column(self) -> str:
        return AMOUNT if self.unit.per_row else QUANTITIES[self.key].column


@dataclass
class Choice:
    """`doubts` are quantities left out that a setting would bring in; `faults` refuse the file."""

    fields: list[Field] = field(default_factory=list)
    passed_over: dict[int, str] = field(default_factory=dict)
    doubts: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    unplaced: dict[str, str] = field(default_factory=dict)  # key: a header that may be it


def setting(options: ReadOptions, key: str, header: str, unit: str | None = None) -> str:
    """The line of `spanwatch.toml` that places a header, for a message."""
    value = f'{{ name = "{header}", unit = "{unit}" }}' if unit else f'"{header}"'
    return f"{key} = {value} under {SECTIONS[options.kind]}"


def choose(candidates: Sequence[Candidate], options: ReadOptions, hints: Sequence[str]) -> Choice:
    """`hints` are units that the file states elsewhere, for columns that have none."""
    choice = Choice()
    keys = {c.meaning.key for c in candidates if not c.meaning.extreme}
    for key in QUANTITIES:
        rivals = [c for c in candidates if c.meaning.key == key]
        if not rivals:
            continue
        spare = "thickness" in keys and key in ("tension", "swing", "tilt")
        try:
            winner = _winner(rivals, choice, options)
        except Refused as doubt:
            (choice.doubts if key in WEATHER or spare else choice.faults).append(doubt.cause)
            continue
        if winner is None:
            continue
        try:
            _refuse_bare_temperature(winner, keys, options)
            choice.fields.append(_with_unit(winner, options, hints))
        except Refused as doubt:
            choice.passed_over[winner.index] = doubt.cause.partition(";")[0]
            choice.unplaced[key] = winner.header
            if winner.meaning.tier < 0 or not (spare or key in _DISPENSABLE):
                choice.faults.append(doubt.cause)
            elif not spare:
                choice.doubts.append(doubt.cause)
    return choice


def _winner(rivals: list[Candidate], choice: Choice, options: ReadOptions) -> Candidate | None:
    def rank(candidate: Candidate) -> tuple[bool, bool, int]:
        meaning = candidate.meaning
        return meaning.extreme, meaning.odd_unit is not None, meaning.tier

    best, *others = sorted(rivals, key=rank)
    key, label = best.meaning.key, QUANTITIES[best.meaning.key].label
    for rival in rivals:
        choice.passed_over[rival.index] = (
            "a maximum, minimum or spread" if rival.meaning.extreme else f"another {label}"
        )
    if best.meaning.extreme:
        choice.unplaced[key] = best.header
        return None
    tied = [other for other in others if rank(other) == rank(best) and not _same(best, other)]
    if tied:
        choice.unplaced[key] = best.header
        for rival in (best, *tied):
            choice.passed_over[rival.index] = f"one of {len(tied) + 1} columns of {label}"
        names = ", ".join(quote(rival.header) for rival in (best, *tied[:7]))
        raise Refused(
            f"{label} may be any of {names}; choose one, as in {setting(options, key, best.header)}"
        )
    del choice.passed_over[best.index]
    return best


def _same(one: Candidate, other: Candidate) -> bool:
    """Whether two columns are one reading, copied or in two units."""
    a, b = one.meaning, other.meaning
    in_two_units = a.unit and b.unit and a.unit != b.unit and a.place == b.place
    copied = one.header == other.header and one.sample and one.sample == other.sample
    return bool(in_two_units or copied)


def _refuse_bare_temperature(winner: Candidate, keys: set[str], options: ReadOptions) -> None:
    bare = winner.meaning.key == "air_temp" and winner.meaning.tier == BARE_TEMPERATURE_TIER
    if bare and options.kind == "thermal" and keys <= {"air_temp", "current"}:
        raise Refused(
            f"{quote(winner.header)} may be the air's temperature or the conductor's; set "
            f'air_temp = "{winner.header}" or {setting(options, "conductor_temp", winner.header)}'
        )


def _with_unit(winner: Candidate, options: ReadOptions, hints: Sequence[str]) -> Field:
    key, header, meaning = winner.meaning.key, winner.header, winner.meaning
    dimension = QUANTITIES[key].dimension
    entry = options.columns.entries().get(key) if meaning.tier < 0 else None
    in_row = find_unit(winner.unit_cell, dimension)
    if key == "irradiance" and compact(winner.unit_cell) == "w":
        in_row = units_of(dimension)[0]

    def unclear(cause: str) -> Refused:
        names = [unit.name for unit in units_of(dimension)]
        return Refused(
            f"{quote(header)} {cause}; give it ({', '.join(names)}), as in "
            + setting(options, key, header, names[0])
        )

    if entry and entry.unit:
        unit = find_unit(entry.unit, dimension)
    elif in_row and meaning.unit and in_row != meaning.unit:
        raise unclear(f"has the unit {meaning.unit.name}, but the unit row says {in_row.name}")
    elif not in_row and compact(winner.unit_cell) not in _NO_UNIT:
        raise unclear(f"has the unknown unit {quote(winner.unit_cell)}")
    elif not (in_row or meaning.unit) and meaning.odd_unit:
        raise unclear(f"has the unknown unit {quote(meaning.odd_unit)}")
    else:
        unit = in_row or meaning.unit
    if unit is None:
        hinted = {find_unit(hint, dimension) for hint in hints if key != "precipitation"} - {None}
        if len(hinted) > 1:
            raise unclear("has more than one unit")
        unit = next(iter(hinted), None)
    chosen = unit or default_unit(header, key)
    if chosen is None:
        raise unclear("has no unit")
    return Field(winner.index, header, key, chosen, unit is not None, meaning.tier < 0)
