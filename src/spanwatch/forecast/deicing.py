"""Currents against ice, from the conductor's heat balance.

Convection and radiation are IEEE 738's, for a cross wind and no sun. Ice is a round sleeve of
glaze. Currents are per phase, and subconductors share them equally.
"""

import numpy as np

from spanwatch.conductors import Conductor
from spanwatch.exports.grids.parts import vapour_hpa
from spanwatch.forecast.causal import ICED_MM
from spanwatch.forecast.models.accretion import jones_mm_h
from spanwatch.forecast.weather import HUMIDITY, RAIN, TEMP, WIND
from spanwatch.icing.cleaning.loads import ICE_KG_M3
from spanwatch.icing.frames import Row
from spanwatch.settings.icing import TerminalSettings
from spanwatch.thermal.physics import Line, Weather, ampacity, cooling

SURFACE_C = 2.0  # a margin over freezing, since the windward side is colder than the mean
DEFAULT_MAX_TEMP_C = 70.0  # low, so that it anneals no ordinary conductor
# For what is neither measured nor forecast: a hard storm, so that the current is not too small.
ASSUMED_WIND_MS = 10.0
ASSUMED_HUMIDITY_PCT = 90.0
ASSUMED_RAIN_MMH = 2.0
MELT_HOURS = 12  # a melt that takes longer is of no use in a storm

FUSION_J_KG = 334e3
ICE_J_KG_K = 2100.0
ICE_W_M_K = 2.2
ICE_EMISSIVITY = 0.97
WATER_J_KG_K = 4200.0
# Evaporation over convection, by the analogy of heat and mass: 0.622·L / (c_p·p), K per hPa.
_EVAPORATION_K_HPA = 0.622 * 2.5e6 / (1005 * 1013)

Values = np.ndarray | float


def anti_icing_current(
    line: Line, air_temp_c: Values, wind_ms: Values, humidity_pct: Values, rain_mmh: Values
) -> np.ndarray:
    """The steady current, A, that holds a bare, wet conductor at SURFACE_C.

    I² R makes up for convection, radiation, evaporation and the warming of the rain that strikes
    it. The weather is in °C, m/s, % and mm/h.
    """
    rise = SURFACE_C - np.asarray(air_temp_c)
    vapour = vapour_hpa(SURFACE_C) - vapour_hpa(air_temp_c) * np.minimum(humidity_pct, 100) / 100
    # Radiation is a small part of the conductance: counting it for evaporation errs safely.
    air = _conductance(line, np.minimum(air_temp_c, SURFACE_C - 0.1), wind_ms, SURFACE_C)
    caught_kg_s = jones_mm_h(np.asarray(rain_mmh), np.asarray(wind_ms)) / 3.6e6
    caught_kg_s = caught_kg_s * np.pi * line.wire.diameter_m * ICE_KG_M3
    heat = air * (rise + _EVAPORATION_K_HPA * vapour) + caught_kg_s * WATER_J_KG_K * rise
    current = line.bundle * np.sqrt(np.maximum(heat, 0.0) / _resistance(line, SURFACE_C))
    return np.where(rise > 0, current, 0.0)


def melting_minutes(
    line: Line, ice_mm: float, current_a: float, air_temp_c: float, wind_ms: float
) -> tuple[float, float]:
    """Minutes until the sleeve is cut through and can fall, and until all of it has melted.

    The conductor stays at 0 °C, and what Joule heat does not leak through the ice to the air goes
    into melting. The sleeve sinks as it melts, so the conductor cuts a slot of its own width up
    through the top. Both are infinite if the leak takes all the heat.

    `ice_mm` is the radial thickness, and `current_a` that of the whole phase.
    """
    inner, frost = line.wire.diameter_m / 2, max(-air_temp_c, 0.0)
    outer = inner + ice_mm / 1000
    leak = 0.0
    if frost:
        sleeve = line.conductor.model_copy(update={"diameter_mm": 2000 * outer})
        air = _conductance(Line(sleeve, emissivity=ICE_EMISSIVITY), air_temp_c, wind_ms, 0.0)
        leak = frost / (np.log(outer / inner) / (2 * np.pi * ICE_W_M_K) + 1 / float(air))
    power = (current_a / line.bundle) ** 2 * _resistance(line, 0.0) - leak
    if power <= 0:
        return np.inf, np.inf
    whole = np.pi * (outer**2 - inner**2)
    slot = inner * np.sqrt(outer**2 - inner**2) + outer**2 * np.arcsin(inner / outer)
    slot -= np.pi * inner**2 / 2
    warming = frost * (line.conductor.heat_capacity_j_mk + whole * ICE_KG_M3 * ICE_J_KG_K)
    shed, melt = ((warming + area * ICE_KG_M3 * FUSION_J_KG) / power / 60 for area in (slot, whole))
    return float(shed), float(melt)


