"""A Parquet file as a table of cells. Its header counts as line 1."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from spanwatch.errors import Refused
from spanwatch.exports import limits
from spanwatch.exports.formats.grid import SAMPLE_ROWS, Batch, Grid, Row, tidy
from spanwatch.language import tr

_BATCH_ROWS = 100_000
_CELL_CHARACTERS = 2 * limits.NAME_CHARACTERS


class ParquetGrid(Grid):
    def __init__(self, name: str, stream: IO[bytes]) -> None:
        schema = pq.read_schema(stream)
        self._names = schema.names
        # Text that repeats takes no room in the file, so it is cut to size before it is spread out.
        texts = [one.name for one in schema if one.type in (pa.string(), pa.large_string())]
        self._file = pq.ParquetFile(
            stream, read_dictionary=texts, buffer_size=limits.MB, pre_buffer=False
        )
        about = self._file.metadata
        limits.check_table(about.num_rows, about.num_columns)
        groups = map(about.row_group, range(about.num_row_groups))
        limits.check_unpacked(sum(group.total_byte_size for group in groups))
        if len(set(self._names)) < len(self._names):
            raise Refused(tr("has two columns of the same name"), 1)
        # Spark and Hive write instants as INT96, which carries no mark of being UTC.
        self._utc = {one.name for one in self._file.schema if one.physical_type == "INT96"}
        head = [Row(1, [tidy(name) for name in self._names])]
        for first in self._file.iter_batches(SAMPLE_ROWS, use_threads=False):
            columns = [_text(column).fill_null("").to_pylist() for column in first.columns]
            rows = zip(*columns, strict=True)
            head += [Row(line, list(map(tidy, row))) for line, row in enumerate(rows, 2)]
            break
        super().__init__(name, "Parquet", lambda: iter(head))

    def batches(self, header: Row, first_line: int, used: Sequence[int]) -> Iterator[Batch]:
        line, names = 2, [self._names[index] for index in used]
        for rows in self._file.iter_batches(_BATCH_ROWS, columns=names, use_threads=False):
            columns = {i: _cells(rows[name]) for i, name in zip(used, names, strict=True)}
            for index in (index for index in used if self._names[index] in self._utc):
                columns[index] = pc.binary_join_element_wise(columns[index], "Z", "")
            yield Batch(np.arange(line, line + len(rows)), columns, partial(self._row, columns))
            line += len(rows)

    def _row(self, columns: dict[int, pa.Array], position: int) -> list[str]:
        values = {index: cells[position].as_py() for index, cells in columns.items()}
        return ["" if values.get(i) is None else str(values[i]) for i in range(len(self._names))]


def _cells(column: pa.Array) -> pa.Array:
    if pa.types.is_floating(column.type) or pa.types.is_decimal(column.type):
        # Through text, so that a float32 of 0.1 stays 0.1.
        return column if column.type == pa.float64() else _text(column).cast(pa.float64())
    return _text(column)


def _text(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        texts = pc.utf8_slice_codeunits(_text(column.dictionary), 0, _CELL_CHARACTERS)
        return texts.take(column.indices)
    if pa.types.is_timestamp(column.type):
        text = column.cast(pa.timestamp("us"), safe=False).cast(pa.string())
        return pc.binary_join_element_wise(text, "Z", "") if column.type.tz else text
    try:
        return column.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        return pa.nulls(len(column), pa.string())  # lists, pictures and the like hold no reading
