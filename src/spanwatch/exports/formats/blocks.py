"""Downloads that hold a table of sites and then several tables of readings, or packed cells."""

import re
from collections.abc import Iterator, Mapping
from itertools import islice, pairwise

from spanwatch.exports.columns.units import compact
from spanwatch.exports.formats.grid import SAMPLE_ROWS, Grid, Row, tidy
from spanwatch.exports.problems import ProblemLog, quote
from spanwatch.exports.providers import either, identify
from spanwatch.language import tr


def main_block(grid: Grid, log: ProblemLog) -> Grid:
    """The hourly table, which has far more rows than the daily and follows any finer one."""
    provider = identify((row.cells for row in grid.head[:10]), {})
    if not provider.blocks:
        return _unpacked(grid, provider.packed) if provider.packed else grid
    names, starts, end = set(either(provider.blocks)), list[Row](), 0
    for row in grid.rows():
        end = row.line + 1
        words = {compact(cell) for cell in row.cells if cell.strip(' "')[:1].isalpha()}
        if words & names and not (starts and starts[-1].cells == row.cells):
            starts.append(row)
    if starts and "location_id" in starts[0].cells:
        log.assume(tr("each site's number, such as 0 or 1, is the name of its terminal or station"))
    if len(starts) < 2:
        grid.header = next(
            (row for row in grid.head if starts and row.line == starts[0].line), None
        )
        if not starts or grid.header in grid.head[:3]:
            return grid
    spans = [range(a.line, b.line) for a, b in pairwise([*starts, Row(end, [])])]
    most = max(map(len, spans))
    kept = [span for span in spans if 5 * len(span) > most][-1]
    for start in starts:
        if start.line != kept.start:
            text = tr("passed over the table {cells}", cells=quote(", ".join(start.cells)))
            log.add("parts", start.line, text)

    def rows() -> Iterator[Row]:
        ours = (row for row in grid.rows() if row.line < starts[0].line or row.line in kept)
        return map(Row.tidied, ours)

    head = list(islice(rows(), starts[0].line + SAMPLE_ROWS))
    header = next(row for row in head if row.line == kept.start)
    return Grid(grid.name, grid.form, rows, head, header, grid.separator)


def _unpacked(grid: Grid, packed: Mapping[str, str]) -> Grid:
    """The table with a column for each value of the cells that hold several, like `200,1,0031`."""
    header = grid.head[0]
    patterns = {
        index: re.compile(packed[compact(name)])
        for index, name in enumerate(header.cells)
        if compact(name) in packed
    }

    def values(line: int, index: int, cell: str) -> list[str]:
        if not (pattern := patterns.get(index)):
            return [cell]
        found = pattern.match(tidy(cell))
        names = list(pattern.groupindex)
        return names if line == header.line else [(found and found[n]) or "" for n in names]

    def rows() -> Iterator[Row]:
        for line, cells in grid.rows():
            yield Row(line, [one for pair in enumerate(cells) for one in values(line, *pair)])

    return Grid(grid.name, grid.form, rows, separator=grid.separator)
