"""From a terminal's raw columns to one flagged thickness series (the icing paper, section 2.2).

Throughout this package, `hours` are the readings' times in hours, rising and from any origin.
`raw` has them as a column, beside every quantity that a terminal can report, and `seen_bare`:
whether the operator saw the conductor free of ice then.
Thicknesses are radial, in mm. Tensions and loads are in N, and temperatures in °C.
"""

from dataclasses import dataclass, fields

import numpy as np
import pandas as pd

from spanwatch.arrays import Columns
from spanwatch.icing.cleaning import faults, plausibility, tare, weather
from spanwatch.icing.cleaning.dead_end import DeadEnd
from spanwatch.icing.cleaning.loads import Span, held_angle, live_swing, vertical_load
from spanwatch.icing.cleaning.sampling import runs
from spanwatch.icing.cleaning.thermometer import trusted_air
from spanwatch.icing.cleaning.zero import MAX_OFFSET_MM
from spanwatch.language import tr
from spanwatch.settings.icing import TerminalSettings

# A load under this share of the bare conductor's weight is no measurement.
LEAST_LOAD_SHARE = 0.02
# The load stands in for a thickness that has been missing this long, so daily ones never lapse.
STAND_IN_HOURS = 36.0

_SUNK = tr(
    "Under ice, the load dropped to well below the ice-free load. The cell may have shifted, or "
    "a conductor may be down."
)
_UNSEEN = tr(
    "The thickness is uncertain: {mm:.0f} mm of it appeared during an outage or in one jump, and "
    "may be a shift of the load cell's zero. It counts as ice until a thaw shows otherwise."
)
_BLIND = tr(
    "The thickness is uncertain: the thermometer is missing, stuck or has jumped, so this is the "
    "most ice that the tension allows."
)
_ONLY_WIND = tr(
    "The wind accounts for the rise in load, and the air is too warm or too dry for ice to form, "
    "so the rise is not counted as ice."
)
_NO_THERMOMETER = tr(
    "A dead-end string needs the air temperature. There is none, and no ice-free tension is known."
)


@dataclass
class Series:
    """One value per row. `mm` is NaN where the reading cannot be used."""

    source: str
    raw_mm: np.ndarray
    mm: np.ndarray
    flags: np.ndarray
    load_n: np.ndarray
    tare_n: np.ndarray
    causes: np.ndarray  # a sentence where the flag alone does not say what is wrong, else None
    wind_mm: np.ndarray  # how much of `mm` may be the wind's load
    unused_loads: int = 0  # rows with only a load, which the settings cannot convert
    on_rod: bool = False  # whether a mass of ice was converted with no conductor's diameter

    def mark(self, rows: np.ndarray, flag: int, cause: str | list[str]) -> None:
        """Flag these rows, and say why."""
        self.flags[rows], self.causes[rows] = flag, cause


BY_ROW = [field.name for field in fields(Series) if field.type is np.ndarray]


def clean(terminal: str, raw: Columns, site: TerminalSettings, limit_mm: float) -> Series:
    """Use the thickness where the terminal reports one, and its load where it does not.

    limit_mm: a greater thickness is out of range.
    """
    hours, read, tension = raw["hours"], raw["thickness_mm"], raw["tension_n"]
    series = from_thickness(hours, read, limit_mm)
    latest = np.maximum.accumulate(np.where(np.isfinite(read), hours, -np.inf))
    lacking = hours - latest > STAND_IN_HOURS
    only_load = bool(lacking.all())
    length_m = site.span_m if site.string == "dead-end" else site.weight_span_m
    can_convert = site.conductor is not None and length_m is not None
    if not np.isfinite(tension[lacking]).any():
        return series
    if not (only_load or can_convert):
        series.unused_loads = int(np.isfinite(tension[lacking & (latest > -np.inf)]).sum())
        return series

    if site.string == "dead-end":
        weighed = from_dead_end(raw, DeadEnd.of(terminal, site), limit_mm)
    else:
        weighed = from_tension(raw, Span.of(terminal, site), limit_mm)
    series.source = "load" if only_load else "both"
    for name in BY_ROW:
        setattr(series, name, np.where(lacking, getattr(weighed, name), getattr(series, name)))
    return series


def from_thickness(hours: np.ndarray, read_mm: np.ndarray, limit_mm: float) -> Series:
    """Flag the faults in thicknesses as read, mm. A negative one means no ice."""
    flags = np.where(np.isfinite(read_mm), faults.GOOD, faults.MISSING).astype(np.int8)
    flags[np.abs(read_mm) > limit_mm] = faults.OUT_OF_RANGE
    usable = flags == faults.GOOD
    mm = np.maximum(read_mm, 0)
    flags[usable] = faults.flag_faults(hours[usable], read_mm[usable], MAX_OFFSET_MM)
    mm[flags != faults.GOOD] = np.nan
    _hold_at_limit(mm, read_mm, limit_mm)
    nothing, causes = np.full(len(mm), np.nan), np.full(len(mm), None)
    return Series("thickness", read_mm, mm, flags, nothing, nothing, causes, np.zeros(len(mm)))


