"""The days on which IEEE 738 was far out, and which inputs its error moved with."""

import numpy as np
import pandas as pd

from spanwatch.tables.studies import CRITICAL_CORRELATIONS, CRITICAL_DAYS
from spanwatch.thermal import folds
from spanwatch.thermal.readings.alignment import MINUTE, previous_row, seconds, usual_step
from spanwatch.thermal.readings.faults import MEASURED

# The thermal paper's criterion (section 3.2), whose 40 measurements are a minute apart.
CRITICAL_ERROR_C = 5.0
CRITICAL_MINUTES = 40
HOURS_EACH_SIDE = 10


def find(station: str, span: pd.DataFrame, timezone: str) -> dict[str, pd.DataFrame]:
    """thermal_critical_days and thermal_critical_correlations (section 4.3, table 2).

    Days are those of `timezone`. Each correlation is Pearson's, over the hours around the day's
    peak error.
    """
    names = folds.inputs(span)
    # A bearing has no order to correlate with, so the wind's angle to the line stands for it.
    inputs = span.assign(wind_dir_deg=span["attack_deg"], current_a=span["current_a"].abs())[names]
    rows = inputs.iloc[previous_row(seconds(span["time"]))].set_axis(span.index)
    rows = rows.assign(time=span["time"], error=span["ieee738_c"] - span[MEASURED])
    rows = rows[folds.learnable(span)]
    step_minutes = usual_step(seconds(span.loc[span[MEASURED].notna(), "time"])) / MINUTE

    days, correlations = [], []
    far_out = rows[rows["error"].abs() > CRITICAL_ERROR_C]
    for day, samples in far_out.groupby(far_out["time"].dt.tz_convert(timezone).dt.date):
        minutes = len(samples) * step_minutes
        if minutes <= CRITICAL_MINUTES:
            continue
        peak = samples.loc[samples["error"].abs().idxmax()]
        on_the_wall = peak["time"].tz_convert(timezone).tz_localize(None)
        hour = peak["time"] - (on_the_wall - on_the_wall.floor("h"))
        start = hour - pd.Timedelta(hours=HOURS_EACH_SIDE)
        end = hour + pd.Timedelta(hours=HOURS_EACH_SIDE + 1)
        days.append((station, str(day), minutes, peak["time"], peak["error"], start, end))
        window = rows[rows["time"].between(start, end, inclusive="left")]
        correlations += [
            (station, str(day), name, _pearson(window[name], window["error"]), len(window))
            for name in names
        ]
    return {
        CRITICAL_DAYS.name: pd.DataFrame(days, columns=CRITICAL_DAYS.names),
        CRITICAL_CORRELATIONS.name: pd.DataFrame(correlations, columns=CRITICAL_CORRELATIONS.names),
    }


def _pearson(a: pd.Series, b: pd.Series) -> float:
    return float(a.corr(b)) if a.nunique() > 1 and b.nunique() > 1 else np.nan
