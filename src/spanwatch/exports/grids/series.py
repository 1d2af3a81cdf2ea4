"""A grid's fields, put together as the weather of each cell at each time."""

from collections.abc import Sequence

import numpy as np

from spanwatch.errors import Refused
from spanwatch.exports import limits
from spanwatch.exports.columns.precipitation import CODES, WORST_FIRST, from_numbers
from spanwatch.exports.columns.quantities import QUANTITIES
from spanwatch.exports.grids.fields import VARIABLES, Field
from spanwatch.exports.grids.parts import AMOUNTS, ICING_AIR_C, join
from spanwatch.exports.problems import ProblemLog
from spanwatch.language import tr

Columns = dict[str, np.ndarray]  # each by moment, member and cell, or by moment alone

_NO_ISSUE = -1.0
_RESTARTS_H = (np.inf, 24, 12, 6, 3)  # how often models set their totals back to zero
_WOBBLE = {"precipitation_mmh": 0.05, "irradiance_wm2": 2}  # what packing may take from a total
_FEWEST_RISES = 3  # with no fall, by which a total is known that is not called one
_MOST_IMPOSSIBLE = 0.05


def weather_of(fields: Sequence[Field], turn_deg: np.ndarray | None, log: ProblemLog) -> Columns:
    """Columns of `weather` by moment and cell, with `issued` and `time` in seconds by moment."""
    # A reanalysis calls each of its times a run.
    instants = [field for field in fields if field.hours is None]
    is_analysis = len({f.time for f in instants}) > 1 and all(f.issued == f.time for f in instants)

    def moment(field: Field) -> tuple[float, float]:
        return _NO_ISSUE if is_analysis or np.isnan(field.issued) else field.issued, field.time

    rows = {each: row for row, each in enumerate(sorted(set(map(moment, fields))))}
    members = {each: at for at, each in enumerate(dict.fromkeys(f.member or 0 for f in fields))}
    issued, time = np.array(list(rows)).T
    shape = len(rows), len(members), len(fields[0].values)
    if np.prod(shape) > limits.GRID_VALUES:
        raise Refused(tr("holds more times and members than the limit; split it by run"))
    columns: Columns = {}
    # Of several amounts that end together, that for the shortest time comes last, and stays.
    for field in sorted(fields, key=lambda field: -np.nan_to_num(field.hours or np.inf)):
        name, row = field.column, rows[moment(field)]
        if field.hours is not None:
            name, hours = AMOUNTS[name]
            columns.setdefault(hours, np.full(len(rows), np.nan))[row] = field.hours
        if name not in columns:
            columns[name] = np.full(shape, np.nan, np.float32)
        columns[name][row, members[field.member or 0]] = field.values
    for rate in {field.column for field in fields if field.hours is not None}:
        amount, hours = AMOUNTS[rate]
        if np.isnan(columns[hours]).all():
            is_total = any(field.called_total for field in fields if field.column == rate)
            columns[hours] = _periods(rate, columns[amount], issued, time, is_total, log)
        mean = (columns[amount].T / np.where(columns[hours] > 0, columns[hours], np.nan)).T
        columns[rate] = np.where(np.isnan(mean), columns.get(rate, mean), mean).astype(np.float32)
    if turn_deg is not None:
        columns["wind_turn_deg"] = np.broadcast_to(turn_deg, shape)
        if "wind_dir_deg" in columns:
            columns["wind_dir_deg"] = (columns["wind_dir_deg"] - turn_deg) % 360
    _drop_impossible(columns, ("air_temp_c", "wind_u_ms", "wind_v_ms"), log)
    join(columns, issued, time)
    for part in ("wind_u_ms", "wind_v_ms", "wind_turn_deg") * ("wind_speed_ms" in columns):
        columns.pop(part, None)
    if "humidity_pct" in columns:
        columns.pop("dew_point_c", None)
    _drop_impossible(columns, list(columns), log)
    kinds = _kinds(columns)
    if any(field.member is not None for field in fields):
        columns = _unfavourable(columns, log)
    columns = {name: each[:, 0] if each.ndim > 1 else each for name, each in columns.items()}
    return columns | kinds | {"issued": np.where(issued == _NO_ISSUE, np.nan, issued), "time": time}


