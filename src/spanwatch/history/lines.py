"""A copy of a file that is stored as the lines which it adds to an earlier copy, its base.

The first line is JSON: the name of the base, and a list of `[start, length, own]`. Each entry
stands for `length` bytes of the base from `start`, and then the next `own` bytes of what follows.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

LARGEST_BYTES = 500_000_000  # both files are in memory while their lines are matched

_BLOCK = 1 << 20


def encode(base_name: str, runs: Sequence[Sequence[int]], own: bytes) -> bytes:
    return json.dumps({"base": base_name, "runs": runs}).encode() + b"\n" + own


def added_lines(base_name: str, base: bytes, content: bytes) -> bytes:
    """`content` as what it adds to `base`, wherever its old lines have moved to."""
    (old, old_edges), (new, edges) = _lines(base), _lines(content)
    at = pc.index_in(new, old).fill_null(-1).to_numpy()
    own = at < 0
    follows = np.where(own[1:], own[:-1], ~own[:-1] & (np.diff(at) == 1))
    starts = [0, *(np.flatnonzero(~follows) + 1).tolist(), len(at)] if len(at) else []
    runs, added = [[0, 0, 0]], []
    for first, after in zip(starts, starts[1:], strict=False):
        start, end = int(edges[first]), int(edges[after])
        if own[first]:
            runs[-1][2] += end - start
            added.append(content[start:end])
        else:
            runs.append([int(old_edges[at[first]]), end - start, 0])
    return encode(base_name, runs, b"".join(added))


def _lines(content: bytes) -> tuple[pa.Array, np.ndarray]:
    ends = np.flatnonzero(np.frombuffer(content, np.uint8) == ord("\n")) + 1
    edges = np.concatenate([[0], ends[ends < len(content)], [len(content)]]).astype(np.int64)
    buffers = [None, pa.py_buffer(edges), pa.py_buffer(content)]
    return pa.Array.from_buffers(pa.large_binary(), len(edges) - 1, buffers), edges


def join(base: Path, kept: int, added: bytes, target: Path) -> None:
    """Write the first `kept` bytes of the base, and then the `added` ones."""
    with base.open("rb") as start, target.open("wb") as whole:
        _copy(start, whole, kept)
        whole.write(added)


def restore(added: Path, target: Path) -> str:
    """Write the whole file, and return the name of its base. The caller checks its hash."""
    with added.open("rb") as own, target.open("wb") as whole:
        index = json.loads(own.readline())
        with added.with_name(index["base"]).open("rb") as base:
            for start, length, more in index["runs"]:
                base.seek(start)
                _copy(base, whole, length)
                _copy(own, whole, more)
    return index["base"]


def _copy(source: IO[bytes], target: IO[bytes], length: int) -> None:
    while block := source.read(min(_BLOCK, length)):
        length -= target.write(block)
