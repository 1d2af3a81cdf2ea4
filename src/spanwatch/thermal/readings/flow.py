"""The current of a station whose logs give a power, and neither a current nor a voltage."""

from dataclasses import replace

import numpy as np

from spanwatch.clocks.readings import Screened
from spanwatch.exports.columns.derived import amperes
from spanwatch.language import tr
from spanwatch.thermal.equipment import Periods


def in_amperes(raw: Screened, periods: Periods) -> tuple[Screened, list[str]]:
    """The readings with a current by the `voltage_kv` of their time, and a note if it is unset."""
    if "power_mva" not in raw.columns:
        return raw, []
    power_mva, time = raw.columns["power_mva"], raw.columns["time"] / 1e6
    logged_a = raw.columns.get("current_a", time * np.nan)
    at = np.searchsorted([start for start, _ in periods], time, "right") - 1
    voltage_kv = np.array([site.voltage_kv or np.nan for _, site in periods])[at]
    wanted = np.isnan(logged_a) & ~np.isnan(power_mva)
    current_a = np.where(wanted, amperes(power_mva, voltage_kv), logged_a)
    note = tr("The logs give a power with no voltage. Set voltage_kv, or there is no current.")
    notes = [note] if np.isnan(current_a[wanted]).any() else []
    return replace(raw, columns=raw.columns | {"current_a": current_a}), notes
