"""The ice to design for, at each terminal and on each line, from the whole archive."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from spanwatch.arrays import column, take
from spanwatch.exports.merge import microseconds
from spanwatch.icing.design import season_peaks
from spanwatch.icing.design.extremes import Levels, return_levels
from spanwatch.icing.design.season_peaks import EXACT, REASONS, Peaks
from spanwatch.icing.frames import DAY_US, Row, from_rows
from spanwatch.language import tr
from spanwatch.outcome import Outcome
from spanwatch.seasons import season_name
from spanwatch.tables.design_loads import DESIGN_LOADS, SEASON_PEAKS

RETURN_YEARS = np.array([10, 30, 50, 100])
FEWEST_SEASONS = 8
FEWEST_PEAKS = 4  # seen in full, with ice
FURTHEST_REACH = 4  # a return period of more than so many records is mostly extrapolation
_ONLY_BOUNDS = tr(
    "At least this: nearly every season's peak was melted or partly unseen, so the true level may "
    "be much higher."
)
_FAR = tr("This return period is far longer than the record of {n} seasons.")
_EXCEEDED = tr(
    "The record holds {mm:.1f} mm, more than the fitted distribution allows for: check that event, "
    "and if it is real do not design below it."
)


class Site(NamedTuple):
    """What the settings say of a terminal."""

    line: str | None = None
    design_thickness_mm: float | None = None


def design_loads(
    terminals: pd.DataFrame,
    events: pd.DataFrame,
    outages: pd.DataFrame,
    sites: Mapping[str, Site],
    timezone: str = "UTC",
    season_start_month: int = 7,
) -> Outcome:
    """Each season's thickest ice, and the return levels of Gumbel's distribution, in mm.

    terminals, events, outages: `icing_terminals`, `icing_events` and `icing_outages`.
    sites: each terminal's line and design thickness, by its name.
    timezone, season_start_month: when a season starts.

    Returns `icing_season_peaks` and `icing_design_loads`, for each terminal and each line.
    """
    rows: dict[str, list[Row]] = {SEASON_PEAKS.name: [], DESIGN_LOADS.name: []}
    lines: dict[str, list[tuple[Peaks, Site]]] = defaultdict(list)

    def add(terminal: str | None, site: Site, peaks: Peaks) -> None:
        key = {"terminal": terminal, **site._asdict()}
        rows[SEASON_PEAKS.name] += [key | row for row in _season_rows(peaks)]
        rows[DESIGN_LOADS.name] += [key | row for row in _load_rows(peaks)]

    for name, peaks in _peaks(terminals, events, outages, timezone, season_start_month):
        add(name, site := sites.get(name, Site()), peaks)
        if site.line:
            lines[site.line].append((peaks, site))
    for line, members in sorted(lines.items()):
        designs = [site.design_thickness_mm for _, site in members if site.design_thickness_mm]
        peaks = season_peaks.of_line([peaks for peaks, _ in members])
        add(None, Site(line, min(designs, default=None)), peaks)
    return Outcome({t.name: from_rows(t, rows[t.name]) for t in (SEASON_PEAKS, DESIGN_LOADS)})


def fit(peak_mm: np.ndarray, most_mm: np.ndarray, years: np.ndarray) -> Levels | str:
    """The levels of `extremes.return_levels`, in mm, or in words why there are none.

    peak_mm: each season's thickest ice, and 0 if it had none.
    most_mm: the most that it can have been, which is more where it is only a lower bound.
    years: the return periods.

    With too few whole peaks, the lower bounds are fitted as they stand. The levels are then lower
    bounds too, and their interval has no upper end.
    """
    icy, at_least = peak_mm > 0, most_mm > peak_mm
    seasons = np.count_nonzero(icy | ~at_least)
    only_bounds = np.count_nonzero(icy & ~at_least) < FEWEST_PEAKS
    most_mm = peak_mm if only_bounds else most_mm
    whole = peak_mm[icy & (most_mm == peak_mm)]
    if seasons < FEWEST_SEASONS:
        return tr(
            "The record is too short for a return level: it has {seasons} of the "
            "{needed} seasons that are needed.",
            seasons=seasons,
            needed=FEWEST_SEASONS,
        )
    if len(whole) < FEWEST_PEAKS:
        return tr(
            "Too few peaks for a return level: of {seasons} seasons, {icy} had ice, and "
            "{needed} are needed.",
            seasons=seasons,
            icy=len(whole),
            needed=FEWEST_PEAKS,
        )
    if np.ptp(whole) < 0.02 * whole.max():
        return tr(
            "No return level: every season has the same peak of {mm:.1f} mm, as when a "
            "sensor is at its limit or the ice is always melted. The true levels are higher.",
            mm=whole.max(),
        )
    levels = return_levels(peak_mm[icy], most_mm[icy], int(seasons - icy.sum()), years)
    return levels._replace(high_mm=np.full(len(years), np.nan)) if only_bounds else levels


def _peaks(
    terminals: pd.DataFrame, events: pd.DataFrame, outages: pd.DataFrame, zone: str, month: int
) -> Iterator[tuple[str, Peaks]]:
    if terminals.empty:
        return
    terminals, outages = terminals.sort_values("terminal"), outages.sort_values("start_time")
    every = {name: column(events, name) for name in ("peak_mm", "bridged_hours", "regrown_mm")}
    every |= {name: microseconds(events, name) for name in ("start_time", "end_time", "peak_time")}
    every |= {"at_least": events["at_least"].to_numpy(bool), "status": events["status"].to_numpy()}
    gaps = np.column_stack([microseconds(outages, name) for name in ("start_time", "end_time")])
    its_events, its_gaps = (frame.groupby("terminal").indices for frame in (events, outages))
    none = np.zeros(0, int)
    starts = microseconds(terminals, "first_time")
    # A quiet day counts as seen once it is over, so that its readings refit nothing.
    ends = np.maximum(microseconds(terminals, "last_valid_time"), starts) // DAY_US * DAY_US
    for name, start, end in zip(terminals["terminal"], starts, ends, strict=True):
        own = take(every, its_events.get(name, none))
        seen = np.append(start, gaps[its_gaps.get(name, none)])
        seen = np.append(seen, own["end_time"].max(initial=max(end, seen[-1])))
        yield name, season_peaks.of_terminal(seen, own, zone, month)


def _season_rows(peaks: Peaks) -> Iterator[Row]:
    for index, reason in enumerate(peaks.reason.tolist()):
        yield {
            "season": season_name(peaks.first_year + index),
            "peak_mm": peaks.peak_mm[index],
            "at_least": reason != EXACT,
            "most_mm": np.nan_to_num(peaks.most_mm[index], posinf=np.nan),
            "reason": REASONS[reason],
            "seen_share": peaks.seen_share[index],
        }


def _load_rows(peaks: Peaks) -> Iterator[Row]:
    at_least, icy = peaks.reason != EXACT, peaks.peak_mm > 0
    seasons, bounds = np.count_nonzero(icy | ~at_least), np.count_nonzero(icy & at_least)
    counts = {"seasons": seasons, "lower_bounds": bounds, "bare_seasons": seasons - icy.sum()}
    levels = fit(peaks.peak_mm, peaks.most_mm, RETURN_YEARS)
    for index, years in enumerate(RETURN_YEARS):
        row = counts | {"return_years": years}
        if isinstance(levels, str):
            yield row | {"note": levels}
            continue
        notes = [_ONLY_BOUNDS] if np.isnan(levels.high_mm[index]) else []
        if years > FURTHEST_REACH * seasons:
            notes.append(_FAR.format(n=seasons))
        if peaks.peak_mm.max() > levels.high_mm[-1]:
            notes.append(_EXCEEDED.format(mm=peaks.peak_mm.max()))
        own = {name: values[index] for name, values in levels._asdict().items()}
        yield row | own | {"note": " ".join(notes) or None}
