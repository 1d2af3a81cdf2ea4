"""Each site's settings through time, from its table in `spanwatch.toml` and its register rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any, Generic, NamedTuple

from pydantic import ValidationError

from spanwatch.conductors import Wire, name_key
from spanwatch.errors import Refused
from spanwatch.language import tr
from spanwatch.settings.base import describe
from spanwatch.settings.periods import ALWAYS, Logged, Period, Site, changes
from spanwatch.settings.routes import Route

# The tables of `spanwatch.toml` by section, "terminals" or "stations", and then by name.
SiteTables = dict[str, dict[str, dict[str, Any]]]


class Entry(NamedTuple):
    """A row of the register. A value of None puts its key back to the default."""

    file: str
    line: int
    name: str
    start: float
    values: dict[str, Any]
    fault: str | None = None


class Remark(NamedTuple):
    """Something to say about a file of the register, or about one of its lines."""

    file: str
    line: int | None
    problem: str
    refused: bool = True

    def __str__(self) -> str:
        return str(Refused(self.problem, self.line, self.file))


@dataclass
class Register:
    """What the files in register/ hold. `rows` and `unreadable` go by the files' stems."""

    files: tuple[tuple[str, str], ...] = field(default=(), compare=False)  # paths and stamps
    rows: dict[str, list[Entry]] = field(default_factory=dict)
    unreadable: dict[str, str] = field(default_factory=dict)
    conductors: dict[str, Wire | Remark] = field(default_factory=dict)  # by `name_key`
    log: dict[str, list[Logged]] = field(default_factory=dict)
    routes: dict[str, Route] = field(default_factory=dict)  # by the names of their stations
    routes_read: tuple[str, list[Remark]] | None = None  # a hash of their inputs, and remarks
    remarks: list[Remark] = field(default_factory=list)


@dataclass
class Sites(Generic[Site]):
    """The terminals or the stations. One that is `wrong` has a stub for its only period."""

    periods: dict[str, Sequence[Period[Site]]] = field(default_factory=dict)
    wrong: dict[str, str] = field(default_factory=dict)
    remarks: list[Remark] = field(default_factory=list)


def resolve(
    section: str,
    model: type[Site],
    site_tables: SiteTables,
    file: str,
    register: Register,
    route_defaults: dict[str, Any] | None = None,
) -> Sites[Site]:
    """Join the tables of one section of the settings `file` with the register's rows.

    With `route_defaults`, each route is a site too. What is set under its line's name comes before
    what its file gives, and that before the defaults.
    """
    tables = site_tables.get(section, {})
    rows: dict[str, list[Entry]] = {name: [] for name in tables}
    for row in register.rows.get(section, ()):
        rows.setdefault(row.name, []).append(row)
    routes = {} if route_defaults is None else register.routes
    lines = {route.name for route in routes.values()}
    sites: Sites[Site] = Sites()
    for name in dict.fromkeys([*(name for name in rows if name not in lines), *routes]):
        route, own, table, under = routes.get(name), rows.get(name, []), tables.get(name, {}), {}
        if route:
            under = {"circuit": route.name, **(route_defaults or {}), **route.values}
            if route.name != name:
                own, table = rows.get(route.name, []) + own, tables.get(route.name, {}) | table
            sites.remarks += _overruled(name, route, [table, *(row.values for row in own)])
        faults = [Remark(row.file, row.line, row.fault) for row in own if row.fault]
        if route and route.fault:
            cause = tr("{name}: {cause}", name=name, cause=route.fault)
            faults.append(Remark(route.file, None, cause))
        if not faults:
            try:
                site = _SiteReader(f"{section}.{name}", model, table, file, register)
                sites.periods[name] = site.periods(own, under, route.place() if route else {})
                continue
            except Refused as refusal:
                source = route.file if route and not table else file
                faults = [Remark(refusal.file or source, refusal.line, refusal.cause)]
        sites.wrong[name] = str(faults[0])
        sites.remarks += [fault for fault in faults if fault.line or fault.file != file]
        # A site stays in its line, which would otherwise be rated or melted without it.
        key = "circuit" if "circuit" in model.model_fields else "line"
        stub = {key: _circuit(key, [under, table, *(row.values for row in own)])}
        sites.periods[name] = [Period(ALWAYS, model.model_validate(stub))]
    return sites


