"""Plots over a long record. The page holds its outline, and loads every row of a zoomed range."""

from pathlib import Path

import numpy as np
import pandas as pd

from spanwatch.reports.charts import Figure
from spanwatch.reports.files import pack_series, remove_parts, write_data
from spanwatch.reports.series import gap_seconds, wall_seconds

OUTLINE_BUCKETS = 600
TILE_ROWS = 6000


def write_tiles(
    folder: Path, stem: str, figure: Figure | None, frame: pd.DataFrame, zone: str
) -> list[Path]:
    """Write the rows behind a figure, whose traces name their columns in `meta`, and tell it."""

    def name_of(tile: int) -> str:
        return f"{stem}.{tile}.js"

    written = []
    if figure and len(frame) > 2 * OUTLINE_BUCKETS:
        seconds = wall_seconds(frame["time"], zone)
        names = [trace["meta"] for trace in figure["data"]]
        columns = {name: frame[name].to_numpy(dtype=float) for name in names}
        tiles = []
        for tile, start in enumerate(range(0, len(frame), TILE_ROWS)):
            rows = slice(start, start + TILE_ROWS)
            packed = pack_series(seconds[rows], {name: columns[name][rows] for name in names})
            written.append(write_data(folder, name_of(tile), packed))
            tiles.append([name_of(tile), int(seconds[rows].min()), int(seconds[rows].max())])
        gaps = {name: gap_seconds(seconds[np.isfinite(columns[name])]) for name in names}
        figure["layout"]["meta"] = {"tiles": tiles, "gaps": gaps}
    remove_parts(folder, name_of, len(written))
    return written
