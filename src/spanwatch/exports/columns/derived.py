"""Readings that a file gives only through others: amounts, a wind's parts, flows, sensors."""

import numpy as np
import pandas as pd

from spanwatch.arrays import Columns
from spanwatch.exports.grids.parts import fill
from spanwatch.exports.problems import ProblemLog, quote
from spanwatch.exports.times.timetext import DAY, HOUR
from spanwatch.language import tr

_LEAST_LINE_KV = 1  # less is a line that is off, or a meter that has failed
_DOWNPOUR_MMH = 40  # no record's usual wet row is as heavy
_STEADY_RAIN_MMH = 4  # no heavier rain holds its rate for a day's rows


def derive(values: Columns, keys: Columns, name: str, log: ProblemLog) -> None:
    """Turn each `column:form` of one series' ordered rows into its plain column."""
    for staged in [staged for staged in values if ":" in staged]:
        column, form = staged.split(":")
        amount = values.pop(staged)
        if form.startswith("phase"):
            values[column] = np.fmax(np.abs(amount), values.get(column, np.nan))
            continue
        if form == "since issue" and "issued_time" in keys:
            fill(values, column, _since_issue(amount, keys))
            continue
        hourly = form.startswith("hour")
        amount = _whole_hours(amount, keys["time"]) if hourly else amount
        hours = np.ones(len(amount)) if hourly else _hours(amount, keys)
        made = np.round(np.where(amount == 0, 0, amount / hours), 9)
        if column == "thickness_mm":
            thaw = (values.get("air_temp_c", np.zeros(len(made))) > 0) & ~(made > 0)
            made = pd.Series(made).groupby(np.cumsum(thaw)).cumsum().to_numpy().round(9)
            log.assume(
                tr("the ice is the sum of each hour's accretion since a thaw or the file's start")
            )
        elif form not in ("amount", "hour") and (
            _is_running_total(amount[~np.isnan(amount)], form == "total")
            or (column == "precipitation_mmh" and _is_too_heavy(amount, hours))
        ):
            text = tr("{column} of {name} is a running total, or in another unit")
            log.leave_out(None, text.format(column=column, name=quote(name)))
            made = np.full(len(made), np.nan)
        fill(values, column, made)
    _flow(values, keys["time"], log)
    east, north = values.pop("wind_u_ms", None), values.pop("wind_v_ms", None)
    if east is not None and north is not None:
        fill(values, "wind_speed_ms", np.hypot(east, north))
        towards = np.degrees(np.arctan2(east, north))
        fill(values, "wind_dir_deg", np.where((east == 0) & (north == 0), np.nan, towards + 180))


def amperes(power_mva: np.ndarray, voltage_kv: np.ndarray) -> np.ndarray:
    """The current in each phase of a balanced line, from its voltage between phases."""
    live_kv = np.where(voltage_kv >= _LEAST_LINE_KV, voltage_kv, np.nan)
    return np.where(power_mva == 0, 0, np.round(1000 * np.abs(power_mva) / (3**0.5 * live_kv), 3))


def _flow(values: Columns, time: np.ndarray, log: ProblemLog) -> None:
    """MW and MVAr to MVA, and with kV to amperes. Without kV, that is left to the station's own."""
    active, reactive, voltage = (
        values.pop(name, None) for name in ("power_mw", "reactive_mvar", "voltage_kv")
    )
    if active is not None and reactive is None:
        log.assume(tr("the power factor is 1, since there is no reactive power"))
        fill(values, "power_mva", np.abs(active))
    elif active is not None and reactive is not None:
        fill(values, "power_mva", np.hypot(active, np.nan_to_num(_held(reactive, time))))
    if voltage is not None and "power_mva" in values:
        fill(values, "current_a", amperes(values["power_mva"], _held(voltage, time)))


def _held(values: np.ndarray, time: np.ndarray) -> np.ndarray:
    """A historian stamps each tag when it changes, so a value stands for an hour."""
    last = np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(len(values))))
    return np.where(time - time[last] <= HOUR, values[last], np.nan)


