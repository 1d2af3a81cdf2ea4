"""Decide when a new or changed file is ready to be read."""

from collections.abc import Container
from dataclasses import dataclass

# A file that has kept changing for this long is a live log, and waiting will not complete it.
LONGEST_WAIT_S = 120
# One that was read before is most likely such a log, and ratings cannot wait that long for it.
LONGEST_WAIT_AGAIN_S = 20

# For each file: its stamp, when it was first seen waiting, and when it last changed.
Waiting = dict[str, tuple[str, float, float]]


@dataclass(frozen=True)
class Arrivals:
    waiting: Waiting
    ready: list[str]
    growing: list[str]  # those of the ready files that are still being written


def sort_arrivals(
    before: Waiting,
    changed: dict[str, str],
    now: float,
    settle_s: float,
    known: Container[str] = (),
) -> Arrivals:
    """Sort the changed files, given by their stamps, by what we have seen of them.

    We go by our own sightings, since a copy often carries the old time of its original.
    """
    waiting, ready, growing = {}, [], []
    for file, stamp in sorted(changed.items()):
        old_stamp, first, last = before.get(file, (stamp, now, now))
        last = last if stamp == old_stamp else now
        waiting[file] = stamp, first, last
        if now - last >= settle_s:
            ready.append(file)
        elif now - first >= max(
            LONGEST_WAIT_AGAIN_S if file in known else LONGEST_WAIT_S, 2 * settle_s
        ):
            ready.append(file)
            growing.append(file)
    return Arrivals(waiting, ready, growing)
