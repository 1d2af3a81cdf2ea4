"""Short ways to read a file that a test spells out."""

import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from spanwatch.errors import Refused
from spanwatch.exports.merge import as_frame, in_force, merge_statements, stamped
from spanwatch.exports.options import options_for
from spanwatch.exports.reader import Reader
from spanwatch.exports.series_rows import SeriesRows
from spanwatch.settings.project import Settings


def load(data, kind="icing", columns=None, **top):
    """The frame and the summary of a file's text or bytes."""
    section = "forecasts" if kind == "forecast" else kind
    settings = Settings.model_validate({**top, section: {"columns": columns or {}}})
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "export")
        source.write_bytes(data.encode() if isinstance(data, str) else data)
        try:
            reader = Reader(source, options_for(settings, kind, "own"), Path(folder))
            rows = reader.frame()
        finally:
            assert list(Path(folder).iterdir()) == [source]
        return rows, reader.summary()


class Part(NamedTuple):
    """One series as one file holds it."""

    file: str
    frame: pd.DataFrame
    named_by_file: bool


def stack(parts, arrived=0):
    """Parts, oldest first, as statements. They `arrived` then, in seconds since 1970."""
    arrivals_ns, stated = (np.broadcast_to(arrived, len(parts)) * 1e9).astype(np.int64), []
    for number, (file, readings, named) in enumerate(parts):
        table = pa.Table.from_pandas(readings.assign(series="own"), preserve_index=False)
        stamps = number, number, arrivals_ns[number]
        stated.append(stamped(SeriesRows.from_table(table), file, named, stamps))
    return stated


def merge(parts):
    """One site's readings and conflicts, from its files with the oldest first."""
    merged, conflicts = merge_statements(*in_force(stack(parts)))
    return as_frame(merged), conflicts


def frame(data, *args, **kwargs):
    return load(data, *args, **kwargs)[0]


def refusal(data, *args, **kwargs):
    with pytest.raises(Refused) as caught:
        load(data, *args, **kwargs)
    return caught.value


def log(header, *cells, separator=","):
    """A file with a time column, then `header`, and one row of `cells` every ten minutes."""
    times = pd.date_range("2024-01-15", periods=len(cells), freq="10min")
    rows = [f"{time}{separator}{row}" for time, row in zip(times, cells, strict=True)]
    return "\n".join([f"time{separator}{header}", *rows, ""])


def timed(*times):
    """A file with these times, whose thickness counts its rows."""
    return "time;thickness_mm\n" + "".join(f"{time};{n}\n" for n, time in enumerate(times))


def utc(table):
    return table.time.dt.strftime("%Y-%m-%d %H:%M").tolist()


def texts(summary):
    return [problem.text for problem in summary.problems]