def _periods(
    rate: str,
    amount: np.ndarray,
    issued: np.ndarray,
    time: np.ndarray,
    called_total: bool,
    log: ProblemLog,
) -> np.ndarray:
    """The hours behind each amount, where the file does not say. A total never falls."""
    rows = np.flatnonzero(~np.isnan(amount).all(axis=(1, 2)))
    name, hours = AMOUNTS[rate][0], np.full(len(time), np.nan)
    amount, issued, time = amount[rows], issued[rows], time[rows]
    gains = np.diff(amount, axis=0)
    rises, falls = (np.any(sign * gains > _WOBBLE[rate], axis=(1, 2)) for sign in (1, -1))
    same_run = np.diff(issued) == 0
    is_dated = issued != _NO_ISSUE
    for restart_h in _RESTARTS_H:
        start = np.where(is_dated, issued, time[:1])
        if np.isfinite(restart_h):
            start = time - 1 - (time - 1 - issued * is_dated) % (3600 * restart_h)
        within = same_run & (np.diff(start) == 0)
        is_known = np.sum(rises & within) >= _FEWEST_RISES or (called_total and restart_h == np.inf)
        if is_known and not np.any(falls & within) and not np.any(amount[time == issued] > 0):
            log.assume(tr("{name} is a running total", name=name))
            hours[rows] = (time - start) / 3600
            return hours
    log.assume(tr("{name} is the amount since the time before", name=name))
    steps = np.where(same_run, np.diff(time) / 3600, np.nan)
    before, after = np.append(np.nan, steps), np.append(steps, np.nan)
    hours[rows] = np.where(np.isnan(before), np.nan_to_num(after, nan=1), before)[: len(rows)]
    return hours


def _drop_impossible(columns: Columns, names: Sequence[str], log: ProblemLog) -> None:
    """Many such values mean a wrong unit, or a file that was not written to its end."""
    for quantity in QUANTITIES.values():
        if quantity.column not in columns or quantity.column not in names:
            continue
        values = columns[quantity.column]
        wrong = (values < quantity.low) | (values > quantity.high)
        if not wrong.any():
            continue
        cause = tr(
            "{name} cannot be {value:g}, as it is in {count:,} places",
            name=quantity.column,
            value=values[wrong][0],
            count=wrong.sum(),
        )
        if wrong.sum() > _MOST_IMPOSSIBLE * np.sum(~np.isnan(values)):
            if quantity.key == "air_temp":
                raise Refused(cause + "; " + tr("the file is unfinished, or its unit is wrong"))
            wrong[:] = True
        log.add("impossible values", None, tr("left out: {cause}", cause=cause))
        for name in (quantity.column, *AMOUNTS.get(quantity.column, ())[:1]):
            if name in columns:
                columns[name] = np.where(wrong, np.nan, columns[name])


def _kinds(columns: Columns) -> Columns:
    """Take out the fields of the kind of precipitation, and give the worst for ice among them."""
    flags = [name for name in columns if name in VARIABLES and VARIABLES[name].kind]
    found = [np.where(columns.pop(name) > 0, CODES[VARIABLES[name].kind], np.nan) for name in flags]
    if "precipitation_type" in columns:
        found.append(from_numbers(columns.pop("precipitation_type"), "GRIB 4.201"))
    if not found:
        return {}
    every = np.concatenate(found, axis=1)
    present = [np.any(every == kind, axis=1) for kind in WORST_FIRST]
    return {"precipitation_type": np.select(present, WORST_FIRST, np.nan)}


def _unfavourable(members: Columns, log: ProblemLog) -> Columns:
    """The warmest, calmest, sunniest and wettest; and for ice, freezing air and the most wind."""
    columns = {
        name: np.fmax.reduce(values, axis=1, keepdims=True) if values.ndim > 1 else values
        for name, values in members.items()
        if not name.startswith("wind")  # Members that blow from different sides give no direction.
    }
    if "air_temp_c" in members:
        air = members["air_temp_c"]
        freezing = np.fmax.reduce(np.where(air <= ICING_AIR_C, air, np.nan), axis=1, keepdims=True)
        columns["icing_air_temp_c"] = np.fmax(freezing, np.fmin.reduce(air, axis=1, keepdims=True))
    if "wind_speed_ms" in members:
        wind = members["wind_speed_ms"]
        columns["wind_speed_ms"] = np.fmin.reduce(wind, axis=1, keepdims=True)
        columns["icing_wind_speed_ms"] = np.fmax.reduce(wind, axis=1, keepdims=True)
    elif "wind_u_ms" in members or "wind_v_ms" in members:
        text = tr("left out: an ensemble needs both parts of its wind in one file")
        log.add("columns", None, text)
    return columns
