"""Load terminals' and stations' readings from the history."""

from collections.abc import Iterator, Sequence
from typing import NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa

from spanwatch.errors import Refused, SpanwatchError
from spanwatch.exports.merge import merge
from spanwatch.exports.parts import Part, Stack
from spanwatch.folder import top_folder
from spanwatch.history.index import History
from spanwatch.history.intake import remake_readings
from spanwatch.history.packs import LOOSE_FILES, SMALL_ROWS, stacked, through_pack
from spanwatch.history.readings import Readings, Shelf
from spanwatch.history.versions import Piece, Version

_ROWS_AT_ONCE = 1_000_000


class _Lost(Sequence[Part]):
    """Stands for parts that cannot be loaded. It fails whoever uses it, and so no other site."""

    def __init__(self, cause: str) -> None:
        self._cause = cause

    def __len__(self) -> NoReturn:
        raise SpanwatchError(self._cause)

    def __getitem__(self, _: object) -> NoReturn:
        raise SpanwatchError(self._cause)


def load_parts(history: History, pieces: dict[str, list[Piece]]) -> Iterator[Sequence[Part]]:
    """Each entry's parts, oldest first. A file of many series is opened once a batch."""
    batch: list[list[Piece]] = []
    rows = 0
    for ours in pieces.values():
        batch.append(ours)
        rows += sum(piece.rows for piece in ours)
        if rows >= _ROWS_AT_ONCE:
            yield from _Batch(history, batch).load()
            batch, rows = [], 0
    yield from _Batch(history, batch).load()


def load_forecasts(
    history: History, pieces: dict[str, list[Piece]]
) -> Iterator[pd.DataFrame | None]:
    """Each entry's weather forecast, or None. Sites that share one share its frame."""
    wanted = list(map(tuple, pieces.values()))
    distinct = [ours for ours in dict.fromkeys(wanted) if ours]
    loaded = load_parts(history, {str(i): list(ours) for i, ours in enumerate(distinct)})
    # A forecast that is lost is among the refused files, and its sites go on without one.
    merged = {
        key: merge(parts, forecast=True)[0]
        for key, parts in zip(distinct, loaded, strict=True)
        if not isinstance(parts, _Lost)
    }
    return map(merged.get, wanted)


class _Batch:
    def __init__(self, history: History, entries: list[list[Piece]]) -> None:
        self._history, self._entries = history, entries
        self._files = Shelf(history.folder, {piece.series for ours in entries for piece in ours})

    def load(self) -> Iterator[Sequence[Part]]:
        for ours in self._entries:
            try:
                yield self._stack(ours) if ours else []
            except SpanwatchError as error:
                yield _Lost(str(error))

    def _stack(self, pieces: list[Piece]) -> Stack:
        versions = [piece.version for piece in pieces]
        names, counts = [v.parquet_name for v in versions], np.array([p.rows for p in pieces])
        repeated = self._repeated(pieces)
        for at, (_, count) in repeated.items():
            names[at], counts[at] = "", counts[at] - count

        def load(at: int) -> pa.Table:
            table, (start, count) = self._table(pieces[at]), repeated.get(at, (0, 0))
            return stacked([table.slice(0, start), table.slice(start + count)]) if count else table

        top, series = top_folder(versions[0].file), pieces[0].series
        if len(pieces) <= LOOSE_FILES or any(piece.series != series for piece in pieces):
            table = stacked([load(at) for at in range(len(pieces))])
        else:
            packable = counts <= SMALL_ROWS
            packable[[*repeated, -2, -1]] = False  # these may soon be replaced
            complete = len(pieces) == len(self._history.pieces[top][series])
            pack = self._history.pack(top, series)
            table = through_pack(pack, names, counts, packable if complete else None, load)
            # Whether the pack has an empty column depends on when it was written.
            newest = self._table(pieces[-1]).column_names
            filled = [name for name in table.column_names if table[name].null_count < len(table)]
            table = table.select(list(dict.fromkeys([*newest, *filled])))
        return Stack(
            table.to_pandas(use_threads=False),
            [version.file for version in versions],
            [version.named_by_file for version in versions],
            counts,
            sum(version.revised for version in versions),
        )

    def _repeated(self, pieces: list[Piece]) -> dict[int, tuple[int, int]]:
        """The run of each base's rows that the newest version of its file has too, by its index."""
        found = {}
        for at, piece in enumerate(pieces):
            if (
                piece.version.base
                and piece.version == self._history.by_file[piece.version.file][-1]
            ):
                self._table(piece)
                readings, name = self._readings(piece.version), piece.series
                for before, other in enumerate(pieces[:at] if name in readings.shared else ()):
                    if other.series == name and other.version.parquet_name == readings.base_name:
                        found[before] = readings.shared[name]
        return found

    def _readings(self, version: Version) -> Readings:
        return self._files.open(version.parquet_name)

    def _table(self, piece: Piece) -> pa.Table:
        try:
            if len(table := self._readings(piece.version).table(piece.series)) == piece.rows:
                return table
        except (OSError, pa.ArrowException):
            pass
        self._files.close(piece.version.parquet_name)
        try:
            remake_readings(self._history, piece.version)
        except Refused as refusal:
            raise SpanwatchError(
                f"The readings of {piece.version.file} are lost from .spanwatch/history, and "
                f"cannot be made again: {refusal.cause}. To go on without that file, run "
                "`spanwatch forget` on it."
            ) from None
        return self._readings(piece.version).table(piece.series)
