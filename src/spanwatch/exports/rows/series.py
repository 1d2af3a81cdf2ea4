"""One series' rows to its readings: in UTC, in order, and once for each moment."""

from collections.abc import Iterator

import numpy as np

from spanwatch.arrays import Columns, take
from spanwatch.errors import Refused
from spanwatch.exports.columns.derived import derive, highest
from spanwatch.exports.columns.quantities import COLUMNS, PARTS, WIND_SOURCE
from spanwatch.exports.options import SECTIONS
from spanwatch.exports.problems import Problem, ProblemLog, quote
from spanwatch.exports.rows.intake import FileState
from spanwatch.exports.rows.overlap import stamp, winners
from spanwatch.exports.series_rows import NO_TIME
from spanwatch.exports.times.timetext import HOUR, SECOND
from spanwatch.exports.times.zones import NO_OFFSET, first_reading, to_utc
from spanwatch.language import tr

RESET_GAP = 15 * 365 * 24 * HOUR
_RESET_SHARE = 0.05
_TELLS_APART = {
    "icing": tr("terminal or phase"),
    "thermal": "sensor",
    "forecast": tr("site or issued"),
}


def finish(
    name: str, rows: Columns, days: np.ndarray, state: FileState, log: ProblemLog
) -> Columns:
    """`days` gives the midnight of each open date's code. Times come back in microseconds.

    `line` is that of each moment's last row.
    """
    keys = {"issued_time": _issued(rows, days, state)} if "issued" in rows else {}
    keys["time"] = _utc(rows, days, keys.get("issued_time"), state, log)
    time = keys["time"]
    _drop_reset_clock(time, rows["line"], log)
    values = _values(rows, time, state, log)
    lines = rows["line"]
    if len(keys) > 1 or time[0] == NO_TIME or np.any(time[1:] <= time[:-1]):
        order = np.lexsort(list(keys.values())[::-1])
        order = order[time[order] != NO_TIME]
        keys = take(keys, order)
        values, lines = _once_each(name, keys, values, order, rows, state, log)
    if WIND_SOURCE in values:
        no_wind = np.isnan(values["wind_speed_ms"])
        values[WIND_SOURCE] = np.where(no_wind, np.nan, values[WIND_SOURCE])
    derive(values, keys, name, log)
    return keys | values | {"line": lines}


def _values(rows: Columns, time: np.ndarray, state: FileState, log: ProblemLog) -> Columns:
    """The readings, less the columns that were left out, and the highest of several sensors'."""
    stored = {*COLUMNS, *PARTS, WIND_SOURCE}
    values = {name: cells for name, cells in rows.items() if name.partition(":")[0] in stored}
    codes = np.flatnonzero(np.bincount(rows["channel"]))
    for code in codes:
        for column in state.channels[code].left_out & values.keys():
            values[column] = np.where(rows["channel"] == code, np.nan, values[column])
    sensors = [state.channels[code].sensor for code in codes]
    if (count := len(set(sensors))) > 1:
        sensor = np.unique(sensors, return_inverse=True)[1][np.searchsorted(codes, rows["channel"])]
        if "conductor_temp_c" in values:
            values["conductor_temp_c"] = highest(time, sensor, values["conductor_temp_c"])
        if "current_a" in values:
            values["current_a"] = highest(time, sensor, np.abs(values["current_a"]))
        log.assume(tr("the {n} sensors are on one span, so the hottest counts", n=count))
    return values


def _drop_reset_clock(time: np.ndarray, lines: np.ndarray, log: ProblemLog) -> None:
    """Unset the few times that lie decades from the rest, lest one pass for the latest reading."""
    known = np.flatnonzero(time != NO_TIME)
    if not len(known) or np.ptp(time[known]) < RESET_GAP:
        return
    known = known[np.argsort(time[known], kind="stable")]
    for era in np.split(known, np.flatnonzero(np.diff(time[known]) >= RESET_GAP) + 1):
        if len(era) <= _RESET_SHARE * len(known):
            text = tr(
                "dropped: {time} is over 15 years from the other times, as from a reset clock"
            )
            problems = (Problem(int(lines[row]), text.format(time=stamp(time[row]))) for row in era)
            log.extend("rows from a reset clock", len(era), problems)
            time[era] = NO_TIME