def from_tension(raw: Columns, span: Span, limit_mm: float) -> Series:
    """Weigh the ice on a suspension string, and flag it where an angle is unknown or impossible."""
    hours, tension, tilt = raw["hours"], raw["tension_n"], raw["tilt_deg"]
    swing = live_swing(hours, raw["swing_deg"])
    load_n = vertical_load(tension, swing, held_angle(hours, tilt))
    tilted = plausibility.is_tilted(tilt) & np.isfinite(tension)
    load_n[tilted] = np.nan
    no_icing = np.logical_or(*weather.too_warm_or_dry(raw))
    series = from_load(raw, load_n, span, limit_mm, no_icing)
    if tilted.any():
        _reject(series, tilted, plausibility.tilt_cause(tilt[tilted]))
    _allow_for_wind(series, raw, swing, span)
    return series


def from_dead_end(raw: Columns, string: DeadEnd, limit_mm: float) -> Series:
    """Find the ice from the span's tension, and flag it where the air's temperature is unknown."""
    hours, tension = raw["hours"], raw["tension_n"]
    air_c = trusted_air(hours, raw["air_temp_c"])
    reduced = string.reduced_n(tension, air_c)
    gauge = string.gauge(reduced)
    warming = string.warming_n(hours, reduced, gauge)
    reduced += warming
    series = from_load(
        raw | {"air_temp_c": air_c}, reduced, gauge, limit_mm, np.zeros(len(hours), bool)
    )
    known_n = reduced - np.sign(series.raw_mm) * gauge.ice_load_n(np.abs(series.raw_mm))
    tare_n, usable = series.tare_n, np.isfinite(series.mm)

    # With no temperature the last tare holds. No ice is warmer than 0 °C, so that gives the most.
    blind = np.isnan(air_c) & np.isfinite(tension)
    last = np.maximum.accumulate(np.where(np.isfinite(tare_n), np.arange(len(hours)), 0))[blind]
    tare_n[blind] = known_n[blind] = np.where(usable, known_n, np.nan)[last]
    air_c[blind] = 0.0

    series.load_n = string.load_n(tension + warming, air_c, tare_n)
    series.tare_n = np.where(np.isnan(tare_n), np.nan, string.span.bare_load_n)
    mm = np.minimum(string.thickness_mm(series.load_n), limit_mm)
    series.mm = np.where(np.isfinite(tare_n) & (usable | blind), mm, series.mm)
    series.raw_mm = string.thickness_mm(string.load_n(tension + warming, air_c, known_n))
    _allow_for_wind(series, raw, np.full(len(mm), np.nan), string.span)
    _flag_blind(series, hours, tension, np.flatnonzero(blind), gauge)
    _reject(series, blind & np.isnan(tare_n), _NO_THERMOMETER)
    return series


def _flag_blind(
    series: Series, hours: np.ndarray, tension_n: np.ndarray, rows: np.ndarray, gauge: Span
) -> None:
    """Flag the rows that have no temperature, and seek faults in their tension as it is."""
    found = np.where(tension_n[rows] < LEAST_LOAD_SHARE * gauge.bare_load_n, faults.DROPOUT, 0)
    live = rows[found == faults.GOOD]
    above_least = gauge.thickness_mm(tension_n[live] - tension_n[live].min(initial=np.inf))
    found[found == faults.GOOD] = faults.flag_faults(hours[live], above_least + 1, 0)
    sound = found == faults.GOOD
    series.flags[rows] = np.where(sound, faults.UNCERTAIN, found)
    series.causes[rows[sound]] = _BLIND
    series.mm[rows[~sound]] = series.raw_mm[rows[found == faults.DROPOUT]] = np.nan


def _allow_for_wind(series: Series, raw: Columns, swing: np.ndarray, span: Span) -> None:
    """With no swing angle, take off what must be the wind's load, and flag what may be."""
    wind = np.where(np.isnan(swing), raw["wind_speed_ms"], np.nan)
    ice_free_wind = np.where(np.logical_or(*weather.too_warm_or_dry(raw)), wind, np.nan)
    hours, weighed_mm, load_n = raw["hours"], series.mm, series.load_n
    series.raw_mm = weather.without_wind(hours, series.raw_mm, load_n, ice_free_wind, span)
    series.mm = weather.without_wind(hours, weighed_mm, load_n, ice_free_wind, span)
    taken = (series.mm < weighed_mm) & (series.flags == faults.GOOD)
    series.mark(taken, faults.NO_SWING, _ONLY_WIND)

    share = weather.wind_share_mm(series.mm, load_n, span.wind_load_n(wind, series.mm), span)
    # With no anemometer, only the loss of a sensor that was working shows that wind may matter.
    lost = np.isnan(swing) & np.isnan(wind) & np.maximum.accumulate(np.abs(swing) > 0)
    blown = ((share > weather.WIND_MATTERS_MM) | lost) & np.isfinite(series.mm)
    blown &= series.flags == faults.GOOD
    series.mark(blown, faults.NO_SWING, [_maybe_wind(mm) for mm in share[blown]])
    series.wind_mm = np.where(blown, np.nan_to_num(share), 0)


