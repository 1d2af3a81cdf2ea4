"""What the weather says of a reading: whether ice can form, and what else can look like ice."""

import numpy as np
import pandas as pd

from spanwatch.arrays import Columns
from spanwatch.icing.cleaning.loads import Span
from spanwatch.icing.cleaning.sampling import standstill
from spanwatch.icing.cleaning.thermometer import STUCK_HOURS, trusted_air

WARM_C = 3.0  # wet snow sticks in air of up to about 2 °C
DRY_PCT = 70.0  # below saturation over ice even at −30 °C, so neither rime nor frost forms
CALM_MS = 0.5  # cups that stand still read 0, or their calibration's offset, which is less

# A conductor may feel more wind than the anemometer, and its drag coefficient may be over 1.
DRAG_MARGIN = 1.5
BARE_MM = 1.0  # less is within the uncertainty of a tare
WIND_MATTERS_MM = 0.5  # wind that adds less to a thickness is ignored

# A day shows how a cell follows the air if the air varied this much, as a standard deviation, and
# accounts for this share of the load's variance.
LEAST_SWING_C, LEAST_EXPLAINED = 0.5, 0.6
FEWEST_DAYS, LEAST_SHARE_OF_DAYS = 3, 1 / 3
STEEPEST_MM_C = 0.5  # a load that changes faster with the air is melting ice, or a dead-end


def too_warm_or_dry(readings: Columns) -> tuple[np.ndarray, np.ndarray]:
    """Whether each reading's air is too warm for ice to form, and whether it is too dry."""
    humidity, raining = readings["humidity_pct"], readings["precipitation_mmh"] > 0
    dry = (humidity > 0) & (humidity < DRY_PCT) & ~raining
    return readings["air_temp_c"] > WARM_C, dry


def iced_anemometer(hours: np.ndarray, wind_ms: np.ndarray, iced: np.ndarray) -> np.ndarray:
    """Whether the anemometer stands still, and the line has been `iced` since it stopped.

    A true calm looks the same, but a current that is chosen for a calm fails in any wind.
    """
    if not (iced & np.isfinite(wind_ms)).any():
        return np.zeros(len(hours), bool)
    held, coarse = standstill(hours, wind_ms)
    has_moved = held < hours - hours[np.isfinite(wind_ms).argmax()]
    stopped = (wind_ms <= 0) | ((wind_ms < CALM_MS) & (held > 0))
    stopped |= (held >= STUCK_HOURS) & has_moved & ~coarse
    last_turning = np.maximum.accumulate(np.where(stopped | np.isnan(wind_ms), -np.inf, hours))
    last_iced = np.maximum.accumulate(np.where(iced, hours, -np.inf))
    return stopped & (last_iced > last_turning)


def wind_share_mm(mm: np.ndarray, load_n: np.ndarray, drag_n: np.ndarray, span: Span) -> np.ndarray:
    """How much of each thickness, mm, a sideways drag would account for. `load_n` includes it."""
    added_n = load_n - np.sqrt(np.maximum(load_n**2 - drag_n**2, 0))
    ice_mm = np.maximum(mm, 0)
    return ice_mm - np.maximum(span.thickness_mm(span.ice_load_n(ice_mm) - added_n), 0)


def without_wind(
    hours: np.ndarray, mm: np.ndarray, load_n: np.ndarray, wind_ms: np.ndarray, span: Span
) -> np.ndarray:
    """The thicknesses, mm, less a wind that rose on a bare line and accounts for all of its load.

    wind_ms: NaN wherever ice may be forming. So it takes two sensors to explain a load away. Ice
        that was there before, or that the wind cannot account for, stays whole.
    """
    if np.isnan(wind_ms).all():
        return mm
    strongest = pd.Series(wind_ms, pd.to_timedelta(hours, unit="h")).rolling("1h").max().to_numpy()
    drag_n = DRAG_MARGIN * span.wind_load_n(strongest, np.zeros(len(mm)))
    windy = np.hypot(load_n, drag_n) - load_n > span.ice_load_n(WIND_MATTERS_MM)
    windy &= np.isfinite(wind_ms)
    if not windy.any():
        return mm
    level = pd.Series(mm).rolling(5, min_periods=1).median().ffill()
    spell = np.cumsum(~windy & np.isfinite(mm))
    before = level.groupby(spell).cummin().clip(lower=0).to_numpy()
    left = mm - wind_share_mm(mm, load_n, drag_n, span)
    explained = windy & (before < BARE_MM) & (left < before + WIND_MATTERS_MM)
    return np.where(explained & (mm - before > WIND_MATTERS_MM / 2), before, mm)


def cell_drift(
    hours: np.ndarray, load: np.ndarray, air_c: np.ndarray, no_icing: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """What the air's temperature adds to a load: as known at the time, and with hindsight.

    The cell's slope is the median over the earlier days on which its load followed the air. Only
    rows with `no_icing` count, since rime too can come each cold night. Loads are in mm of ice.
    """
    used = no_icing & np.isfinite(load) & np.isfinite(air_c)
    nothing = np.zeros(len(hours))
    if not used.any():
        return nothing, nothing
    day = ((hours - hours[0]) // 24).astype(int)
    count = np.bincount(day[used], minlength=day[-1] + 1)

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(day[used], values, len(count)) / np.maximum(count, 1)

    x, y = (values[used] - mean(values[used])[day[used]] for values in (air_c, load))
    xx, xy, yy = mean(x * x), mean(x * y), mean(y * y)
    tried = (count >= 8) & (xx > LEAST_SWING_C**2)
    follows = tried & (xy**2 > LEAST_EXPLAINED * xx * yy) & (np.abs(xy) < STEEPEST_MM_C * xx)
    shown = np.cumsum(follows) >= np.maximum(FEWEST_DAYS, LEAST_SHARE_OF_DAYS * np.cumsum(tried))
    if not shown[:-1].any():
        return nothing, nothing
    slopes = pd.Series(xy / np.where(follows, xx, np.nan)).expanding().median().where(shown).shift()
    # Summing the changes keeps the load from jumping when the slope is revised.
    changes = pd.Series(trusted_air(hours, air_c)).ffill().diff().fillna(0).to_numpy()
    known, revised = slopes.ffill().fillna(0).to_numpy(), slopes.ffill().bfill().to_numpy()
    return np.cumsum(known[day] * changes), np.cumsum(revised[day] * changes)
