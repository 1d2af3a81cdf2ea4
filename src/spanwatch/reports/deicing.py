"""Which one of a terminal's de-icing currents to apply, in a sentence."""

import math
import re
from typing import NamedTuple

import pandas as pd

from spanwatch.conductors import Conductor
from spanwatch.reports.expiry import Row
from spanwatch.settings.icing import TerminalSettings

ICED_MM = 1.0  # as in the forecasts, whose modules are too slow to import for this


class Advice(NamedTuple):
    amperes: int | None  # per phase; None where no current is both safe and of use
    words: str


def advise(outlook: Row, currents: Row | None, site: TerminalSettings) -> Advice:
    """From a terminal's rows of `icing_outlook` and `icing_deicing`. It never passes the limit."""
    advice = _choose(outlook, currents, site)
    note = str(currents.get("note")) if currents and advice.amperes else ""
    assumed = [sentence for sentence in re.split(r"(?<=\.) ", note) if "is assumed" in sentence]
    return advice._replace(words=" ".join([advice.words, *assumed]))


def _choose(outlook: Row, currents: Row | None, site: TerminalSettings) -> Advice:
    if currents is None or pd.isna(currents["max_current_a"]):
        return Advice(None, f"No current can be given: {_why_none(outlook, currents, site)}.")
    limit, melt = math.floor(currents["max_current_a"]), math.floor(currents["melt_current_a"])
    ice, minutes = f"{currents['ice_mm']:.1f} mm", currents["shed_minutes"]
    if currents["ice_mm"] > outlook["now_mm"] + ICED_MM:
        ice = f"the {ice} that is forecast"
    melting = f"apply {melt:,} A per phase. It sheds {ice} in about {_duration(minutes)}."
    useless = f"{melt:,} A cannot melt {ice} in this weather, so remove the ice by other means."
    if outlook["now_mm"] > ICED_MM:
        if pd.isna(minutes):
            return Advice(None, f"Apply no de-icing current: {useless}")
        most = "Do not go higher." if melt == limit else f"Never exceed {limit:,} A."
        return Advice(melt, f"To melt the ice, {melting} {most}")
    needed = math.ceil(currents["anti_icing_a"])
    if not needed:
        return Advice(None, "No current is needed while the air stays above freezing.")
    if needed <= limit:
        words = f"To keep ice off, apply {needed:,} A per phase before it forms."
        return Advice(needed, f"{words} Never exceed {limit:,} A.")
    cannot = f"No current within the limit of {limit:,} A keeps ice off."
    if pd.isna(minutes):
        return Advice(None, f"{cannot} {useless}")
    return Advice(melt, f"{cannot} Once ice has formed, {melting}")


def anti_icing_text(currents: Row) -> str | None:
    """The current that keeps ice off. Where it is unsafe, the figure never stands alone."""
    if pd.isna(currents["anti_icing_a"]):
        return None
    needed = math.ceil(currents["anti_icing_a"])
    over = needed > currents["max_current_a"]
    return f"over the limit, do not apply: {needed:,} A" if over else f"{needed:,} A"


def _why_none(outlook: Row, currents: Row | None, site: TerminalSettings) -> str:
    if site.conductor is None:
        return "this terminal has no conductor in the settings"
    if not isinstance(site.conductor, Conductor):
        return "the settings give no electrical data for this terminal's conductor"
    if currents is not None:
        return "no air temperature is measured or forecast"
    if outlook["state"] == "fault" or pd.isna(outlook["now_mm"]):
        return "the thickness of the ice is not known"
    return "too little ice is measured or forecast"


def _duration(minutes: float) -> str:
    return f"{minutes / 60:.1f} h" if minutes >= 120 else f"{max(minutes, 1):.0f} min"
