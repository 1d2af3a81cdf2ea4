"""Segments are merged a range of series at a time, which gives what one sort of them all would."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from spanwatch.history import log
from spanwatch.history.layout import segments


@pytest.mark.parametrize("at_once", [1, 70, 10_000])
def test_merged_rows_are_all_there_in_order_less_those_left_out(tmp_path, monkeypatch, at_once):
    monkeypatch.setattr(log, "_ROWS_SORTED_AT_ONCE", at_once)
    rng, frames, sources = np.random.default_rng(0), [], []
    for version, column in enumerate(["thickness_mm", "air_temp_c", "thickness_mm"]):
        frame = pd.DataFrame(
            {
                "series": rng.choice(["a", "B", "é", "塔", "a/1"], 100),
                "time": pd.to_datetime(rng.permutation(100), unit="s", utc=True).as_unit("us"),
                "file": rng.choice(["x.csv", "y.csv"], 100),
                "version": version,
                column: rng.random(100),
            }
        )
        path, left_out = tmp_path / f"{version}.parquet", ["x.csv"] if version == 1 else []
        pq.write_table(pa.Table.from_pandas(frame), path, store_schema=False)
        sources.append((path, left_out))
        frames.append(frame[~frame["file"].isin(left_out)])
    (tmp_path / "log").mkdir()
    log.merge(tmp_path / "log", 0, 2, sources, [])

    (merged,) = segments(tmp_path / "log")
    expected = pd.concat(frames).sort_values(["series", "file", "time", "version"])
    found = pd.read_parquet(merged.rows)[expected.columns]
    pd.testing.assert_frame_equal(found, expected.reset_index(drop=True))
