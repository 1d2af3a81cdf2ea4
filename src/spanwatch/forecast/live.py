"""What a terminal's latest readings can be trusted to say."""

from dataclasses import dataclass

import numpy as np

from spanwatch.arrays import Columns, take
from spanwatch.forecast.causal import ICED_MM, Series
from spanwatch.forecast.sample import SILENT_AFTER_STEPS, is_stale
from spanwatch.forecast.weather import WIND
from spanwatch.icing.cleaning import faults
from spanwatch.icing.cleaning.weather import too_warm_or_dry
from spanwatch.icing.frames import HOUR_US
from spanwatch.language import tr

_FAILURES = {
    faults.STUCK: tr("the value has been frozen"),
    faults.DROPOUT: tr(
        "it has read exactly zero, as a failed sensor does, and the ice may still be there"
    ),
    faults.OUT_OF_RANGE: tr("it has read beyond max_thickness_mm"),
    faults.SPIKE: tr("it has jumped faster than ice can grow"),
    faults.MISSING: tr("its rows have held no thickness or load"),
}
_FALSE = (faults.STUCK, faults.DROPOUT, faults.OUT_OF_RANGE)
_WITHOUT_LOG = tr("Without the operator's log, the latest reading would be {mm:.1f} mm.")


@dataclass(frozen=True)
class Live:
    series: Series  # without the readings that are known to be false
    fault: str | None = None  # why the ice cannot be known, though the terminal reports
    failed: bool = False  # whether rows have gone on coming for long with no usable reading
    caveat: str | None = None  # a sentence on why the last usable reading may mislead
    without_log_mm: float = np.nan  # the latest thickness, if the log excludes or lowers it
    strongest_wind_ms: float = np.nan  # before the anemometer iced up, if it is iced now


def trusted(readings: Columns) -> Live:
    """Take one terminal's readings up to the present, so that no flag looks ahead."""
    series = Series.of(readings, unless=(*_FAILURES, faults.IMPLAUSIBLE))
    # The last usable reading, and the rows since.
    since = readings["time"].searchsorted(series.time[-1]) if len(series.time) else 0
    time, flags, causes = (readings[name][since:] for name in ("time", "flag", "flag_reason"))
    unlogged = readings["without_log_mm"][since:]
    unlogged_mm, hidden = np.nan, []
    if np.isfinite(unlogged).any():
        unlogged_mm = max(unlogged[np.isfinite(unlogged)][-1], 0.0)
        hidden = [_WITHOUT_LOG.format(mm=unlogged_mm)]
    if (unknown := (flags == faults.IMPLAUSIBLE) | (flags == faults.EXCLUDED)).any():
        return Live(series, " ".join([causes[unknown][-1], *hidden]), without_log_mm=unlogged_mm)
    if not len(series.time):
        return Live(series)

    step = np.fmax(series.step_hours, 0)
    first, latest = time[[0, -1]].astype("datetime64[us]").tolist()
    # Readings that are known to be false need not be waited out as long as none at all.
    false_hours = (time[np.isin(flags, _FALSE)].max(initial=time[0]) - time[0]) / HOUR_US
    failed = false_hours >= max(faults.STUCK_HOURS, SILENT_AFTER_STEPS * step)
    failed = bool(failed) or is_stale(first, step * 60, latest)
    said = [causes[0], *hidden] if causes[0] else hidden
    began = series.time[np.flatnonzero(series.mm <= ICED_MM).max(initial=0)]
    warm, dry = too_warm_or_dry(take(readings, slice(readings["time"].searchsorted(began), None)))
    if series.mm[-1] > ICED_MM and (warm | dry).all():
        said.append(tr("It came in air that looks too warm or too dry, so it may not be ice."))
    counts = {flag: np.count_nonzero(flags == flag) for flag in _FAILURES}
    flag = max(counts, key=counts.__getitem__)
    if counts[flag] and (failed or flag != faults.MISSING):
        said.append(tr("After its last good reading, {failure}.", failure=_FAILURES[flag]))
    caveat = " ".join(said) or None
    return Live(series, None, failed, caveat, unlogged_mm, _wind_before_icing(readings))


def _wind_before_icing(readings: Columns) -> float:
    """The upper decile of an iced anemometer's last day, since it slows before it stops."""
    wind_ms = readings["weather"][:, WIND]
    known = np.flatnonzero(np.isfinite(wind_ms))
    if faults.WIND_ICED not in readings["flag"][known.max(initial=0) :]:
        return np.nan
    times = readings["time"][known]
    last_day = known[times > times.max(initial=0) - 24 * HOUR_US]
    return float(np.quantile(wind_ms[last_day], 0.9)) if len(last_day) else 0.0
