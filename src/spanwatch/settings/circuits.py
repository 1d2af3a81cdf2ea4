"""Which line each piece of equipment is in. A slip in a circuit's name frees no line from it."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher, get_close_matches
from typing import NamedTuple

from pydantic import ValidationError

from spanwatch.language import tr
from spanwatch.settings.base import describe
from spanwatch.settings.equipment import Equipment, EquipmentRow
from spanwatch.settings.periods import ALWAYS, Period
from spanwatch.settings.routes import Route
from spanwatch.settings.sites import Entry, Register, Remark, Sites
from spanwatch.settings.slips import Stations
from spanwatch.settings.thermal import StationSettings
from spanwatch.wording import some_of

_AS_LIKELY = 0.1  # Names this near to the best match, on difflib's scale of 0 to 1, count too.


class _Listed(NamedTuple):
    """Equipment with its circuit as written. `equipment` is None if `remark` refuses it."""

    circuit: str | None
    name: str
    equipment: Equipment | None
    remark: Remark


def circuit_names(stations: Stations, routes: Mapping[str, Route]) -> dict[str, str]:
    """Each circuit by its `circuit_key`, and by those of its routes' names.

    Circuits that differ only in case or punctuation take the name that most spans use.
    """
    sites = [site for periods in stations.values() for _, site in periods]
    used = Counter(site.circuit for site in sites if not site.is_equipment)
    written = {site.circuit for site in sites if site.circuit}
    usual = {
        circuit_key(name): name for name in sorted(written, key=lambda name: (used[name], name))
    }
    routed = {
        circuit_key(route.name): stations[name][-1].site.circuit for name, route in routes.items()
    }
    own = {circuit_key(stations[name][-1].site.circuit or "") for name in routes}
    return usual | {
        key: usual[circuit_key(to)] for key, to in routed.items() if to and key not in own
    }


def add_equipment(
    sites: Sites[StationSettings],
    register: Register,
    file: str,
    circuit_of: Callable[[str], str],
    with_terminals: Iterable[str],
) -> dict[str, Sequence[Equipment] | str]:
    """Give each span its line's equipment. A span whose equipment cannot be read is wrong.

    Returns each line's equipment, or why it cannot be read, by `circuit_key`. That includes the
    lines `with_terminals`, whose melting current it limits.
    """
    lines = _Lines(sites.periods)
    unrated = (line for line in with_terminals if circuit_key(line) not in lines.names)
    others = _Lines({line: [Period(ALWAYS, StationSettings(circuit=line))] for line in unrated})
    names = lines.names | others.names
    by_line, faults = defaultdict(list), {}
    if "equipment" in register.unreadable:
        faults = dict.fromkeys(names, register.unreadable["equipment"])
    for circuit, name, equipment, remark in (*_registered(register), *lines.strays(file)):
        own = circuit_key(circuit_of(circuit)) if circuit else ""
        keys = [own] if own in lines.names else lines.likely(circuit, name)
        if own not in lines.names:
            keys += [own] if own in others.names else others.likely(circuit, name)
        if keys != [own]:
            held = some_of([names[key] for key in keys]) if keys else tr("no line")
            cause = tr("it has no circuit")
            if circuit:
                cause = tr("no span is in its circuit {circuit!r}", circuit=circuit)
            question = tr(
                "{name}: {cause}, so it limits {lines} until that is settled",
                name=name,
                cause=cause,
                lines=held,
            )
            sites.remarks.append(remark._replace(problem=question, refused=False))
        if equipment:
            for key in keys:
                by_line[key].append(equipment)
        else:
            sites.remarks.append(remark)
            faults |= dict.fromkeys(keys, str(remark))
    if not (by_line or faults):
        return {}
    for name, periods in sites.periods.items():
        ours = []
        for start, site in periods:
            key = circuit_key(site.circuit or name)
            if key in faults:
                sites.wrong.setdefault(name, faults[key])
            listed = (*site.equipment, *by_line[key])
            ours.append(Period(start, site.model_copy(update={"equipment": listed})))
        stub = [Period(ALWAYS, StationSettings(circuit=periods[-1].site.circuit))]
        sites.periods[name] = stub if name in sites.wrong else ours
    return {**by_line, **faults}


class _Lines:
    """The circuits that have spans, and the spans that are in no circuit, by `circuit_key`."""

    def __init__(self, stations: Stations) -> None:
        self._sites = [(name, site) for name, periods in stations.items() for _, site in periods]
        spans = [(name, site.circuit) for name, site in self._sites if not site.is_equipment]
        self.names = {circuit_key(circuit or name): circuit or name for name, circuit in spans}
        self._circuits = {circuit for _, circuit in spans if circuit}
        self._alone = list(
            dict.fromkeys(circuit_key(name) for name, circuit in spans if not circuit)
        )

    def strays(self, file: str) -> Iterator[_Listed]:
        """The stations that stand for equipment, and share their circuit with no span."""
        for name, site in self._sites:
            if site.is_equipment and site.equipment_limit_a and site.circuit not in self._circuits:
                equipment = Equipment.fixed(name, site.equipment_limit_a)
                yield _Listed(site.circuit, name, equipment, Remark(file, None, ""))

    def likely(self, circuit: str | None, name: str) -> list[str]:
        """The lines whose names are most like the circuit's, or are in the equipment's own.

        Failing that, it may be in any span that has no circuit or, if it has none, in any line.
        """
        written = circuit_key(circuit or "")
        close = get_close_matches(written, self.names, len(self.names) or 1)
        likeness = {key: SequenceMatcher(None, key, written).ratio() for key in close}
        alike = [key for key in close if likeness[key] >= likeness[close[0]] - _AS_LIKELY]
        named = [key for key in self.names if len(key) > 2 and key in circuit_key(name)]
        found = list(dict.fromkeys([*alike, *named]))
        return found or (self._alone if circuit else list(self.names))


def _registered(register: Register) -> Iterator[_Listed]:
    """A blank circuit is that of the row above, if the name is the same, as under a merged cell."""
    tables: dict[tuple[str, str], list[Entry]] = defaultdict(list)
    circuit, name = "", ""
    for row in register.rows.get("equipment", ()):
        written = row.values.get("circuit")
        circuit = circuit_key(written) if written else circuit if row.name == name else ""
        name = row.name
        tables[circuit, name].append(row)
    return (_table(rows) for rows in tables.values())


def _table(rows: Sequence[Entry]) -> _Listed:
    first = rows[0]
    faulty = [Remark(row.file, row.line, row.fault) for row in rows if row.fault]
    equipment, remark = None, Remark(first.file, first.line, "")
    if faulty:
        remark = faulty[0]
    else:
        try:
            keys = EquipmentRow.model_fields
            cells = [{k: v for k in keys if (v := row.values.get(k)) is not None} for row in rows]
            equipment = Equipment.model_validate({"name": first.name, "rows": cells})
        except ValidationError as error:
            fault = error.errors()[0]
            row = rows[int(fault["loc"][1])] if fault["loc"] else first
            fault["loc"] = fault["loc"][2:]
            remark = Remark(row.file, row.line, describe(fault, first.name))
    return _Listed(first.values.get("circuit"), first.name, equipment, remark)


def circuit_key(name: str) -> str:
    """A name without its case, spaces and punctuation, but 1-1 stays apart from 11."""
    numbers_apart = re.sub(r"(?<=\d)[\W_]+(?=\d)", "/", name.casefold())
    return re.sub(r"(?<!\d)[\W_]+|[\W_]+(?!\d)", "", numbers_apart) or name
