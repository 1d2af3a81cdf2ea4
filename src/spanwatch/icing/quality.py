"""What a terminal's cleaning found, as a table row and as sentences."""

from typing import Any

import numpy as np

from spanwatch.icing.cleaning import Series, faults
from spanwatch.icing.cleaning.sampling import BREAK_HOURS, runs, step_hours
from spanwatch.icing.cleaning.zero import Zero
from spanwatch.icing.events import TARE_UNCERTAINTY_MM


def summarise(
    times: np.ndarray, series: Series, thickness_mm: np.ndarray, broken: np.ndarray, zero: Zero
) -> dict[str, Any]:
    counts = np.bincount(series.flags, minlength=len(faults.FLAGS))
    usable = np.isfinite(series.mm)
    row = {
        "source": series.source,
        "first_time": times[0],
        "last_time": times[-1],
        "step_minutes": step_hours(times[series.flags != faults.MISSING]) / 6e7,
        "readings": len(times),
        "repaired": np.count_nonzero(~usable & np.isfinite(thickness_mm)),
        "missing": counts[faults.MISSING],
        "out_of_range": counts[faults.OUT_OF_RANGE],
        "spikes": counts[faults.SPIKE],
        "dropouts": counts[faults.DROPOUT],
        "stuck": counts[faults.STUCK],
        "implausible": counts[faults.IMPLAUSIBLE],
        "excluded": counts[faults.EXCLUDED],
        "uncertain": counts[faults.UNCERTAIN] + counts[faults.NO_SWING],
        "tare_steps": counts[faults.TARE_STEP],
        "breaks": broken.sum(),
    }
    if usable.any():
        last = np.flatnonzero(usable)[-1]
        row["last_valid_time"], row["last_mm"] = times[last], thickness_mm[last]
        row["zero_band_mm"], row["offset_mm"] = zero.band_mm, np.median(zero.offset_mm)
    return row


def notes(
    terminal: str, hours: np.ndarray, series: Series, without_log_mm: np.ndarray, limit_mm: float
) -> list[str]:
    """Say what could hide ice: no usable reading, the log, or readings that stay over the limit."""
    said = []
    if len(disowned := np.flatnonzero(series.flags == faults.IMPLAUSIBLE)):
        said.append(
            f"Terminal {terminal} has {len(disowned):,} loads that give no thickness. "
            + series.causes[disowned[-1]]
        )
    elif not np.isfinite(series.mm).any():
        said.append(f"Terminal {terminal} has no usable thickness or load.")
    if (without_log_mm[-1:] > TARE_UNCERTAINTY_MM).any():
        said.append(
            f"Without the operator's log, terminal {terminal} would show "
            f"{without_log_mm[-1]:.1f} mm of ice at its last reading."
        )
    if series.unused_loads:
        said.append(
            f"Terminal {terminal} has {series.unused_loads} rows with a load but no thickness. "
            f'To use them, set conductor and weight_span_m under [terminals."{terminal}"].'
        )
    logged = series.flags != faults.MISSING
    over = series.raw_mm[logged] > limit_mm
    first, after = runs(over)
    lasting = hours[logged][after - 1] - hours[logged][first]
    if lasting.max(initial=0) >= BREAK_HOURS:
        said.append(
            f"Terminal {terminal} reads over max_thickness_mm = {limit_mm:g} for up to "
            f"{lasting.max():.0f} h at a time, and up to {np.nanmax(series.raw_mm):g} mm. If that "
            "is real, raise the setting; if not, check the sensor and the column's unit."
        )
    return said
