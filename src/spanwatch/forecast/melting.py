"""The one current that melts a line's ice. Every span of a circuit carries the same current.

So it is the highest that the weakest span or piece of equipment allows, and it is given only if it
clears the worst span.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from spanwatch.conductors import Conductor
from spanwatch.forecast.causal import ICED_MM
from spanwatch.forecast.deicing import (
    DEFAULT_MAX_TEMP_C,
    MELT_HOURS,
    highest_current,
    melting_minutes,
)
from spanwatch.icing.frames import Row
from spanwatch.language import tr
from spanwatch.settings.equipment import Equipment
from spanwatch.settings.icing import TerminalSettings, is_earth_wire
from spanwatch.settings.thermal import StationSettings
from spanwatch.thermal.physics import Line
from spanwatch.thermal.readings.ieee738_baseline import line_of
from spanwatch.wording import some_of

# A span with no thermometer may lie 1,000 m below the warmest that has one.
UNMEASURED_WARMER_C = 10.0
STEP_A = 10  # a span's limit is rounded down to this, lest the current change with every reading


@dataclass(frozen=True)
class Span:
    """A terminal, a station or a route. Ice is in mm, air in °C, and NaN is unknown."""

    name: str
    site: TerminalSettings | StationSettings
    is_route: bool = False
    wrong: bool = False  # whether its settings cannot be read
    measured_mm: float = math.nan
    expected_mm: float = math.nan  # forecast or modelled, and no more than its design thickness
    design_mm: float = math.nan
    silent: bool = False  # whether `measured_mm` is only its last reading
    warmest_air_c: float = math.nan
    melt_air_c: float = math.nan
    melt_wind_ms: float = math.nan
    melt_wind_assumed: bool = False

    @property
    def ice_mm(self) -> float:
        """The ice to melt: what is there, or else what is expected."""
        return self.measured_mm if self.measured_mm > ICED_MM else self.expected_mm

    @property
    def has_weather(self) -> bool:
        return math.isfinite(self.melt_air_c)

    @property
    def is_earth_wire(self) -> bool:
        return isinstance(self.site, TerminalSettings) and is_earth_wire(self.name)

    @property
    def is_equipment(self) -> bool:
        return (
            isinstance(self.site, StationSettings) and self.site.is_equipment and not self.is_route
        )

    @property
    def is_only_a_course(self) -> bool:
        """A route with no conductor says no more of its line's limit than no route does."""
        return self.is_route and not (self.site.conductor or self.wrong)


class Melt(NamedTuple):
    """How long one span takes to shed its ice, in the weather of a span that has any."""

    minutes: float
    ice_mm: float
    weather: Span

    @property
    def clears(self) -> bool:
        return self.minutes <= 60 * MELT_HOURS


def no_current(status: str, why: str, note: str | None = None) -> Row:
    """The columns of `icing_lines` on melting, for a line that is given no current."""
    instruction = tr("No melting current: {why}.", why=why)
    return {"melt_status": status, "instruction": instruction, "melt_note": note}


def plan_melt(spans: Sequence[Span], equipment: Sequence[Equipment]) -> Row:
    """The columns of `icing_lines` on melting, but for the order, for a line with ice now or ahead.

    equipment: the circuit's, apart from that which its stations hold.
    """
    earth_wires = [span for span in spans if span.is_earth_wire]
    spans = _on_the_routes_conductor([span for span in spans if not span.is_earth_wire])
    unreached = [span.name for span in earth_wires if span.ice_mm > ICED_MM]
    is_measured = any(span.measured_mm > ICED_MM for span in spans)
    iced = [s for s in spans if (s.measured_mm if is_measured else s.ice_mm) > ICED_MM]
    if not iced and unreached:
        return no_current("impossible", tr("the ice is on an earth wire, which carries none"))
    if not iced:
        return no_current("unknown", tr("the thickness of the ice is not known"))
    worst = max(iced, key=lambda span: span.ice_mm / span.design_mm)
    spans = [span for span in spans if span is worst or not span.is_only_a_course]
    if lacking := _lacking(spans):
        return no_current("unknown", lacking)

    current_a, limited_by = min(_limits(spans, equipment))
    melts = {s.name: _melt(s, current_a, spans) for s in iced if not s.is_only_a_course}
    notes = _assumptions(spans, melts.values())
    if unreached:
        names = some_of(unreached)
        notes.insert(0, tr("The current does not reach the earth wire: {names}.", names=names))
    if not melts[worst.name].clears:
        why = tr("none that is safe would clear the ice that is expected")
        if is_measured:
            why = tr("none that is safe clears the ice in this weather, so use other means")
        notes.append(tr("The current is limited by {name}.", name=limited_by))
        return no_current("impossible", why, " ".join(notes)) | {"melt_limited_by": limited_by}
    if left := [name for name, melt in melts.items() if not melt.clears]:
        notes.insert(0, tr("It does not clear the lesser ice at {names}.", names=some_of(left)))
    slowest = max((melt for melt in melts.values() if melt.clears), key=lambda melt: melt.minutes)
    return {
        "melt_status": "melt" if is_measured else "ahead",
        "melt_current_a": current_a,
        "melt_minutes": _rounded_up(slowest.minutes),
        "melt_mm": slowest.ice_mm,
        "melt_limited_by": limited_by,
        "melt_note": " ".join(notes) or None,
    }


