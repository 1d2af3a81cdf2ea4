"""Rows with more cells than their header: a log that gained columns, or lines that are damaged.

Only the rows above them can tell which, and where the new columns stand. If that stays in doubt the
rows are dropped, since a battery's volts must never pass for the ice.
"""

import math
import re
from collections.abc import Sequence

from spanwatch.exports.formats.grid import tidy

COMPARED_ROWS = 200
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")
# A place for the new columns is ruled out if the values then jump this much further than at the
# best place: so many times as far, and so many of their own units more.
_JUMP_TIMES = 3
_JUMP_UNITS = 2

Cells = list[str]


def place_of_new_cells(above: list[Cells], wide: list[Cells], used: Sequence[int]) -> int | None:
    """The column before which `wide` rows have their new cells; None if that cannot be told."""
    if not above:
        return None
    extra, end = len(wide[0]) - len(above[0]), max(used) + 1
    kept, moved = {}, {}
    for column in used:
        earlier = [row[column] for row in above]
        kept[column] = _jump(earlier, [row[column] for row in wide])
        moved[column] = _jump(earlier, [row[column + extra] for row in wide])
    jumps = {
        place: sum(kept[column] if column < place else moved[column] for column in used)
        for place in (*used, end)
    }
    least = min(jumps.values())
    likely = [place for place in jumps if jumps[place] <= _JUMP_TIMES * least + _JUMP_UNITS]
    if least == math.inf:
        return None
    if end in likely:
        return len(above[0])
    # Numbers alone may rule out the end, but not choose another place.
    return likely[0] if len(likely) == 1 and jumps[end] == math.inf else None


def _jump(earlier: Cells, later: Cells) -> float:
    """How far a column's first new value is from the earlier ones; infinite for another form."""
    earlier = [cell for cell in map(tidy, earlier) if cell]
    later = [cell for cell in map(tidy, later) if cell]
    if not earlier or not later:
        return 0.0
    forms = set(map(_form, earlier))
    if "whole" in forms:
        forms.add("decimal")
    if forms.isdisjoint(map(_form, later)):
        return math.inf
    old, new = _numbers(earlier), _numbers(later)
    return min(abs(new[0] - value) for value in old) if old and new else 0.0


def _form(cell: str) -> str:
    if number := _NUMBER.fullmatch(cell):
        return "decimal" if number[1] else "whole"
    return "time" if re.search(r"\d[-/:.]\d+[-/:.]\d|\d:\d", cell) else "text"


def _numbers(cells: Cells) -> list[float]:
    return [float(cell.replace(",", ".")) for cell in cells if _NUMBER.fullmatch(cell)]
