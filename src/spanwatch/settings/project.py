"""The whole of `spanwatch.toml` and the register. `register.load` reads them."""

import codecs
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, Self
from zoneinfo import available_timezones

from pydantic import Field, PrivateAttr, ValidationInfo, field_validator

from spanwatch.language import tr
from spanwatch.settings.alerts import AlertSettings
from spanwatch.settings.base import Section
from spanwatch.settings.circuits import add_equipment, circuit_key, circuit_names
from spanwatch.settings.equipment import Equipment
from spanwatch.settings.forecasts import ForecastSettings
from spanwatch.settings.icing import IcingSettings, TerminalSettings, is_earth_wire
from spanwatch.settings.periods import ALWAYS, REVIEWS, Logged, Period, in_force
from spanwatch.settings.routes import Points, RouteSettings
from spanwatch.settings.sites import Register, Remark, Sites, SiteTables, resolve
from spanwatch.settings.slips import has_altitude, without_slips
from spanwatch.settings.thermal import StationSettings, ThermalSettings
from spanwatch.settings.trolie import TrolieSettings
from spanwatch.wording import some_of

if TYPE_CHECKING:
    import numpy as np

_SITES = ("terminals", "stations")
_UNSET = TerminalSettings()


class RunSettings(Section):
    workers: int | None = Field(default=None, ge=1, le=256)
    dask_scheduler: str | None = None
    lock_wait_s: float = Field(default=60, ge=0)
    settle_s: float = Field(default=15, ge=0)
    time_limit_s: float = Field(default=600, gt=0)
    keep_runs_hours: float = Field(default=24, ge=0, le=1e5)


