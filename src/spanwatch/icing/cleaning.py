"""From a terminal's raw columns to one flagged thickness series."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from spanwatch.errors import Refused
from spanwatch.icing import faults, tare
from spanwatch.icing.loads import Span, vertical_load
from spanwatch.icing.sampling import runs
from spanwatch.icing.zero import MAX_OFFSET_MM
from spanwatch.settings.icing import TerminalSettings

# A load under this share of the bare conductor's weight is no measurement.
LEAST_LOAD_SHARE = 0.02
# The load stands in for a thickness that has been missing for this long.
STAND_IN_HOURS = 36.0


@dataclass
class Series:
    """One value per row. `mm` is NaN where the reading cannot be used."""

    source: str
    raw_mm: np.ndarray
    mm: np.ndarray
    flags: np.ndarray
    load_n: np.ndarray
    tare_n: np.ndarray
    unused_loads: int = 0  # rows with only a load, which the settings cannot convert


def column(raw: pd.DataFrame, name: str) -> np.ndarray:
    return raw[name].to_numpy(float) if name in raw else np.full(len(raw), np.nan)


def clean(
    terminal: str, raw: pd.DataFrame, hours: np.ndarray, site: TerminalSettings, limit_mm: float
) -> Series:
    """Use the thickness where the terminal reports one, and its load where it does not."""
    read, tension = column(raw, "thickness_mm"), column(raw, "tension_n")
    series = from_thickness(hours, read, limit_mm)
    latest = np.maximum.accumulate(np.where(np.isfinite(read), hours, -np.inf))
    lacking = hours - latest > STAND_IN_HOURS
    only_load = bool(lacking.all())
    can_convert = site.conductor is not None and site.weight_span_m is not None
    if not np.isfinite(tension[lacking]).any():
        return series
    if not (only_load or can_convert):
        series.unused_loads = int(np.isfinite(tension[lacking & (latest > -np.inf)]).sum())
        return series

    load = vertical_load(hours, tension, column(raw, "swing_deg"), column(raw, "tilt_deg"))
    span = Span.of(terminal, site)
    _check_weight(terminal, load, span)
    weighed = from_load(hours, load, column(raw, "air_temp_c"), span, limit_mm)
    series.source = "load" if only_load else "both"
    for name in ("raw_mm", "mm", "flags", "load_n", "tare_n"):
        setattr(series, name, np.where(lacking, getattr(weighed, name), getattr(series, name)))
    return series


def from_thickness(hours: np.ndarray, read_mm: np.ndarray, limit_mm: float) -> Series:
    flags = np.where(np.isfinite(read_mm), faults.GOOD, faults.MISSING).astype(np.int8)
    flags[np.abs(read_mm) > limit_mm] = faults.OUT_OF_RANGE
    usable = flags == faults.GOOD
    mm = np.maximum(read_mm, 0)
    flags[usable] = faults.flag_faults(hours[usable], mm[usable], MAX_OFFSET_MM)
    mm[flags != faults.GOOD] = np.nan
    _hold_at_limit(mm, read_mm, limit_mm)
    nothing = np.full(len(mm), np.nan)
    return Series("thickness", read_mm, mm, flags, nothing, nothing)


def from_load(
    hours: np.ndarray, load_n: np.ndarray, air_c: np.ndarray, span: Span, limit_mm: float
) -> Series:
    flags = np.where(np.isfinite(load_n), faults.GOOD, faults.MISSING).astype(np.int8)
    flags[load_n < LEAST_LOAD_SHARE * span.bare_load_n] = faults.DROPOUT
    raw_mm, tare_n = np.full((2, len(load_n)), np.nan)
    unit_n = span.ice_load_n(1.0)
    rows = np.flatnonzero(flags == faults.GOOD)
    if len(rows):
        past = tare.track(hours[rows], load_n[rows] / unit_n, air_c[rows])
        raw_mm[rows] = span.thickness_mm(load_n[rows] - past.tare * unit_n)
        # Faults are sought against a fixed tare, since the tracked one absorbs some of them.
        above_least = span.thickness_mm(load_n[rows] - np.quantile(past.tare, 0.05) * unit_n)
        flags[rows] = faults.flag_faults(hours[rows], above_least - above_least.min() + 1, 0)
        flags[raw_mm > limit_mm] = faults.OUT_OF_RANGE
        rows = np.flatnonzero(flags == faults.GOOD)
    if len(rows):
        sound = hours[rows], load_n[rows] / unit_n, air_c[rows]
        revised, steps = tare.revise(*sound, tare.track(*sound))
        tare_n[rows] = revised * unit_n
        flags[rows[steps]] = faults.TARE_STEP
    mm = span.thickness_mm(load_n - tare_n)
    _hold_at_limit(mm, raw_mm, limit_mm)
    return Series("load", raw_mm, mm, flags, load_n, tare_n)


def _hold_at_limit(mm: np.ndarray, raw_mm: np.ndarray, limit_mm: float) -> None:
    """Ice that grows through the limit is at least that thick. A leap past it is a fault."""
    over = raw_mm > limit_mm
    if not over.any():
        return
    rows = np.flatnonzero(over | np.isfinite(mm))
    known = np.pad(mm[rows], 1, constant_values=np.nan)
    for start, end in zip(*runs(over[rows]), strict=True):
        thick = np.fmax(known[start], known[end + 1]) > limit_mm / 2
        gradual = min(raw_mm[rows[start]], raw_mm[rows[end - 1]]) < 1.5 * limit_mm
        if thick and gradual:
            mm[rows[start:end]] = limit_mm


def _check_weight(terminal: str, load_n: np.ndarray, span: Span) -> None:
    loads = load_n[load_n > 0]
    if len(loads) and loads.max() < LEAST_LOAD_SHARE * span.bare_load_n:
        raise Refused(
            f"terminal {terminal} reports loads of about {np.median(loads):.3g} N, but its bare "
            f"conductor weighs {span.bare_load_n:.0f} N. If the tension is in kN, give that unit "
            "under [icing.columns]; otherwise check weight_span_m and bundle"
        )