def _since_issue(total: np.ndarray, keys: Columns) -> np.ndarray:
    """Rates from a model's totals, which run from the issue, or restart every few hours of it."""
    rates, lead_h = np.full(len(total), np.nan), (keys["time"] - keys["issued_time"]) / HOUR
    present = np.flatnonzero(~np.isnan(total) & (lead_h > 0))
    for rows in np.split(present, np.flatnonzero(np.diff(keys["issued_time"][present])) + 1):
        before, began_h = np.append(0, total[rows])[:-1], np.append(0, lead_h[rows])[:-1]
        falls = total[rows] < 0.99 * before - 0.02  # by more than GRIB's rounding
        if falls.any():
            every_h = next((h for h in (6, 3) if not np.any(began_h[falls] % h)), None)
            before[began_h % every_h == 0 if every_h else began_h >= 0] = 0
        rates[rows] = np.maximum(total[rows] - before, 0) / (lead_h[rows] - began_h)
    return rates.round(9)


def _hours(amount: np.ndarray, keys: Columns) -> np.ndarray:
    """The time over which each amount came. After a gap that is one step, not the whole gap."""
    hours = np.full(len(amount), np.nan)
    present = np.flatnonzero(~np.isnan(amount))
    issued = keys.get("issued_time", np.zeros(len(amount), np.int8))[present]
    for rows in np.split(present, np.flatnonzero(np.diff(issued)) + 1):
        if len(rows) > 1:
            steps = np.diff(keys["time"][rows]) / HOUR
            steps = np.concatenate([steps[:1], steps])
            windows = np.lib.stride_tricks.sliding_window_view(np.pad(steps, 2, "reflect"), 5)
            usual = np.median(windows, axis=1) if np.ptp(steps) else steps
            hours[rows] = np.where(steps > 1.5 * usual, usual, steps)
    return hours


def _whole_hours(amount: np.ndarray, time: np.ndarray) -> np.ndarray:
    """Only the routine reports: those at the minute that holds most of a day's amount."""
    day, minute = time // DAY, time % HOUR * 60 // HOUR
    weight = pd.Series(np.nan_to_num(amount + 1e-4 + 1e-9 * minute))  # ties: most, then latest
    total = weight.groupby([day, minute]).transform("sum")
    return np.where(total == total.groupby(day).transform("max"), amount, np.nan)


def _is_running_total(amount: np.ndarray, said: bool) -> bool:
    """A total holds or rises until it is reset; amounts fall as often as they rise."""
    before, after = amount[:-1], amount[1:]
    rises = np.sum((before > 0) & (after > before))
    holds = np.sum((after > 0) & (after == before))
    drops, falls = np.sum(after < before), np.sum((after > 0) & (after < before))
    if said:  # by its header, which some loggers also put over amounts
        return bool(rises + holds > 2 * drops)
    seldom_reset = rises + holds >= max(10, 6 * drops) and falls <= rises / 8
    return bool(seldom_reset and rises >= (3 if holds >= rises / 4 else 16))


def _is_too_heavy(amount: np.ndarray, hours: np.ndarray) -> bool:
    """A season's total from a weighing gauge wobbles both ways, far above any rain."""
    wet = (amount > 0) & (hours > 0)
    if wet.sum() < 3:
        return False
    rate = np.median(amount[wet] / np.maximum(hours[wet], 1 / 6))
    steady = np.median(np.abs(np.diff(amount[wet]))) <= 0.05 * np.median(amount[wet])
    return bool(rate > (_STEADY_RAIN_MMH if steady and wet.sum() >= 24 else _DOWNPOUR_MMH))


def highest(time: np.ndarray, sensor: np.ndarray, readings: np.ndarray) -> np.ndarray:
    """For each row the highest reading of its moment; sensors that report in turn hold theirs."""
    table = pd.Series(readings).groupby([time, sensor]).last().unstack()
    if table.count(axis=1).median() < table.shape[1]:
        table = table.ffill(limit=table.shape[1] - 1)
    return table.max(axis=1).reindex(time).to_numpy()
