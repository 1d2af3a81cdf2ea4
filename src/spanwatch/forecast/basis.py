"""What a live forecast is based on, and what limits trust in it, in words."""

from dataclasses import dataclass

import numpy as np

from spanwatch.forecast.cases import HORIZON
from spanwatch.forecast.causal import RAIN, TEMP
from spanwatch.forecast.kinds import LIQUID, MEASURED, is_stated
from spanwatch.forecast.models.shipped import Shipped
from spanwatch.forecast.weather import MAX_AGE_HOURS, MAX_GAP_HOURS

MIN_RECORD_HOURS = 12  # the model compares so many past hours with its physics

_WORDS = np.array(["air temperature", "humidity", "wind speed", "precipitation"])
_BEYOND = 1.1  # times the archive's thickest ice: past this, the model would extrapolate
_OUTDATED = "The stored model is from another release, and has yet to be trained again."
_RULE = "a wide rule of thumb, not a calibrated 80 %"


@dataclass(frozen=True)
class Basis:
    label: str
    reason: str
    raised: bool = False  # unfitted physics may lift the path
    widened: bool = False  # the band takes in the fallback's


def judge(
    shipped: Shipped | None,
    coming: np.ndarray,
    offered: bool,
    record_hours: float,
    thickest_mm: float,
    outdated: bool,
) -> Basis:
    """How far a terminal's forecast can rely on the trained model, and why.

    coming: the usable weather forecast, from `coming_weather`.
    offered: whether the terminal has any weather forecast.
    record_hours: how far back its recent readings go.
    thickest_mm: the most ice now or forecast.
    outdated: whether a stored model was passed over.
    """
    hours = np.isfinite(coming[:, MEASURED]).sum(axis=0)
    weather = _weather_sentence(hours[TEMP], offered)
    if ((coming[:, RAIN] > 0) & (coming[:, TEMP] < 2) & ~is_stated(coming)).any():
        weather += " Where it states no kind of precipitation, that is inferred from the wet bulb."
    if shipped is None:
        method = (
            "the untrained accretion model"
            if hours[TEMP]
            else "the present thickness and its growth"
        )
        lacking = _lacking(hours, np.ones(len(hours), dtype=bool))
        cause = _OUTDATED if outdated else "There is too little history to train a model."
        sentence = f"{cause} The forecast uses {method}, and its band is {_RULE}."
        return Basis("fallback", " ".join([sentence, weather, *lacking]))

    sentences = [weather]
    if not hours[TEMP]:
        label = "readings alone"
        sentences.append(
            "The readings alone cannot foresee a storm or a thaw, so the band allows for either."
        )
    elif (hours[shipped.quantities] < HORIZON).any():
        label = "partial weather forecast"
        sentences += [
            *_lacking(hours, shipped.quantities),
            "The band is wider because the weather forecast is incomplete.",
        ]
    else:
        label = "weather forecast"

    unlearned = _unlearned(shipped, coming)
    caveats = (
        [f"{unlearned}, so the forecast is at least that of the untrained accretion model."]
        if unlearned
        else []
    )
    beyond = thickest_mm > _BEYOND * shipped.thickest_mm
    if beyond:
        caveats.append(
            f"{thickest_mm:.1f} mm is beyond anything in the archive, whose finished events "
            f"reach {shipped.thickest_mm:.1f} mm."
        )
    if record_hours < MIN_RECORD_HOURS:
        caveats.append(f"The terminal has under {MIN_RECORD_HOURS} hours of recent readings.")
    if not caveats:
        return Basis(label, " ".join(sentences))
    reason = " ".join([*caveats, f"The band is {_RULE}.", *sentences])
    return Basis("fallback", reason, bool(unlearned) or beyond, widened=True)


def _unlearned(shipped: Shipped, coming: np.ndarray) -> str:
    """Why the shipped model would overlook something in this weather forecast, if it would."""
    if np.isnan(coming[:, TEMP]).all():
        return ""
    if True not in shipped.bands:
        return "The archive has no weather to learn from"
    cold = coming[:, TEMP] < 2
    if not shipped.quantities[RAIN] and (coming[cold, RAIN] > 0).any():
        return "The archive has no precipitation to learn from"
    if not shipped.states_kinds and (coming[coming[:, TEMP] < 0, LIQUID] > 0).any():
        return "The archive does not say when freezing rain fell"
    return ""


def _weather_sentence(hours: int, offered: bool) -> str:
    if hours:
        extent = "all" if hours == HORIZON else f"{hours} of the"
        return f"The weather forecast covers {extent} {HORIZON} hours."
    if offered:
        return (
            f"The weather forecast cannot be used: it needs air temperatures for the next "
            f"{HORIZON} hours, at most {MAX_GAP_HOURS} hours apart, and issued within the last "
            f"{MAX_AGE_HOURS} hours."
        )
    return "There is no weather forecast."


def _lacking(hours: np.ndarray, wanted: np.ndarray) -> list[str]:
    missing = _WORDS[wanted & (hours < hours[TEMP])]
    return [f"Some or all of them lack: {', '.join(missing)}."] if len(missing) else []
