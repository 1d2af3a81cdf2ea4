"""The stretches of a terminal's record in which its ice is not known."""

from typing import Any

import numpy as np

from spanwatch.icing.cleaning.sampling import breaks


def outages(terminal: str, times: np.ndarray, thickness_mm: np.ndarray) -> list[dict[str, Any]]:
    """Rows of `icing_outages`: each gap between known thicknesses that is too long to fill.

    `times` are in microseconds since 1970, and `thickness_mm` is NaN where it is not known.
    """
    known = np.isfinite(thickness_mm)
    # The first row counts as known, so that a record that starts with unusable rows has an outage.
    known[:1] = True
    hours, mm, seen = times / 3.6e9, np.nan_to_num(thickness_mm[known]), times[known]
    return [
        {
            "terminal": terminal,
            "start_time": seen[row],
            "end_time": seen[row + 1],
            "edge_mm": max(mm[row], mm[row + 1]),
        }
        for row in np.flatnonzero(breaks(hours[known], hours))
    ]
