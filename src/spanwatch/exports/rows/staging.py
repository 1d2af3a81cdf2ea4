"""Rows waiting for the end of their file, grouped by series, on disk if there are many."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spanwatch.arrays import Columns
from spanwatch.errors import Refused
from spanwatch.exports import limits
from spanwatch.exports.series_rows import stacked
from spanwatch.language import tr

RUN_BYTES = 48 * limits.MB


class _Run(NamedTuple):
    """Records sorted by series; those of `codes[i]` are `bounds[i]` to `bounds[i + 1]`."""

    position: int
    dtype: np.dtype
    codes: np.ndarray
    bounds: np.ndarray


class Stage:
    def __init__(self, scratch: Path | None) -> None:
        self.columns: set[str] = set()
        folder = str(scratch) if scratch else None
        self._file = tempfile.SpooledTemporaryFile(RUN_BYTES, dir=folder)  # noqa: SIM115
        self._runs: list[_Run] = []
        self._waiting: list[Mapping[str, np.ndarray]] = []
        self._waiting_bytes = 0
        self._counts = np.zeros(limits.SERIES + 1, np.int64)
        self._total = 0

    def close(self) -> None:
        self._file.close()

    def add(self, rows: Mapping[str, np.ndarray]) -> None:
        """Keep rows, which have a `series` code and a `line`."""
        counts = np.bincount(rows["series"])
        self._counts[: len(counts)] += counts
        self._total += len(rows["series"])
        line = int(rows["line"][-1])
        limits.check_table(rows=self._total, line=line)
        _refuse_long_series(int(self._counts[: len(counts)].max()), line)
        if self._waiting and self._waiting[0].keys() != rows.keys():
            self._flush()
        self.columns |= rows.keys()
        self._waiting.append(rows)
        self._waiting_bytes += sum(values.nbytes for values in rows.values())
        if self._waiting_bytes > RUN_BYTES:
            self._flush()

    def count(self, code: int) -> int:
        return int(self._counts[code])

    def take(self, codes: Sequence[int]) -> Columns:
        """The rows of these series, each in the order that they were added."""
        _refuse_long_series(sum(map(self.count, codes)), None)
        if not self._runs and len(self._waiting) == 1 and self.count(codes[0]) == self._total:
            return dict(self._waiting[0])
        self._flush()
        pieces = []
        for code in codes:
            for run in self._runs:
                at = run.codes.searchsorted(code)
                if at < len(run.codes) and run.codes[at] == code:
                    start, end = run.bounds[at : at + 2] * run.dtype.itemsize
                    self._file.seek(run.position + int(start))
                    records = np.frombuffer(self._file.read(int(end - start)), run.dtype)
                    pieces.append({name: records[name].copy() for name in run.dtype.names or ()})
        return stacked(pieces)

    def _flush(self) -> None:
        if not self._waiting:
            return
        series = np.concatenate([rows["series"] for rows in self._waiting])
        order = np.argsort(series, kind="stable")
        names = [name for name in self._waiting[0] if name != "series"]
        records = np.empty(len(order), [(name, self._waiting[0][name].dtype) for name in names])
        for name in names:
            records[name] = np.concatenate([rows[name] for rows in self._waiting])[order]
        counts = np.bincount(series)
        codes = np.flatnonzero(counts)
        bounds = np.concatenate([[0], np.cumsum(counts[codes])])
        self._runs.append(_Run(self._file.seek(0, 2), records.dtype, codes, bounds))
        self._file.write(records.view(np.uint8).data)
        self._waiting, self._waiting_bytes = [], 0


def _refuse_long_series(rows: int, line: int | None) -> None:
    if rows > limits.SERIES_ROWS:
        cause = tr("has more than the limit of {rows:,} rows for one terminal or station")
        raise Refused(cause.format(rows=limits.SERIES_ROWS), line)