def instruction(line: Row) -> str:
    """What to do, from a row of `icing_lines` that has a current."""
    melt = {"current": line["melt_current_a"], "minutes": line["melt_minutes"]}
    if line["melt_status"] == "ahead":
        return tr(
            "Do not melt yet. If {mm:.0f} mm of ice is found, {current:.0f} A per phase sheds "
            "it in about {minutes:.0f} min.",
            mm=line["melt_mm"],
            **melt,
        )
    apply = tr(
        "To melt the ice, apply {current:.0f} A per phase for about {minutes:.0f} min.", **melt
    )
    if line["melt_order"] == 1:
        return f"{apply} " + tr("Melt this line first.")
    return f"{apply} " + tr("This line is number {order} to melt.", order=line["melt_order"])


def _on_the_routes_conductor(spans: list[Span]) -> list[Span]:
    """A terminal or station with no conductor takes its route's, if the line has only one."""
    keys = ("conductor", "bundle", "max_temp_c")
    routes = {tuple(getattr(s.site, key) for key in keys) for s in spans if s.is_route}
    if len(routes) != 1:
        return spans
    given = dict(zip(keys, routes.pop(), strict=True))

    def completed(span: Span) -> Span:
        if span.site.conductor or span.wrong or span.is_equipment:
            return span
        update = given | {"max_temp_c": span.site.max_temp_c or given["max_temp_c"]}
        return replace(span, site=span.site.model_copy(update=update))

    return list(map(completed, spans))


def _lacking(spans: Sequence[Span]) -> str | None:
    """What keeps the line's limit from being known, if anything."""
    if wrong := [span.name for span in spans if span.wrong]:
        return tr("the settings of {names} are wrong", names=some_of(wrong))
    wires = (span for span in spans if not span.is_equipment)
    if unset := [span.name for span in wires if not isinstance(span.site.conductor, Conductor)]:
        return tr("no conductor with electrical data is set for {names}", names=some_of(unset))
    if not any(span.has_weather for span in spans):
        return tr("no air temperature is measured or forecast")
    return None


def _limits(spans: Sequence[Span], equipment: Sequence[Equipment]) -> list[tuple[int, str]]:
    """The most, A, that each span, piece of equipment and melting source allows, and its name."""
    warmest_c = float(np.nanmax([span.warmest_air_c for span in spans]))
    unmeasured_c = warmest_c + UNMEASURED_WARMER_C
    limits, equipment = [], list(equipment)
    for span in spans:
        site = span.site
        if isinstance(site, StationSettings):
            equipment += site.equipment
            if site.equipment_limit_a:
                equipment.append(Equipment.fixed(span.name, site.equipment_limit_a))
        elif site.melt_current_a:
            limits.append((site.melt_current_a, f"{span.name} (melt_current_a)"))
        if not span.is_equipment:
            is_measured = isinstance(site, TerminalSettings) and span.has_weather
            current_a = _bare_limit_a(span, warmest_c if is_measured else unmeasured_c)
            limits.append((current_a // STEP_A * STEP_A, span.name))
    limits += [(each.limit_a(np.array([unmeasured_c]))[0], each.name) for each in equipment]
    return [(math.floor(amperes), name) for amperes, name in limits if amperes < math.inf]


def _bare_limit_a(span: Span, air_c: float) -> float:
    """In still air and full sun, and never above the span's own rating by day in that air."""
    limit_a = highest_current(_line(span), air_c, span.site.max_temp_c or DEFAULT_MAX_TEMP_C)
    if isinstance(span.site, StationSettings) and span.site.can_be_rated:
        from spanwatch.thermal.ratings.steady import day_and_night

        alone = span.site.model_copy(update={"equipment": (), "equipment_limit_a": None})
        (table,) = day_and_night([alone], None, [air_c], ())
        limit_a = min(limit_a, table["rating_a"][0])
    return limit_a


def _melt(span: Span, current_a: float, line: Sequence[Span]) -> Melt:
    """A span with no weather of its own takes the coldest on its line."""
    known = [span] if span.has_weather else [each for each in line if each.has_weather]
    at = min(known, key=lambda each: each.melt_air_c)
    shed, _ = melting_minutes(_line(span), span.ice_mm, current_a, at.melt_air_c, at.melt_wind_ms)
    return Melt(shed, span.ice_mm, at)


def _line(span: Span) -> Line:
    site = span.site
    if isinstance(site, StationSettings):
        return line_of(site)
    assert isinstance(site.conductor, Conductor)
    return Line(site.conductor, site.bundle, altitude_m=max(site.altitude_m or 0, 0))


def _assumptions(spans: Sequence[Span], melts: Iterable[Melt]) -> list[str]:
    notes = []
    if silent := [span.name for span in spans if span.silent and span.measured_mm > ICED_MM]:
        notes.append(
            tr("The ice at {names} is taken from its last reading.", names=some_of(silent))
        )
    if winds := [melt.weather.melt_wind_ms for melt in melts if melt.weather.melt_wind_assumed]:
        notes.append(tr("A wind of {wind:g} m/s is assumed.", wind=max(winds)))
    if any(span.site.max_temp_c is None and not span.is_equipment for span in spans):
        notes.append(
            tr("A limit of {limit:g} °C is assumed; set max_temp_c.", limit=DEFAULT_MAX_TEMP_C)
        )
    return notes


def _rounded_up(minutes: float) -> int:
    """To the minute for a short melt, and to five for one that is too long to be that exact."""
    step = 1 if minutes < 100 else 5
    return math.ceil(minutes / step) * step
