"""Working on many things a batch at a time, so that memory does not grow with their number."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


def batches(
    room: int, items: Iterable[T], size: Callable[[T], int] = lambda _: 1
) -> Iterator[list[T]]:
    """The items in lists, each of which ends with the one that fills its room."""
    taken: list[T] = []
    total = 0
    for item in items:
        taken.append(item)
        total += size(item)
        if total >= room:
            yield taken
            taken, total = [], 0
    if taken:
        yield taken
