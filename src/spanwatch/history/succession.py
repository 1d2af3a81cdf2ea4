"""Which earlier versions of a file a new one makes needless, and which it can build on.

Without this, a log that grows, rolls or revises its newest rows would be stored again in full at
every change. A growing log ends up as one version. A rolling one ends up as whole versions that
barely overlap, and a newest one that holds only what it adds to the last of them.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from spanwatch.exports.limits import REVISED_LINES
from spanwatch.history.comparison import Comparison, compare
from spanwatch.history.readings import Readings, Shared
from spanwatch.history.versions import Version

_LEAST_SHARED = 0.05


@dataclass
class Succession:
    replaced: list[Version] = field(default_factory=list)  # newest first
    revised: list[pa.Table] = field(default_factory=list)  # their rows that now have other values
    base: Version | None = None
    shared: Shared = field(default_factory=dict)


def succeed(
    folder: Path,
    earlier: Sequence[Version],
    new: Version,
    rows: int,
    revisable: bool,
    contested: Callable[[Version], bool],
) -> Succession:
    """Compare a version of `rows` rows, which was read whole, with its file's `earlier` ones.

    `contested` says whether another version would overrule a version's rows if they were left
    to its base. Unless `revisable`, a version with a row that has changed is never replaced.
    """
    found, readings, fresh = Succession(), Readings(folder / new.parquet_name), 0
    for at in reversed(range(len(earlier))):
        if (old := earlier[at]).recipe != new.recipe:
            break
        try:
            theirs = Readings(folder / old.parquet_name)
            change = compare(
                (name, theirs.table(name), theirs.shared.get(name, (0, 0))[1], readings.own(name))
                for name in theirs.names()
            )
        except (OSError, pa.ArrowException):  # damage to an earlier version is no fault of this one
            break
        fresh = fresh or rows - change.same
        needed = any(other.base == old.version for other in earlier[:at])
        if needed or not _gives_way(change, revisable) or (change.in_base and contested(old)):
            # A base must still overlap the next version, or this one would have to stay beside it.
            if not old.base and change.shared_rows >= max(fresh, _LEAST_SHARED * rows):
                found.base, found.shared = old, change.shared
            break
        found.replaced.append(old)
        found.revised += change.revised
    return found


def succeed_appended(
    folder: Path, last: Version, base: Version, own: dict[str, pa.Table], shared: Shared
) -> Succession | None:
    """As `succeed`, for a version of which only the `own` rows were read. None if it cannot say."""
    if last == base:
        return Succession(base=base, shared=shared)
    theirs = Readings(folder / last.parquet_name)
    if theirs.base_name != base.parquet_name:
        return None
    change = compare(_own_rows(theirs, own))
    return Succession([last], change.revised, base, shared) if _gives_way(change, True) else None


def _own_rows(
    theirs: Readings, own: dict[str, pa.Table]
) -> Iterable[tuple[str, pa.Table, int, pa.Table]]:
    for name in theirs.names():
        if len(rows := theirs.own(name)):
            yield name, rows, 0, own.get(name, rows.slice(0, 0))


def _gives_way(change: Comparison, revisable: bool) -> bool:
    """A file whose values have mostly changed is another export, and the earlier one stays."""
    allowed = max(change.rows / 2, REVISED_LINES) if revisable else 0
    return not change.left and change.revised_rows <= allowed