def _maybe_wind(mm: float) -> str:
    amount = tr("up to {mm:.1f} mm", mm=mm) if np.isfinite(mm) else tr("some")
    return tr(
        "The thickness is uncertain: there is no swing angle, so {amount} of it may be wind.",
        amount=amount,
    )


def from_load(
    raw: Columns, load_n: np.ndarray, span: Span, limit_mm: float, no_icing: np.ndarray
) -> Series:
    """The ice that a vertical load, N, holds above its tare.

    `raw_mm` uses the tare as it was known at the time, and `mm` the tare found with hindsight.

    no_icing: the readings from which to learn how the cell drifts with the air.
    """
    hours, air_c, bare = raw["hours"], raw["air_temp_c"], raw["seen_bare"]
    flags = np.where(np.isfinite(load_n), faults.GOOD, faults.MISSING).astype(np.int8)
    flags[load_n < LEAST_LOAD_SHARE * span.bare_load_n] = faults.DROPOUT
    raw_mm, tare_n, unseen_mm = np.full((3, len(load_n)), np.nan)
    sunk = np.zeros(len(load_n), bool)
    unit_n = span.ice_load_n(1.0)
    load = np.where(flags == faults.GOOD, load_n / unit_n, np.nan)
    known_drift, drift = weather.cell_drift(hours, load, air_c, no_icing)
    rows = np.flatnonzero(flags == faults.GOOD)
    if len(rows):
        known = (load - known_drift)[rows]
        past = tare.track(hours[rows], known, air_c[rows], bare[rows])
        raw_mm[rows] = span.thickness_mm((known - past.tare) * unit_n)
        # Faults are sought against a fixed tare, since the tracked one absorbs some of them.
        above_least = span.thickness_mm(load_n[rows] - np.quantile(past.tare, 0.05) * unit_n)
        flags[rows] = faults.flag_faults(hours[rows], above_least - above_least.min() + 1, 0)
        flags[raw_mm > limit_mm] = faults.OUT_OF_RANGE
        rows = np.flatnonzero(flags == faults.GOOD)
    if len(rows):
        sound = hours[rows], (load - drift)[rows], air_c[rows]
        past = tare.track(*sound, bare[rows])
        revised, steps = tare.revise(*sound, past)
        tare_n[rows], sunk[rows] = (revised + drift[rows]) * unit_n, past.sunk
        unseen_mm[rows] = span.thickness_mm(past.unseen * unit_n)
        flags[rows[steps]] = faults.TARE_STEP
    mm = span.thickness_mm(load_n - tare_n)
    _hold_at_limit(mm, raw_mm, limit_mm)
    causes = np.full(len(mm), None)
    series = Series("load", raw_mm, mm, flags, load_n, tare_n, causes, np.zeros(len(mm)))

    unseen = (unseen_mm > 0) & (flags == faults.GOOD)
    series.mark(unseen, faults.UNCERTAIN, [_UNSEEN.format(mm=mm) for mm in unseen_mm[unseen]])
    _reject(series, sunk, _SUNK)
    _check_tare(series, hours, air_c, span)
    return series


def _check_tare(series: Series, hours: np.ndarray, air_c: np.ndarray, span: Span) -> None:
    """Take the thickness from every reading whose tare the span cannot have."""
    load_n = series.load_n
    tare_n = pd.Series(series.tare_n).ffill().bfill().to_numpy()
    if np.isnan(tare_n).all() and (load_n > 0).any():
        # No reading was fit to track, as when all are a thousand times too small.
        tare_n = np.full(len(load_n), np.quantile(load_n[load_n > 0], 0.05))
    impossible = plausibility.is_impossible(tare_n, span) & np.isfinite(load_n)
    if impossible.any():
        # The sentence goes into every such row, so it should not change with each new reading.
        settled = impossible & (hours < hours[-1] // 24 * 24)
        latest = tare_n[settled if settled.any() else impossible][-1]
        cause = plausibility.tare_cause(latest, load_n[impossible], air_c[impossible], span)
        _reject(series, impossible, cause)


def _reject(series: Series, rows: np.ndarray, cause: str) -> None:
    series.mark(rows, faults.IMPLAUSIBLE, cause)
    series.mm[rows] = series.raw_mm[rows] = np.nan


def _hold_at_limit(mm: np.ndarray, raw_mm: np.ndarray, limit_mm: float) -> None:
    """Ice that grows through the limit is at least that thick. A leap past it is a fault."""
    over = raw_mm > limit_mm
    rows = np.flatnonzero(over | np.isfinite(mm))
    known = np.pad(mm[rows], 1, constant_values=np.nan)
    for start, end in zip(*runs(over[rows]), strict=True):
        thick = np.fmax(known[start], known[end + 1]) > limit_mm / 2
        gradual = min(raw_mm[rows[start]], raw_mm[rows[end - 1]]) < 1.5 * limit_mm
        if thick and gradual:
            mm[rows[start:end]] = limit_mm
