"""Whether a load can be that of the span in the settings, and if not, what is likely wrong."""

import numpy as np
import pandas as pd

from spanwatch.icing.cleaning.loads import GRAVITY, Span, angle
from spanwatch.language import tr

# The ice-free load, as a share of the conductor's weight. Weight spans are seldom known to better
# than a third, and a bundle that is wrong by a factor of two must fall outside.
LEAST_SHARE, MOST_SHARE = 0.65, 1.5
FITTINGS_N = 1500.0  # insulators, clamps and spacers, which the cell may carry as well
STEEPEST_TILT_DEG = 45.0  # beyond this, a string pulls along the line more than it carries

_NEWTONS_PER = {tr("kgf or daN"): GRAVITY, "lbf": 4.448, "kN": 1000.0, tr("tonnes"): 1000 * GRAVITY}
_DEAD_END = tr(
    'this is not a suspension string (for a dead-end, set string = "dead-end" and span_m)'
)
_UNDER_ICE = tr("the record began under ice")


def is_impossible(tare_n: np.ndarray, span: Span) -> np.ndarray:
    """Whether each ice-free load, N, is one that this span cannot have."""
    by_weight = LEAST_SHARE * span.bare_load_n, MOST_SHARE * span.bare_load_n + FITTINGS_N
    least_n, most_n = span.tension_range_n or by_weight
    return (tare_n < least_n) | (tare_n > most_n)


def is_tilted(tilt_deg: np.ndarray) -> np.ndarray:
    """Whether the string lies along the line at each row, by most of its last five tilts."""
    if np.isnan(tilt_deg).all():
        return np.zeros(len(tilt_deg), bool)
    tilt = pd.Series(np.abs(angle(tilt_deg)))
    usual = tilt.dropna().rolling(5, min_periods=1).median().reindex(tilt.index, method="ffill")
    return (usual > STEEPEST_TILT_DEG).to_numpy()


def tilt_cause(tilt_deg: np.ndarray) -> str:
    """Say what such tilts, in degrees, are likely to mean."""
    return tr(
        "The string tilts {degrees:.0f}° along the line, so {cause}. If it did hang straight, a "
        "conductor may have broken or slipped.",
        degrees=np.nanmedian(np.abs(angle(tilt_deg))),
        cause=_DEAD_END,
    )


def tare_cause(tare_n: float, load_n: np.ndarray, air_c: np.ndarray, span: Span) -> str:
    """Say what an impossible tare is likely to come from, given the loads that showed it."""
    if span.tension_range_n:
        least_n, most_n = span.tension_range_n
        return tr(
            "The ice-free tension at 0 °C is {tare:,.0f} N, but the dead-end span in the settings "
            "needs {least:,.0f} to {most:,.0f} N. Likely cause: the tension's unit (give it under "
            "[icing.columns]); or {cause}; or the conductor, bundle, strings or span_m is wrong, "
            "or the cell has failed.",
            tare=tare_n,
            least=least_n,
            most=most_n,
            cause=tr("this is a suspension string") if tare_n < least_n else _UNDER_ICE,
        )
    share = tare_n / span.bare_load_n
    fact = tr(
        "The ice-free load is {tare} N, but the conductor in the settings weighs {weight:,.0f} N.",
        tare=f"{tare_n:,.{0 if tare_n >= 100 else 2}f}",
        weight=span.bare_load_n,
    )
    if _tightens_in_cold(load_n, air_c) and share > 1:
        return fact + " " + tr("It rises as the air cools, so {cause}.", cause=_DEAD_END)
    causes = [
        tr(
            "the tension is in {true}, not {read} (give its unit under [icing.columns])",
            true=unit if share < 1 else "N",
            read="N" if share < 1 else unit,
        )
        for unit, newtons in _NEWTONS_PER.items()
        if 0.8 < share * newtons < 1.4 or (newtons > 5 and 0.8 < share / newtons < 1.4)
    ]
    bundle = round(span.bundle * share / 1.05)
    if 1 <= bundle <= 8 and bundle != span.bundle:
        causes.append(tr("bundle is {true}, not {given}", true=bundle, given=span.bundle))
    if 0.4 < share < 0.65:
        causes.append(tr("the cell is on one of a double string (set strings = 2)"))
    if 2.5 < share < 30:
        causes.append(_DEAD_END)
    if 1 < share < 5:
        causes.append(_UNDER_ICE)
    if not causes or 0.2 < share < 5:
        causes.append(tr("the conductor or weight_span_m is wrong, or the cell has failed"))
    causes[1:] = [tr("or {cause}", cause=cause) for cause in causes[1:]]
    return fact + " " + tr("Likely cause: {causes}.", causes="; ".join(causes))


def _tightens_in_cold(load_n: np.ndarray, air_c: np.ndarray) -> bool:
    """A span's tension rises by some tenths of a percent per °C of cooling. Its weight does not."""
    warm = (air_c > 2) & np.isfinite(load_n)
    if warm.sum() < 24 or air_c[warm].std() < 1 or not load_n[warm].std():
        return False
    slope = np.polyfit(air_c[warm], load_n[warm] / load_n[warm].mean(), 1)[0]
    return bool(slope < -0.001 and np.corrcoef(air_c[warm], load_n[warm])[0, 1] < -0.8)
