"""A file as users have it, to one frame of canonical columns."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from spanwatch.errors import Refused
from spanwatch.exports.files import stem
from spanwatch.exports.grids import format_of
from spanwatch.exports.grids.extract import read_grid
from spanwatch.exports.options import ReadOptions
from spanwatch.exports.reader import Reader


def read(path: Path | str, options: ReadOptions | None = None) -> pd.DataFrame:
    """A file's readings as a frame, with what was dropped or questioned in `attrs["problems"]`."""
    options = options or ReadOptions()
    options = replace(options, default_series=options.default_series or stem(path))
    try:
        if options.kind == "forecast" and Path(path).is_file() and format_of(Path(path)):
            return read_grid(Path(path), options.columns, np.empty((0, 2)))
        reader = Reader(Path(path), options)
        frame = reader.frame()
    except Refused as refusal:
        raise Refused(refusal.cause, refusal.line, str(path)) from None
    frame = frame.drop(columns="repeats_s", errors="ignore")
    frame.attrs["problems"] = reader.summary().problems
    return frame
