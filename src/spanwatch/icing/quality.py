"""What a terminal's cleaning found, as a table row and as sentences."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from spanwatch.icing.cleaning import faults
from spanwatch.icing.cleaning.loads import ROD_MM
from spanwatch.icing.cleaning.sampling import BREAK_HOURS, missed, runs
from spanwatch.icing.design.imbalance import LARGE_MM
from spanwatch.icing.events import TARE_UNCERTAINTY_MM
from spanwatch.icing.findings import Window
from spanwatch.icing.frames import Row
from spanwatch.language import tr

Quality = dict[str, Any]  # plain JSON: the columns of `icing_terminals`, and a few more

_COUNTED = {
    "missing": [faults.MISSING],
    "out_of_range": [faults.OUT_OF_RANGE],
    "spikes": [faults.SPIKE],
    "dropouts": [faults.DROPOUT],
    "stuck": [faults.STUCK],
    "implausible": [faults.IMPLAUSIBLE],
    "excluded": [faults.EXCLUDED],
    "uncertain": [faults.UNCERTAIN, faults.NO_SWING],
    "tare_steps": [faults.TARE_STEP],
    "wind_iced": [faults.WIND_ICED],
    "backlog": [faults.BACKLOG],
}
_SUMMED = (*_COUNTED, "readings", "missed", "repaired", "breaks", "events", "unused_loads")
_IMPLAUSIBLE = tr(
    "Terminal {terminal} has {implausible:,} load readings that cannot be turned into a "
    "thickness. {cause}"
)
_WITHOUT_LOG = tr(
    "Without the operator's log, terminal {terminal} would show {without_log_mm:.1f} mm of ice at "
    "its last reading."
)
_ON_ROD = tr(
    "Terminal {terminal} gives its ice in kg/m and has no conductor in the settings, so its "
    "thickness is that on a {rod_mm:g} mm rod."
)
_UNUSED_LOADS = tr(
    "Terminal {terminal} has {unused_loads} rows with a load but no thickness. To use them, set "
    'conductor and weight_span_m under [terminals."{terminal}"].'
)
_OVER_LIMIT = tr(
    "Terminal {terminal} reads over max_thickness_mm = {limit_mm:g} for up to "
    "{over_limit_hours:.0f} h at a time, and up to {highest_mm:g} mm. If that is real, raise the "
    "setting; if not, check the sensor and the column's unit."
)


def summarise(window: Window, own: slice, events: Sequence[Row], limit_mm: float) -> Quality:
    """The quality of a window's `own` rows, which hold these events.

    `limit_mm` is the setting `max_thickness_mm`. Times are in microseconds since 1970.
    """
    series, times = window.series, window.times[own]
    thickness_mm = window.readings["thickness_mm"][own]
    flags, raw_mm, usable = series.flags[own], series.raw_mm[own], np.isfinite(series.mm[own])
    counts, logged = np.bincount(flags, minlength=len(faults.FLAGS)), flags != faults.MISSING
    resumed = window.good[1:][window.broken]
    first, after = runs(raw_mm[logged] > limit_mm)
    hours = window.hours[own][logged]
    found = {name: counts[codes].sum() for name, codes in _COUNTED.items()} | {
        "source": series.source,
        "first_time": times[0],
        "last_time": times[-1],
        "step_minutes": window.step_hours * 60,
        "readings": len(times),
        "missed": max(missed(window.hours)[own].sum() - counts[faults.BACKLOG], 0),
        "events": sum(event["peak_mm"] > TARE_UNCERTAINTY_MM for event in events),
        "on_rod": series.on_rod,
        "repaired": np.count_nonzero(~usable & np.isfinite(thickness_mm)),
        "breaks": np.count_nonzero((resumed >= own.start) & (resumed < own.stop)),
        "unused_loads": min(series.unused_loads, counts[faults.MISSING]),
        "over_limit_hours": (hours[after - 1] - hours[first]).max(initial=0),
        "highest_mm": np.fmax.reduce(raw_mm, initial=0),
        "without_log_mm": window.readings["without_log_mm"][own][-1],
    }
    if usable.any():
        last = np.flatnonzero(usable)[-1]
        found["last_valid_time"], found["last_mm"] = times[last], thickness_mm[last]
        found["zero_band_mm"] = window.zero.band_mm
        found["offset_mm"] = np.median(window.zero.offset_mm)
    if len(iced := times[thickness_mm > TARE_UNCERTAINTY_MM]):
        found["first_iced"] = iced[0] / 1e6
    if len(thick := times[thickness_mm >= LARGE_MM]):
        found["last_thick"] = thick[-1] / 1e6
    if found["implausible"]:
        found["cause"] = series.causes[own][flags == faults.IMPLAUSIBLE][-1]
    return {name: np.asarray(value).item() for name, value in found.items()}


def combine(stretches: Sequence[Quality]) -> Quality:
    """The quality of a whole record. What is no total or extreme is that of its latest stretch."""
    whole = {name: value for each in stretches for name, value in each.items()}
    whole |= {name: sum(each[name] for each in stretches) for name in _SUMMED}
    for name in ("over_limit_hours", "highest_mm"):
        whole[name] = max(each[name] for each in stretches)
    if len({each["source"] for each in stretches}) > 1:
        whole["source"] = "both"
    earliest = {name: value for each in reversed(stretches) for name, value in each.items()}
    return whole | {name: earliest.get(name) for name in ("first_time", "first_iced")}


def notes(terminal: str, whole: Quality, limit_mm: float) -> list[str]:
    """Say what could hide ice: no usable reading, the log, or readings that stay over the limit."""
    said = []
    if whole["implausible"]:
        said.append(_IMPLAUSIBLE)
    elif "last_valid_time" not in whole:
        said.append(tr("Terminal {terminal} has no usable thickness or load."))
    if whole["without_log_mm"] > TARE_UNCERTAINTY_MM:
        said.append(_WITHOUT_LOG)
    if whole["on_rod"]:
        said.append(_ON_ROD)
    if whole["unused_loads"]:
        said.append(_UNUSED_LOADS)
    if whole["over_limit_hours"] >= BREAK_HOURS:
        said.append(_OVER_LIMIT)
    fields = whole | {"terminal": terminal, "limit_mm": limit_mm, "rod_mm": ROD_MM}
    return [note.format(**fields) for note in said]