class Settings(Section):
    language: Literal["en", "zh"] = "en"
    timezone: str | None = None
    date_order: Literal["day-first", "month-first"] | None = None
    encoding: str | None = None
    season_start_month: int = Field(default=7, ge=1, le=12)
    simulated: bool = False
    icing: IcingSettings = IcingSettings()
    terminals: dict[str, TerminalSettings] = {}
    thermal: ThermalSettings = ThermalSettings()
    stations: dict[str, StationSettings] = {}
    routes: RouteSettings = RouteSettings()
    forecasts: ForecastSettings = ForecastSettings()
    run: RunSettings = RunSettings()
    alerts: AlertSettings = AlertSettings()
    trolie: TrolieSettings = TrolieSettings()
    _register: Register = PrivateAttr(default_factory=Register)
    _terminals: Sites[TerminalSettings] = PrivateAttr(default_factory=Sites)
    _stations: Sites[StationSettings] = PrivateAttr(default_factory=Sites)
    _circuits: dict[str, str] = PrivateAttr(default_factory=dict)
    _equipment: dict[str, Sequence[Equipment] | str] = PrivateAttr(default_factory=dict)
    _no_altitude: set[str] = PrivateAttr(default_factory=set)

    @field_validator("trolie")
    @classmethod
    def _names_each_duration(cls, trolie: TrolieSettings, info: ValidationInfo) -> TrolieSettings:
        if "thermal" in info.data:
            trolie.durations(info.data["thermal"].emergency_minutes)
        return trolie

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        zones = {zone.lower(): zone for zone in available_timezones()}
        if name.lower() not in zones:
            raise ValueError(
                tr('{name!r} is not a time zone; use a name like "Asia/Shanghai"', name=name)
            )
        return zones[name.lower()]

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            b"time".decode(name)
        except (LookupError, ValueError):
            raise ValueError(
                tr('{name!r} is not an encoding; use a name like "windows-1250"', name=name)
            ) from None
        return codecs.lookup(name).name

    @property
    def zone(self) -> str:
        """The zone of all output, and of times that carry no offset."""
        return self.timezone or "UTC"

    def terminal(self, name: str, at: float | None = None) -> TerminalSettings:
        """A terminal's settings now, or `at` a time in seconds since 1970."""
        return in_force(self.terminal_periods(name), time.time() if at is None else at)

    def station(self, name: str, at: float | None = None) -> StationSettings:
        """A station's settings now, or `at` a time in seconds since 1970."""
        if at is None:
            return self.stations.get(name) or StationSettings()
        return in_force(self.station_periods(name), at)

    def terminal_periods(self, name: str) -> Sequence[Period[TerminalSettings]]:
        """A terminal's settings through time. A phase, `TERMINAL/PHASE`, falls back on them."""
        owner = name if name in self.terminals else name.rpartition("/")[0]
        periods = self._terminals.periods.get(owner) or [
            Period(ALWAYS, self.terminals.get(owner) or _UNSET)
        ]
        if owner == name:
            return periods
        return [Period(start, site.inherited_by(name)) for start, site in periods]

    def station_periods(self, name: str) -> Sequence[Period[StationSettings]]:
        """A station's settings through time."""
        return self._stations.periods.get(name) or [Period(ALWAYS, self.station(name))]

    def route_points(self, name: str) -> Points:
        """The points of one of `registered.routes`, at its `altitude_m` where it has no height."""
        import numpy as np  # slow to import

        points, altitude_m = self._register.routes[name].points, self.station(name).altitude_m
        return points._replace(altitude_m=np.nan_to_num(points.altitude_m, nan=altitude_m))

    def circuit_of(self, line: str) -> str:
        """The circuit that a terminal's `line` names, in any spelling or by a route's name."""
        return self._circuits.get(circuit_key(line), line)

    def line_of(self, terminal: str) -> str:
        """The circuit that a terminal's `line` names, or else its tower."""
        line = self.terminal(terminal).line
        return self.circuit_of(line) if line else terminal.rpartition("/")[0] or terminal

    def equipment_of(self, line: str) -> Sequence[Equipment] | str:
        """The equipment that the register gives a line, or why it cannot be read."""
        return self._equipment.get(circuit_key(line), ())

    def positions(self) -> "np.ndarray":
        """A row of latitude and longitude for every station, terminal and point of a route."""
        import numpy as np  # slow to import

        sites: list[Any] = [*self.terminals.values(), *self.stations.values()]
        own = np.array([(site.latitude, site.longitude) for site in sites], float).reshape(-1, 2)
        along = [np.column_stack(route.points[:2]) for route in self._register.routes.values()]
        return np.concatenate([own[np.isfinite(own).all(axis=1)], *along])

    def log(self, kind: str, name: str) -> list[Logged]:
        """What the operator logged for a `terminal` or a `station`, in order of time."""
        rows = {row for row in self._logged(kind, name) if row.action not in REVIEWS}
        return sorted(rows, key=lambda row: (row.start, row))

    def reviews(self, terminal: str) -> list[Logged]:
        """A reviewer's decisions on a terminal's events. Where two disagree, the later holds."""
        return [row for row in self._logged("terminal", terminal) if row.action in REVIEWS]

    def _logged(self, kind: str, name: str) -> list[Logged]:
        """A site's rows of the log, with its own last.

        A row for a terminal or a line holds for its phases. An earth wire is melted apart from
        them, so it shares only what is excluded.
        """
        log = self._register.log
        rows = list(log.get(name, ()))
        if kind == "station":
            rows = [row for row in rows if row.action == "exclude"]
        elif log:
            periods = self.terminal_periods(name)
            shared = list(log.get(name.rpartition("/")[0], ()))
            for line in sorted({site.line for _, site in periods if site.line}):
                rows_of_line = log.get(line, ())
                shared += [r for r in rows_of_line if in_force(periods, r.start).line == line]
            rows = [r for r in shared if r.action == "exclude" or not is_earth_wire(name)] + rows
        return rows

    def wrong(self, kind: str, name: str) -> str | None:
        """What is wrong in the settings of a `terminal` or a `station`, if anything."""
        if kind == "terminal" and name not in self.terminals:
            name = name.rpartition("/")[0]
        sites = self._terminals if kind == "terminal" else self._stations
        # A file that cannot be read may hold a row for any site.
        return sites.wrong.get(name) or self._register.unreadable.get(f"{kind}s")

    @property
    def wrong_sites(self) -> list[str]:
        """What is wrong in the settings of each site that is at fault."""
        unreadable = [why for stem, why in self._register.unreadable.items() if stem in _SITES]
        wrong = [*unreadable, *self._terminals.wrong.values(), *self._stations.wrong.values()]
        return list(dict.fromkeys(wrong))

    @property
    def registered(self) -> Register:
        """The register as it was read."""
        return self._register

    @property
    def remarks(self) -> list[Remark]:
        """What was refused, left out or assumed in the register."""
        return [*self._register.remarks, *self._terminals.remarks, *self._stations.remarks]

    def with_sites(self, tables: SiteTables, file: str, register: Register) -> Self:
        """These settings, with the sites of the settings `file` and of the register."""
        whole = self.model_copy()
        whole._register = register
        whole._terminals = resolve("terminals", TerminalSettings, tables, file, register)
        whole._stations = sites = resolve(
            "stations", StationSettings, tables, file, register, self.routes.defaults
        )
        given = sites.periods
        whole._no_altitude = {name for name in given if not has_altitude(given[name][-1].site)}
        lines = sorted(
            {each[-1].site.line or "" for each in whole._terminals.periods.values()} - {""}
        )
        whole._circuits = {circuit_key(name): name for name in lines}
        whole._circuits |= circuit_names(given, register.routes)
        mended, questions = without_slips(given, self.zone, whole.circuit_of)
        sites.periods = dict(mended)
        rows = {row.name: (row.file, row.line) for row in register.rows.get("stations", [])[::-1]}
        for name, question in questions:
            said = tr("stations.{name}: {question}", name=name, question=question)
            source, line = rows.get(name, (file, None))
            sites.remarks.append(Remark(source, line, said, refused=False))
        latest = {name: periods[-1].site for name, periods in mended.items()}
        at_sea_level = [
            n for n, site in latest.items() if site.can_be_rated and not has_altitude(site)
        ]
        if at_sea_level:
            assumed = tr(
                "assumed: sea level, as altitude_m is not set, for {names}",
                names=some_of(at_sea_level),
            )
            sites.remarks.append(Remark(file, None, assumed, refused=False))
        lines = list(map(whole.circuit_of, lines))
        whole._equipment = add_equipment(sites, register, file, whole.circuit_of, lines)
        whole._take_designs_from_routes()
        return whole

    def _take_designs_from_routes(self) -> None:
        """A terminal with no design thickness of its own takes the lowest of its line's routes."""
        designs: dict[str, float] = {}
        for name in self._register.routes:
            route = self.station_periods(name)[-1].site
            if design_mm := route.design_thickness_mm:
                line = route.circuit or name
                designs[line] = min(design_mm, designs.get(line, design_mm))

        def with_design(site: TerminalSettings) -> TerminalSettings:
            design_mm = designs.get(self.circuit_of(site.line or ""))
            if site.design_thickness_mm or not design_mm:
                return site
            return site.model_copy(update={"design_thickness_mm": design_mm})

        self._terminals.periods = {
            name: [Period(start, with_design(site)) for start, site in periods]
            for name, periods in self._terminals.periods.items()
        }

    def as_at(self, now: float) -> Self:
        """A copy whose `terminals` and `stations` are those in force at a time.

        A blank altitude is sea level in these, since forecasts are matched to them and a low
        station is a warm one. In `station_periods`, which ratings take, it is a high one.
        """
        terminals = {name: in_force(each, now) for name, each in self._terminals.periods.items()}
        stations = {name: in_force(each, now) for name, each in self._stations.periods.items()}
        for name in self._no_altitude:
            if stations[name].altitude_m:
                stations[name] = stations[name].model_copy(update={"altitude_m": 0})
        return self.model_copy(update={"terminals": terminals, "stations": stations})


def take_site_tables(values: dict[str, Any]) -> SiteTables:
    """Take each site's table out of a settings file's values, so that it can fail alone.

    A key straight under a section's header names no site, and stays to be refused.
    """
    tables: SiteTables = {}
    for section in _SITES:
        if isinstance(sites := values.get(section), dict):
            names = [name for name in sites if isinstance(sites[name], dict)]
            tables[section] = {name: sites.pop(name) for name in names}
    return tables