def highest_current(line: Line, air_temp_c: float, max_temp_c: float) -> float:
    """The current, A, that takes a bare span to its limit, °C, in still air and full sun.

    Spans that are sheltered and free of ice carry the same current as the iced one.
    """
    return float(ampacity(line, Weather(air_temp_c, 0.0, irradiance_wm2=1000.0), max_temp_c))


def melt_weather(
    weather: np.ndarray, mm: np.ndarray, design_mm: float, strongest_wind_ms: float = np.nan
) -> Row:
    """The columns of `icing_outlook` on the weather that a melt must allow for.

    Ice that is there is melted now, and other ice at its design thickness or its forecast peak.

    weather: the present hour and those ahead, with a column for each of `weather.QUANTITIES`.
    mm: the thickness in as many of those hours as it is known for.
    strongest_wind_ms: if the anemometer is iced, the strongest wind before it stopped.
    """
    start = 0 if mm[0] > ICED_MM else int((mm >= min(mm.max(), design_mm)).argmax())
    hours = weather[start : start + MELT_HOURS + 1]
    wind_ms = np.fmax.reduce(hours[:, WIND])
    assumed = np.isnan(wind_ms) or np.isfinite(strongest_wind_ms)
    if assumed:
        wind_ms = np.nanmax([wind_ms, ASSUMED_WIND_MS, np.ceil(strongest_wind_ms)])
    return {
        "warmest_air_c": np.fmax.reduce(weather[:, TEMP]),
        "melt_air_c": np.fmin.reduce(hours[:, TEMP]),
        "melt_wind_ms": wind_ms,
        "melt_wind_assumed": bool(assumed),
    }


def advise(
    site: TerminalSettings, ice_mm: float, weather: np.ndarray, strongest_wind_ms: float = np.nan
) -> Row:
    """Columns of `icing_deicing` for `ice_mm` of radial ice, in the worst hour of `weather`.

    weather: a row for each hour, and a column for each of `weather.QUANTITIES`.
    strongest_wind_ms: if the anemometer is iced, the strongest wind before it stopped.
    """
    assert isinstance(site.conductor, Conductor)
    line = Line(site.conductor, site.bundle)
    hours = weather[np.isfinite(weather[:, TEMP])]
    if not len(hours):
        return {"ice_mm": ice_mm, "note": "No air temperature is measured or forecast."}
    notes = ["For the present weather only." if len(hours) == 1 else "For the worst hour ahead."]
    if np.isfinite(strongest_wind_ms) and np.isfinite(weather[0, TEMP]):
        hours[0, WIND] = np.nan
        notes.append("The anemometer is iced.")
    for column, assumed, words in (
        (WIND, np.fmax(ASSUMED_WIND_MS, np.ceil(strongest_wind_ms)), "A wind of {:g} m/s"),
        (HUMIDITY, ASSUMED_HUMIDITY_PCT, "A humidity of {:g} %"),
        (RAIN, ASSUMED_RAIN_MMH, "Precipitation of {:g} mm/h"),
    ):
        missing = np.isnan(hours[:, column])
        if missing.any():
            hours[missing, column] = assumed
            notes.append(f"{words.format(assumed)} is assumed where none is given.")
    temp, wind = hours[:, TEMP], hours[:, WIND]
    needed = anti_icing_current(line, temp, wind, hours[:, HUMIDITY], hours[:, RAIN])
    worst = needed.argmax()

    limit_c = site.max_temp_c or DEFAULT_MAX_TEMP_C
    limit = highest_current(line, temp.max(), limit_c)
    if site.max_temp_c is None:
        notes.append(f"A limit of {limit_c:g} °C is assumed; set max_temp_c.")
    if needed[worst] > limit:
        notes.append(
            "The anti-icing current is above the highest safe current, and could overheat "
            "ice-free spans."
        )
    current = min(site.melt_current_a or limit, limit)
    if site.melt_current_a and site.melt_current_a > limit:
        notes.append(
            f"melt_current_a = {site.melt_current_a:g} A would overheat ice-free spans, so the "
            "times are for the highest safe current."
        )
    shed, melt = melting_minutes(line, ice_mm, current, temp[worst], wind[worst])
    if np.isinf(shed):
        shed = melt = np.nan
        notes.append(f"{current:.0f} A cannot melt the ice in that weather.")
    return {
        "air_temp_c": temp[worst],
        "wind_speed_ms": wind[worst],
        "anti_icing_a": needed[worst],
        "max_current_a": limit,
        "ice_mm": ice_mm,
        "melt_current_a": current,
        "shed_minutes": shed,
        "melt_minutes": melt,
        "note": " ".join(notes),
    }


def _conductance(line: Line, air_temp_c: Values, wind_ms: Values, surface_c: float) -> np.ndarray:
    """Convection and radiation per degree over the air, W/(m·K)."""
    return cooling(line, Weather(air_temp_c, wind_ms), surface_c) / (surface_c - air_temp_c)


def _resistance(line: Line, temp_c: float) -> float:
    return line.wire.resistance_0c_ohm_m + line.wire.resistance_per_c * temp_c
