"""Cleaning a terminal's readings by the settings of their time, and by the operator's log."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from spanwatch.arrays import Columns, take
from spanwatch.errors import Refused
from spanwatch.icing.cleaning import BY_ROW, Series, clean, faults, from_thickness
from spanwatch.icing.cleaning.loads import ROD_MM, sleeve_mm
from spanwatch.icing.cleaning.melts import unconfirmed_zeros
from spanwatch.icing.cleaning.sampling import BREAK_HOURS, backlogs
from spanwatch.icing.events import TARE_UNCERTAINTY_MM
from spanwatch.language import tr
from spanwatch.settings.icing import NOT_MECHANICAL, Terminal, TerminalSettings
from spanwatch.settings.periods import Logged, changes, logged_rows, split_by_period

_LATE = tr("This reading came in a backlog and was stamped on arrival, so its time is not known.")
_UNUSED = tr(
    "Terminal {terminal} has no load reading at {rows} of the `bare` rows in the operator's log, "
    "so they were not applied."
)


def clean_dated(terminal: Terminal, raw: Columns) -> tuple[Series, np.ndarray]:
    """The cleaned series, and each thickness, mm, that the log lowers or excludes, as it would be.

    raw: with each row's time in `hours`, and in `seconds` since 1970.
    """
    hours, mm, on_rod = raw["hours"].copy(), raw["thickness_mm"].copy(), False
    bursts = backlogs(hours)
    for rows in bursts:
        # Faults are judged by rates, so a backlog is spread over the gap in which it was measured.
        ends = hours[rows.start - 1], hours[rows.stop - 1]
        hours[rows] = np.linspace(*ends, rows.stop - rows.start + 1)[1:]
    for rows, site in split_by_period(terminal.periods, raw["seconds"]):
        mass = raw["ice_load_kgm"][rows]
        if (needed := np.isfinite(mass) & np.isnan(mm[rows])).any():
            diameter_mm = site.conductor.diameter_mm if site.conductor else ROD_MM
            mm[rows][needed] = sleeve_mm(mass[needed], diameter_mm)
            on_rod |= site.conductor is None
    raw = raw | {"hours": hours, "thickness_mm": mm, "seen_bare": np.zeros(len(mm), bool)}
    series, without_log_mm = _by_log(terminal, raw)
    series.on_rod = on_rod

    dead = unconfirmed_zeros(series, raw, terminal.log)
    series.flags[dead], series.mm[dead] = faults.DROPOUT, np.nan
    for rows in bursts:
        # The newest reading of a backlog is about as old as its stamp says.
        usable = rows.start + np.flatnonzero(np.isfinite(series.mm[rows]))
        series.mark(usable[:-1], faults.BACKLOG, _LATE)
    return series, without_log_mm


def _by_log(terminal: Terminal, raw: Columns) -> tuple[Series, np.ndarray]:
    """Apply the log's `exclude` and `bare` rows, and keep what they hide."""
    log, seconds = terminal.log, raw["seconds"]
    unlogged = _by_period(terminal, raw)
    excluded, bare = logged_rows(log, "exclude", seconds), _seen_bare(log, seconds)
    if not (excluded.any() or bare.any()):
        return unlogged, np.full(len(seconds), np.nan)

    kept = {name: np.where(excluded, np.nan, raw[name]) for name in ("thickness_mm", "tension_n")}
    series = _by_period(terminal, raw | kept | {"seen_bare": bare})
    series.flags[excluded] = faults.EXCLUDED
    series.raw_mm = np.where(excluded, np.nan, series.raw_mm)
    for row in (row for row in log if row.action == "exclude"):
        note = f" ({row.note})" if row.note else ""
        series.causes[logged_rows([row], "exclude", seconds)] = tr(
            "The operator's log excludes these readings{note}.", note=note
        )
    lowered = unlogged.raw_mm > series.raw_mm + TARE_UNCERTAINTY_MM
    lowered |= series.flags == faults.IMPLAUSIBLE
    # Where the load alone left the zero uncertain, a sighting settles it, short of danger.
    for rows, site in split_by_period(terminal.periods, seconds):
        thin = unlogged.raw_mm[rows] < site.design_mm
        lowered[rows] &= ~(thin & (unlogged.flags[rows] == faults.UNCERTAIN))
    return series, np.where(lowered | excluded, unlogged.raw_mm, np.nan)


def _seen_bare(log: Sequence[Logged], seconds: np.ndarray) -> np.ndarray:
    """A sighting between two readings counts for the next, if that comes soon."""
    bare = logged_rows(log, "bare", seconds)
    for row in (row for row in log if row.action == "bare"):
        first = np.searchsorted(seconds, row.start)
        if first < len(seconds) and seconds[first] <= row.end + 3600 * BREAK_HOURS:
            bare[first] = True
    return bare


def unused_sightings(
    terminal: str, seconds: np.ndarray, load_n: np.ndarray, log: Sequence[Logged]
) -> list[str]:
    """A note if the log has the line bare at a time in the record with no load to zero."""
    seen = [row for row in log if row.action == "bare" and (row.start < seconds[-1:]).any()]
    unused = sum(not _seen_bare([row], seconds[np.isfinite(load_n)]).any() for row in seen)
    return [_UNUSED.format(terminal=terminal, rows=unused)] if unused else []


def _by_period(terminal: Terminal, raw: Columns) -> Series:
    """Each set of hardware has its own tare, so each is weighed by itself."""
    name, periods, limit_mm = terminal.name, terminal.periods, terminal.icing.max_thickness_mm
    hours = raw["hours"]
    spans = list(split_by_period(changes(periods, NOT_MECHANICAL), raw["seconds"]))
    if len(spans) < 2 or np.isnan(raw["tension_n"]).all():
        return clean(name, raw, spans[-1][1] if spans else periods[-1].site, limit_mm)

    def cleaned(first: int, rows: slice, site: TerminalSettings) -> Series:
        whole = clean(name, take(raw, slice(first, rows.stop)), site, limit_mm)
        return replace(whole, **{n: getattr(whole, n)[rows.start - first :] for n in BY_ROW})

    parts: list[Series] = []
    first = 0  # where the tare was last found afresh
    for rows, site in spans:
        try:
            # A period that starts under ice would take the ice for its tare, so it keeps the old
            # one, unless the new span cannot have that.
            part = cleaned(first, rows, site) if parts and _ends_iced(parts[-1]) else None
            if part is None or _begins_implausibly(part):
                first = rows.start
                part = cleaned(first, rows, site)
        except Refused as refusal:
            if rows.stop == len(hours):
                raise
            part = from_thickness(hours[rows], np.full(len(hours[rows]), np.nan), limit_mm)
            part.source, part.flags[:] = "load", faults.IMPLAUSIBLE
            part.causes[:] = tr("By the settings of that time, {cause}.", cause=refusal.cause)
        parts.append(part)
    joined: dict[str, Any] = {n: np.concatenate([getattr(p, n) for p in parts]) for n in BY_ROW}
    sources = {part.source for part in parts if (part.flags != faults.MISSING).any()}
    source = sources.pop() if len(sources) == 1 else "both"
    return Series(source, unused_loads=sum(part.unused_loads for part in parts), **joined)


def _ends_iced(series: Series) -> bool:
    return bool((series.mm[np.isfinite(series.mm)][-1:] > TARE_UNCERTAINTY_MM).any())


def _begins_implausibly(series: Series) -> bool:
    return bool((series.flags[series.flags != faults.MISSING][:1] == faults.IMPLAUSIBLE).any())