def _groups(*keys: np.ndarray) -> Iterator[np.ndarray]:
    """The rows of each combination of keys, in their order."""
    if all(key.min() == key.max() for key in keys):
        yield np.arange(len(keys[0]))
        return
    order = np.lexsort(keys)
    changes = np.any([key[order][1:] != key[order][:-1] for key in keys], axis=0)
    yield from np.split(order, np.flatnonzero(changes) + 1)


def _by_offset(rows: Columns, prefix: str, days: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """UTC for the rows that have an offset and the clock time for the rest, which it marks."""
    offset = rows[prefix + "offset_s"]
    local = offset == NO_OFFSET
    wall = rows[prefix + "wall"] + (days[rows[prefix + "day"]] if len(days) > 1 else 0)
    if not local.all():
        wall[~local] -= offset[~local].astype(np.int64) * SECOND
    return wall, local


def _utc(
    rows: Columns, days: np.ndarray, issued: np.ndarray | None, state: FileState, log: ProblemLog
) -> np.ndarray:
    time, local = _by_offset(rows, "", days)
    for group in _groups(rows["channel"], *([] if issued is None else [issued])):
        channel = state.channels[rows["channel"][group[0]]]
        if channel.zone and len(group := group[local[group]]):
            time[group] = to_utc(time[group], rows["line"][group], channel.zone, channel.offer, log)
    return time


def _issued(rows: Columns, days: np.ndarray, state: FileState) -> np.ndarray:
    time, local = _by_offset(rows, "issued_", days)
    for group in _groups(rows["channel"]):
        zone = state.channels[rows["channel"][group[0]]].issued_zone
        if zone and len(group := group[local[group]]):
            time[group] = first_reading(time[group], zone)[0]
    return np.where(rows["issued"], time, NO_TIME)


def _once_each(
    name: str,
    keys: Columns,
    values: Columns,
    order: np.ndarray,
    rows: Columns,
    state: FileState,
    log: ProblemLog,
) -> tuple[Columns, np.ndarray]:
    """Each moment's values and last line; `keys` is collapsed too. The lower row wins."""
    starts = np.ones(len(order), bool)
    starts[1:] = np.any([column[1:] != column[:-1] for column in keys.values()], axis=0)
    if starts.all():
        return take(values, order), rows["line"][order]
    kind = state.options.kind
    lines, time, kept = rows["line"][order], keys["time"], {}
    for column, cells in values.items():
        cells = cells[order]
        if column == WIND_SOURCE:
            kept[column] = cells[winners(starts, values["wind_speed_ms"][order])[0]]
            continue
        won, losers, used = winners(starts, cells)
        kept[column] = cells[won]
        filled = int(np.sum(~np.isnan(kept[column])))
        repeats = int(np.sum(~np.isnan(cells))) - filled
        if repeats >= 0.6 * filled and len(losers) >= max(8, 0.25 * np.sum(kept[column] > 0)):
            cause = tr(
                "{name} has several different readings for most of its times, as here and on line "
                "{lines}. Either the file holds several series and the column that tells them "
                "apart is not known (name it as {key} under {section}), or its times lack their "
                "hour, their seconds or AM and PM",
                name=quote(name),
                lines=lines[used[0]],
                key=_TELLS_APART[kind],
                section=SECTIONS[kind],
            )
            raise Refused(cause, int(lines[losers[0]]))
        conflicts = (
            Problem(
                int(lines[loser]),
                tr(
                    "conflict at {time} in {name}: {column} is {here:g} here and {there:g} on line"
                    " {line}, which is used",
                    time=stamp(time[loser]),
                    name=quote(name),
                    column=column.partition(":")[0],
                    here=cells[loser],
                    there=cells[winner],
                    line=lines[winner],
                ),
            )
            for loser, winner in zip(losers, used, strict=True)
        )
        log.extend("conflicts", len(losers), conflicts)
    keys.update(take(keys, starts))
    return kept, np.maximum.reduceat(lines, np.flatnonzero(starts))
