"""What a live forecast is based on, and what limits trust in it, in words."""

import numpy as np

from spanwatch.forecast.causal import Series
from spanwatch.forecast.models.shipped import Shipped
from spanwatch.forecast.weather import (
    HORIZON,
    LIQUID,
    MAX_AGE_HOURS,
    MAX_GAP_HOURS,
    MEASURED,
    RAIN,
    TEMP,
    is_stated,
)
from spanwatch.icing.frames import HOUR_US
from spanwatch.language import tr

MIN_RECORD_HOURS = 12  # the model compares so many past hours with its physics
FALLBACK = tr("fallback")  # on this basis, the band takes in that of `fallback_paths`

_WORDS = np.array([tr("air temperature"), tr("humidity"), tr("wind speed"), tr("precipitation")])
_BEYOND = 1.1  # times the archive's thickest ice: past this, the model would extrapolate
_OUTDATED = tr("The stored model is from another release, and has yet to be trained again.")
_RULE = tr("a wide rule of thumb, not a calibrated 80 %")
_ALONE = tr("The readings alone cannot foresee a storm or a thaw, so the band allows for either.")
_UNLEARNED = tr("{cause}, so the forecast is at least that of the untrained accretion model.")
_UNSEEN = tr(
    "{mm:.1f} mm is beyond anything in the archive, whose finished events reach {most:.1f} mm."
)
_SHORT = tr("The terminal has under {hours} hours of recent readings.", hours=MIN_RECORD_HOURS)


def judge(
    shipped: Shipped | None,
    coming: np.ndarray,
    offered: bool,
    series: Series,
    thickest_mm: float,
    outdated: bool,
) -> tuple[str, str, bool]:
    """A terminal's basis, the reason for it, and whether unfitted physics may lift its path.

    coming: the usable weather forecast, from `coming_weather`.
    offered: whether the terminal has any weather forecast.
    series: its readings.
    thickest_mm: the most ice now or forecast.
    outdated: whether a stored model was passed over.
    """
    hours = np.isfinite(coming[:, MEASURED]).sum(axis=0)
    weather = " ".join([weather_sentence(hours[TEMP], offered), *kind_inferred(coming)])
    if shipped is None:
        method = tr("the untrained accretion model")
        if not hours[TEMP]:
            method = tr("the present thickness and its growth")
        lacking = _lacking(hours, np.ones(len(hours), dtype=bool))
        cause = _OUTDATED if outdated else tr("There is too little history to train a model.")
        sentence = tr(
            "The forecast uses {method}, and its band is {rule}.", method=method, rule=_RULE
        )
        return FALLBACK, " ".join([cause, sentence, weather, *lacking]), False

    sentences = [weather]
    if not hours[TEMP]:
        label = tr("readings alone")
        sentences.append(_ALONE)
    elif (hours[shipped.quantities] < HORIZON).any():
        label = tr("partial weather forecast")
        sentences += _lacking(hours, shipped.quantities)
        sentences.append(tr("The band is wider because the weather forecast is incomplete."))
    else:
        label = tr("weather forecast")

    unlearned = _unlearned(shipped, coming)
    caveats = [_UNLEARNED.format(cause=unlearned)] if unlearned else []
    if beyond := thickest_mm > _BEYOND * shipped.thickest_mm:
        caveats.append(_UNSEEN.format(mm=thickest_mm, most=shipped.thickest_mm))
    ago = series.time[-1] - series.time
    if ago[ago <= np.fmax(48.0, 3 * series.step_hours) * HOUR_US][0] < MIN_RECORD_HOURS * HOUR_US:
        caveats.append(_SHORT)
    if not caveats:
        return label, " ".join(sentences), False
    reason = " ".join([*caveats, tr("The band is {rule}.", rule=_RULE), *sentences])
    return FALLBACK, reason, bool(unlearned) or beyond


def kind_inferred(coming: np.ndarray) -> list[str]:
    """A sentence, if a weather forecast has precipitation near freezing and not its kind."""
    if ((coming[:, RAIN] > 0) & (coming[:, TEMP] < 2) & ~is_stated(coming)).any():
        return [tr("Where it states no kind of precipitation, that is inferred from the wet bulb.")]
    return []


def _unlearned(shipped: Shipped, coming: np.ndarray) -> str:
    """Why the shipped model would overlook something in this weather forecast, if it would."""
    if np.isnan(coming[:, TEMP]).all():
        return ""
    if True not in shipped.bands:
        return tr("The archive has no weather to learn from")
    cold = coming[:, TEMP] < 2
    if not shipped.quantities[RAIN] and (coming[cold, RAIN] > 0).any():
        return tr("The archive has no precipitation to learn from")
    if not shipped.states_kinds and (coming[coming[:, TEMP] < 0, LIQUID] > 0).any():
        return tr("The archive does not say when freezing rain fell")
    return ""


def weather_sentence(hours: int, offered: bool) -> str:
    """How many of the hours ahead a weather forecast covers, or why none."""
    if hours == HORIZON:
        return tr("The weather forecast covers all 48 hours.")
    if hours:
        return tr("The weather forecast covers {hours} of the 48 hours.", hours=hours)
    if offered:
        return tr(
            "The weather forecast cannot be used: it needs air temperatures for the next 48 hours, "
            "at most {gap} hours apart, and issued within the last {age} hours.",
            gap=MAX_GAP_HOURS,
            age=MAX_AGE_HOURS,
        )
    return tr("There is no weather forecast.")


def _lacking(hours: np.ndarray, wanted: np.ndarray) -> list[str]:
    missing = ", ".join(_WORDS[wanted & (hours < hours[TEMP])])
    return [tr("Some or all of them lack: {quantities}.", quantities=missing)] if missing else []
