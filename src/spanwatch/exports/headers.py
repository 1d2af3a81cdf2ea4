"""What one header means: its quantity, its unit, and whether it is a plain reading."""

import re
import unicodedata
from dataclasses import dataclass, replace
from functools import cache, lru_cache

from spanwatch.exports import vocabulary
from spanwatch.exports.options import Kind
from spanwatch.exports.quantities import KEYS_BY_KIND, QUANTITIES, WEATHER
from spanwatch.exports.units import UNITS, Unit, compact, find_unit

_BRACKETS = re.compile(r"[(\[{【]([^)\]}】]*)[)\]}】]")
_STATISTIC = "|".join(sorted(vocabulary.TYPICAL + vocabulary.EXTREME, key=len, reverse=True))
_PREFIX = re.compile(rf"(?:\d+(?:min|分钟))?({_STATISTIC})?((?:phase)[abc]|[abc]相)?")
_ZONE_WORD = "(?:utc|gmt)(?:\\d{1,4})?|z|local(?:time)?|北京时间|北京时|[a-z]{1,3}[sd]t|[cew]et"
_TIME_NAME = re.compile(rf"({_ZONE_WORD})?(.+?)(?:in)?({_ZONE_WORD})?")


@dataclass(frozen=True)
class Meaning:
    key: str
    tier: int
    unit: Unit | None = None
    odd_unit: str | None = None  # what stands where a unit would, and is none
    extreme: bool = False  # a maximum, a minimum or a spread
    place: str = ""  # a height, a phase or a sensor's number


def _index(table: dict[str, tuple[str, ...]]) -> dict[str, list[tuple[str, int, bool]]]:
    index: dict[str, list[tuple[str, int, bool]]] = {}
    for key, tiers in table.items():
        for tier, names in enumerate(tiers):
            for name in names.split():
                index.setdefault(name.rstrip("!"), []).append((key, tier, name.endswith("!")))
    return index


_MEASURED = _index(vocabulary.MEASURED)
_TIMES = _index(vocabulary.TIMES)
_LABELS = _index(vocabulary.LABELS)


def spelling(header: str) -> str:
    """A header as it is compared with one in the settings."""
    return "".join(unicodedata.normalize("NFKC", header).casefold().split())


def _split_brackets(header: str) -> tuple[str, list[str]]:
    header = unicodedata.normalize("NFKC", header.replace("º", "°"))
    return _BRACKETS.sub(" ", header), [text for text in _BRACKETS.findall(header) if text.strip()]


@lru_cache(maxsize=4096)
def recognise(header: str, kind: Kind) -> Meaning | None:
    """The meaning of a header in a file of this kind, or None if it has none."""
    if len(header) > 120:
        return None
    outside, inside = _split_brackets(header)
    name = compact(outside)
    if name in _LABELS:
        return Meaning(*_LABELS[name][0][:2])
    if meaning := _measured(compact(header), kind):
        return meaning
    if inside and (meaning := _measured(name, kind)):
        return _with_brackets(meaning, inside, kind)
    timed = _TIME_NAME.fullmatch(name)
    for candidate in (name, timed[2] if timed else "", name.removeprefix("local")):
        if candidate in _TIMES:
            return Meaning(*_TIMES[candidate][0][:2])
    return None


def _measured(text: str, kind: Kind) -> Meaning | None:
    prefix = _PREFIX.match(text)
    assert prefix is not None
    for start in {0, prefix.end()}:
        for end in range(len(text), start, -1):
            for key, tier, needs_unit in _MEASURED.get(text[start:end], ()):
                tail = key in KEYS_BY_KIND[kind] and _tail(key).fullmatch(text, end)
                if not tail or (needs_unit and not tail["unit"]):
                    continue
                around = re.sub(r"\d+(min|分钟)", "", text[:start] + tail["pre"] + tail["post"])
                return Meaning(
                    key,
                    tier,
                    UNITS[QUANTITIES[key].dimension].get(tail["unit"]),
                    extreme=any(w in vocabulary.EXTREME for w in re.findall(_STATISTIC, around)),
                    place=re.sub(_STATISTIC, "", around),
                )
    return None


@cache
def _tail(key: str) -> re.Pattern[str]:
    """What may follow a quantity's name: a unit among statistics, heights and phases."""
    units = sorted(UNITS[QUANTITIES[key].dimension], key=len, reverse=True)
    places = (
        r"(?:at)?\d+(?:\.\d)?(?:m|ft)[nsew]?" if key in WEATHER else "(?:phase)?[abc]相?|l[123]"
    )
    if key == "precipitation":
        places = "(?!)"
    word = rf"(?:\d+min|{_STATISTIC}|{places}|(?<!\d)\d(?!\d))"
    return re.compile(
        rf"(?P<pre>{word}{{0,3}}?)(?:(?:in)?(?P<unit>{'|'.join(map(re.escape, units))}))?"
        rf"(?P<post>{word}{{0,3}})"
    )


def _with_brackets(meaning: Meaning, inside: list[str], kind: Kind) -> Meaning:
    for text in inside:
        translation = _measured(compact(text), kind)
        if unit := find_unit(text, QUANTITIES[meaning.key].dimension):
            meaning = replace(meaning, unit=unit)
        elif not (translation and translation.key == meaning.key):
            meaning = replace(meaning, odd_unit=text)
    return meaning


def named_meaning(header: str, key: str, kind: Kind) -> Meaning:
    """The meaning of a header that the settings give to `key`, with the unit that it shows."""
    known = recognise(header, kind)
    if known and known.key == key:
        return Meaning(key, -1, known.unit, None if known.unit else known.odd_unit)
    dimension = QUANTITIES[key].dimension
    outside, inside = _split_brackets(header)
    outside = re.sub(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[一-鿿])(?=[A-Za-z])|(?=[°%])", " ", outside)
    words = [w for w in map(compact, re.split(r"[\s_/,:-]+|\.(?!\d)", outside)) if w]
    words = [word for word in words if not re.fullmatch(_STATISTIC, word)]
    endings = ["".join(words[-count:]) for count in (3, 2, 1) if len(words) > count]
    within = [word for word in words if len(word) > 1 and word != "in"]
    for text in (*inside, *endings, *within):
        if unit := find_unit(text, dimension):
            return Meaning(key, -1, unit)
    return Meaning(key, -1, odd_unit=inside[-1] if inside else None)


def default_unit(header: str, key: str) -> Unit | None:
    """The unit of a column that states none."""
    quantity = QUANTITIES[key]
    if key == "precipitation" and re.search("rate|intens|强", header, re.IGNORECASE):
        return find_unit("mm/h", quantity.dimension)
    return find_unit(quantity.default_unit, quantity.dimension) if quantity.default_unit else None
