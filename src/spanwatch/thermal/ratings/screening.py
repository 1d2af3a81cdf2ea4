"""What a rating may believe of a station's readings, after every check that can be made."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from spanwatch.settings.thermal import StationSettings
from spanwatch.tables.thermal import FLAG_COLUMNS
from spanwatch.thermal.cautious import Bounds
from spanwatch.thermal.ratings.witnesses import Testimony, Witnesses, hear
from spanwatch.thermal.readings.faults import JUMP, flagged, logged_yet, trusted
from spanwatch.thermal.readings.ieee738_baseline import column
from spanwatch.thermal.twin.margins import Margins

COLDER_THAN_RECORD_C = 15.0  # Bounds what a drifting thermometer can cost.
# Past these, on top of what is allowed, a sensor counts as failed and is no longer just corrected.
FAILED_AIR_C = 3.0
FAILED_WIND = 1.4
# Honest weather is likelier to pass a record that is shorter than this, which is allowed for.
FULL_RECORD_DAYS, SHORT_RECORD_POWER = 30, 0.25

AIR_FAILED = "air temperature missing or faulty"
WIND_FAILED = "wind missing or faulty"
SUN_FAILED = "sun missing or faulty"
AIR_REFUTED = "air temperature far below the forecast's or a neighbour's"
WIND_REFUTED = "wind disagrees with the training period, the forecast or a nearby station"
WIND_UNIT = "wind's unit is only assumed"
WRONG_NIGHT = "day and night disagree with longitude and timezone"


@dataclass(frozen=True, eq=False)
class Screened:
    """`sound` has suspect values blank and suspect wind scaled down. `flags` says what and why."""

    sound: pd.DataFrame
    bounds: Bounds
    flags: dict[str, np.ndarray]

    @classmethod
    def of(
        cls,
        frame: pd.DataFrame,
        site: StationSettings,
        margins: Margins | None,
        witnesses: Witnesses,
    ) -> Self:
        """Check thermal_readings, joined with thermal_baseline, against witnesses and habits.

        `margins` are those of a twin whose record supports credit for wind.
        """
        heard = hear(frame, witnesses)
        frame = borne_out(frame, heard)
        sound, bounds = trusted(frame), Bounds.of(frame, site)
        air = np.fmax(bounds.air_c, column(sound, "air_temp_c") + heard.air_low_c)
        wind = column(sound, "wind_speed_ms")
        failed = np.isnan(wind) & logged_yet(frame, "wind_speed_ms")
        refuted = assumed = np.zeros(len(frame), bool)
        if margins is not None and margins.habits is not None:
            air = np.maximum(air, margins.coldest_c - COLDER_THAN_RECORD_C)
            failed |= margins.habits.frozen(sound)
            if margins.has_vane:
                failed |= np.isnan(column(sound, "wind_dir_deg"))
            beyond = margins.habits.excess(sound)
            excess = np.fmax(beyond, heard.wind_excess)
            far = (
                beyond > FAILED_WIND * max(FULL_RECORD_DAYS / margins.days, 1) ** SHORT_RECORD_POWER
            )
            refuted = (far | margins.habits.stepped(sound)) & ~heard.wind_agrees
            refuted |= (heard.wind_excess > FAILED_WIND) | heard.vane_turned
            if "wind_source" in frame:
                source = frame["wind_source"]
                assumed = (source.notna() & ~source.isin(margins.wind_sources)).to_numpy()
            wind = np.where(failed | refuted | assumed, np.nan, wind / excess)
        flags = {
            AIR_FAILED: bounds.air_suspect,
            WIND_FAILED: failed,
            SUN_FAILED: bounds.sun_suspect & logged_yet(frame, "irradiance_wm2"),
            AIR_REFUTED: heard.air_low_c > FAILED_AIR_C,
            WIND_REFUTED: refuted,
            WIND_UNIT: assumed,
            WRONG_NIGHT: bounds.wrong_night,
        }
        bounds = replace(bounds, air_c=air, air_suspect=bounds.air_suspect | flags[AIR_REFUTED])
        return cls(sound.assign(wind_speed_ms=wind), bounds, flags)

    @property
    def fallback(self) -> np.ndarray:
        """Rows in which a failed input leaves only still air to count on."""
        wind = self.flags[WIND_FAILED] | self.flags[WIND_REFUTED] | self.flags[WIND_UNIT]
        return self.bounds.air_suspect | wind


def borne_out(frame: pd.DataFrame, heard: Testimony) -> pd.DataFrame:
    """The frame without the flag of a jump where a witness agrees with the new level."""
    agrees = {"air_temp_c": heard.air_agrees, "wind_speed_ms": heard.wind_agrees}
    cleared = {
        FLAG_COLUMNS[name]: frame[FLAG_COLUMNS[name]].mask(believed)
        for name, rows in agrees.items()
        if (believed := rows & flagged(frame, name, JUMP)).any()
    }
    return frame.assign(**cleared)
