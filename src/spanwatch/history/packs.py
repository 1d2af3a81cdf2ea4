"""One file that repeats the readings of a site's many small files, which are slow to open singly.

A pack can always be made again, so one that is missing, damaged or out of date is passed over.
"""

import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import compress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from spanwatch.exports.convert import parquet_writer

LOOSE_FILES = 16  # this many are opened singly before the pack is written again
SMALL_ROWS = 5000

_FOOTER_KEY = b"spanwatch.packed"


def stacked(tables: Sequence[pa.Table]) -> pa.Table:
    return pa.concat_tables(tables, promote_options="default")


def through_pack(
    path: Path,
    names: Sequence[str],
    counts: np.ndarray,
    packable: np.ndarray | None,
    load: Callable[[int], pa.Table],
) -> pa.Table:
    """Tables end to end: from the pack where it has them, and else from `load`, by their index.

    A name stands for the same `counts` rows for ever. Given `packable`, which marks those that
    belong in the pack, `names` are all that the site has, and the pack is brought up to date.
    """
    pack, packed = _read(path)
    starts = np.array([packed.get(name, -1) for name in names])
    loose = starts < 0
    joins = ~loose[1:] & ~loose[:-1] & (np.diff(starts) == counts[:-1])
    edges = [0, *(np.flatnonzero(~joins) + 1).tolist(), len(names)]
    table = stacked(
        [
            load(first) if loose[first] else pack.slice(starts[first], counts[first:after].sum())
            for first, after in zip(edges, edges[1:], strict=False)
        ]
    )
    stale = len(packed) > np.sum(~loose)
    if packable is not None and (stale or np.sum(loose & packable) >= LOOSE_FILES):
        rows = table.filter(np.repeat(packable, counts))
        _write(path, rows, list(compress(names, packable)), counts[packable])
    return table


def _read(path: Path) -> tuple[pa.Table, dict[str, int]]:
    """The rows, and where those of each name start."""
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            words = file.metadata.metadata[_FOOTER_KEY].decode().split()
            table = file.read(use_threads=False).replace_schema_metadata()
        return table, dict(zip(words[::2], map(int, words[1::2]), strict=True))
    except (OSError, ValueError, KeyError, TypeError, pa.ArrowException):
        return pa.table({}), {}


def _write(path: Path, table: pa.Table, names: Sequence[str], counts: np.ndarray) -> None:
    path.parent.mkdir(exist_ok=True)
    draft = path.with_name(f"draft-{uuid.uuid4().hex}.parquet")
    starts = (np.cumsum(counts) - counts).tolist()
    index = " ".join(f"{name} {start}" for name, start in zip(names, starts, strict=True))
    try:
        with parquet_writer(draft, table.schema, write_page_checksum=True) as writer:
            writer.write_table(table.combine_chunks())
            writer.add_key_value_metadata({_FOOTER_KEY: index})
        with suppress(PermissionError):  # on Windows, while another run reads the old one
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
