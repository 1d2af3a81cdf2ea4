"""Which series a row belongs to."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from os.path import commonprefix
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spanwatch.exports import limits
from spanwatch.exports.files import stem
from spanwatch.exports.formats.grid import tidy


class SeriesKey(NamedTuple):
    """A table with no terminal column has no `name`, and is told from others by its `part`."""

    name: str
    phase: str
    part: str

    def full_name(self, default: str) -> str:
        name = self.name or default
        return f"{name}/{self.phase}" if self.phase else name


class Labels(NamedTuple):
    """The distinct rows of some columns of text, each row's index among them, and each's first."""

    values: list[tuple[str, ...]]
    at: np.ndarray
    first: np.ndarray


def labels(columns: Sequence[pa.Array | None], rows: int) -> Labels:
    """Group rows by columns of names; an absent column counts as empty."""
    values: list[tuple[str, ...]] = [()]
    at = np.zeros(rows, np.int64)
    for column in columns:
        if column is None:
            values = [(*value, "") for value in values]
            continue
        coded = pc.dictionary_encode(column.cast(pa.string()), null_encoding="encode")
        texts = [one_spelling(text or "") for text in coded.dictionary.to_pylist()]
        at = at * len(texts) + coded.indices.to_numpy()
        pairs = np.arange(len(texts))
        if len(values) > 1:
            pairs, at = np.unique(at, return_inverse=True)
        values = [
            (*values[pair // len(texts)], texts[pair % len(texts)]) for pair in pairs.tolist()
        ]
    first = np.zeros(len(values), np.int64)
    if len(values) > 1:
        first[at[::-1]] = np.arange(rows)[::-1]
    return Labels(values, at, first)


def garbled_names(names: Counter[str], header: str, one_site: bool) -> set[str]:
    """Among names with their counts of rows, those that cannot be a site's."""
    garbled = {name for name in names if "\ufffd" in name or len(name) > limits.NAME_CHARACTERS}
    known = {name for name, rows in names.items() if rows >= limits.SOUND_ROWS}
    for name, rows in names.items() if known else ():
        if name and rows == 1 and (one_site or _has_remains_in_front(name, known, header)):
            garbled.add(name)
    return garbled


def _has_remains_in_front(name: str, known: set[str], header: str) -> bool:
    """Whether stray bytes, or the start of a header or a row, have run into a known name."""
    for at in range(1, len(name)):
        front, rest = name[:at], name[at:]
        if rest in known and not front.isdigit():
            stray = rest.isascii() and not any(map(str.isascii, front))
            if stray or header.startswith(front) or rest.startswith(front):
                return True
    return False


@lru_cache(maxsize=limits.SERIES)
def one_spelling(text: str) -> str:
    """One spelling for names that look the same."""
    text = re.sub(r"[\x00-\x1f\x7f-\x9f\u200b\ufeff]", " ", tidy(text))
    return " ".join(tidy(unicodedata.normalize("NFC", text)).split())


def part_names(parts: Sequence[str]) -> dict[str, str]:
    """Names for sheets or members: the first folder in which they differ, or their stem."""
    paths = [part.split("/") for part in parts]
    shared = len(commonprefix([path[:-1] for path in paths]))
    return {part: one_spelling(stem(path[shared])) for part, path in zip(parts, paths, strict=True)}
