"""Keep the weather forecasts as they were issued, day by day, to check readings against."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from spanwatch.clocks.zones import DAY_S, HOUR_S
from spanwatch.fingerprints import digest
from spanwatch.history.pieces import pieces_fingerprint
from spanwatch.history.versions import Piece
from spanwatch.stretches import Stretch, day_checksums, joined, last_cut, to_redo
from spanwatch.thermal.ratings.witnesses import as_issued

# A reading is compared with a forecast's rows up to this much later, so its days begin this late.
LATE_S = 6 * HOUR_S


def days_to_redo(
    pieces: Sequence[Piece], stored: Sequence[Stretch]
) -> tuple[list[Stretch], list[Piece]]:
    """The days whose files have changed, and the pieces of the forecasts that reach into them."""
    files: dict[int, list[str]] = defaultdict(list)
    for piece in pieces:
        first, last = (int(last_cut(t - LATE_S)) + LATE_S for t in (piece.first, piece.last))
        for start in range(first, last + 1, DAY_S):
            files[start] += pieces_fingerprint([piece])
    days = [Stretch(start, start + DAY_S, digest(names)) for start, names in files.items()]
    runs = joined(redone := to_redo(stored, days))
    return redone, [p for p in pieces if any(p.first < b and p.last >= a for a, b in runs)]


def rows_of(forecast: pd.DataFrame, days: Sequence[Stretch]) -> tuple[pd.DataFrame, list[Stretch]]:
    """These days' rows of thermal_past_forecasts, and the days with a checksum of their rows."""
    rows = as_issued(forecast)
    shifted = rows.assign(time=rows["time"] - pd.Timedelta(seconds=LATE_S))
    sums = {day + LATE_S: {"checksum": each} for day, each in day_checksums(shifted).items()}
    starts = [day.start - LATE_S for day in days if day.fingerprint]
    ours = shifted["time"].dt.floor("D").isin(pd.to_datetime(starts, unit="s", utc=True))
    return rows[ours], [replace(day, facts=sums.get(day.start, {})) for day in days]