def _overruled(name: str, route: Route, tables: list[dict[str, Any]]) -> list[Remark]:
    keys = [k for k, v in route.values.items() if any(each.get(k, v) != v for each in tables)]
    text = tr(
        "{name}: {keys} is set otherwise for it, and that counts", name=name, keys=", ".join(keys)
    )
    return [Remark(route.file, None, text, refused=False)] if keys else []


class _SiteReader(Generic[Site]):
    def __init__(
        self, name: str, model: type[Site], table: dict[str, Any], file: str, register: Register
    ) -> None:
        self._name, self._model, self._table, self._file = name, model, table, file
        self._register = register

    def periods(
        self, rows: list[Entry], under: dict[str, Any], over: dict[str, Any]
    ) -> list[Period[Site]]:
        """An empty cell keeps the value of the period before. A route gives `under` and `over`."""
        by_start: dict[float, list[Entry]] = {ALWAYS: []}
        for row in sorted(rows, key=lambda row: row.start):
            self._refuse_clash(row, by_start.setdefault(row.start, []))
            by_start[row.start].append(row)
        values, periods = dict(self._table), []
        for start, together in by_start.items():
            for row in together:
                values |= row.values
            given = {key: value for key, value in values.items() if value is not None}
            periods.append(Period(start, self._checked(under | given | over, together)))
        return changes(periods, frozenset())

    def _refuse_clash(self, row: Entry, together: list[Entry]) -> None:
        if twice := [key for key in self._table if key in row.values]:
            cause = tr(
                "{name}: {keys} is set here and in {file}; keep one",
                name=self._name,
                keys=", ".join(twice),
                file=self._file,
            )
            raise Refused(cause, row.line, row.file)
        for other in together[-20:]:
            for key in (k for k, v in row.values.items() if other.values.get(k, v) != v):
                cause = tr(
                    "{name}: {key} differs from {file}, line {line}. If it changed, give the "
                    "date in a column named from",
                    name=self._name,
                    key=key,
                    file=other.file,
                    line=other.line,
                )
                raise Refused(cause, row.line, row.file)

    def _checked(self, values: dict[str, Any], rows: list[Entry]) -> Site:
        conductor, keys = values.get("conductor"), {"conductor"}
        own = self._own_conductor(conductor)
        if isinstance(own, str):
            cause = f"{self._name}.conductor = {conductor!r}: {own}"
        else:
            try:
                return self._model.model_validate(values | {"conductor": own} if own else values)
            except ValidationError as error:
                cause = "; ".join(describe(fault, self._name) for fault in error.errors())
                keys = {str(fault["loc"][0]) for fault in error.errors() if fault["loc"]}
            if "conductor" in keys and isinstance(conductor, str):
                cause += self._suggestion(conductor)
        blamed = [row for row in rows if not keys or keys & row.values.keys()]
        raise Refused(cause, blamed[0].line, blamed[0].file) if blamed else Refused(cause)

    def _own_conductor(self, name: Any) -> Wire | str | None:
        """The register's conductor of this name, or why it cannot be known."""
        if not isinstance(name, str):
            return None
        own = self._register.conductors.get(name_key(name)) if self._register.conductors else None
        if isinstance(own, Remark):
            return tr("see {remark}", remark=own)
        return own or self._register.unreadable.get("conductors")

    def _suggestion(self, conductor: str) -> str:
        names = {name_key(row.name): row for row in self._register.rows.get("conductors", ())}
        close = [names[name] for name in get_close_matches(name_key(conductor), names, 1, 0.75)]
        return f". {close[0].file} has {close[0].name!r}" if close else ""


def _circuit(name: str, tables: Iterable[dict[str, Any]]) -> str | None:
    """A site's latest circuit or line, even if that key was misspelt or left unquoted."""
    circuit = None
    for table in tables:
        keys = get_close_matches(name, [key.lower() for key in table], n=1, cutoff=0.7)
        circuit = next((str(v) for k, v in table.items() if k.lower() in keys and v), circuit)
    return circuit
