"""Reading register/: the rows of sites, conductors and equipment, and the operator's log."""

# ruff: noqa: SIM905

import math
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError
from pydantic.fields import FieldInfo

from spanwatch.conductors import Conductor, from_table, name_key
from spanwatch.errors import Refused
from spanwatch.exports.columns.units import compact
from spanwatch.exports.files import stem
from spanwatch.exports.problems import quote
from spanwatch.exports.rows.naming import one_spelling
from spanwatch.language import tr
from spanwatch.register.cells import Bad, Moment, read_times, read_values
from spanwatch.register.columns import FROM, NAME, PHASE, TO, Headers, own_unit
from spanwatch.register.sheets import Sheet, read_sheets
from spanwatch.settings.base import describe
from spanwatch.settings.equipment import EquipmentRow
from spanwatch.settings.icing import TerminalSettings
from spanwatch.settings.periods import ALWAYS, Action, Logged
from spanwatch.settings.project import Settings
from spanwatch.settings.sites import Entry, Register, Remark
from spanwatch.settings.thermal import StationSettings

_RESISTANCES = dict.fromkeys(
    (f"resistance_{celsius}c_ohm_km" for celsius in range(301)),
    FieldInfo(annotation=float),
)
_FIELDS: dict[str, Mapping[str, FieldInfo]] = {
    "terminals": TerminalSettings.model_fields,
    "stations": {k: v for k, v in StationSettings.model_fields.items() if k != "equipment"},
    "equipment": {"circuit": FieldInfo(annotation=str)} | EquipmentRow.model_fields,
    "conductors": _RESISTANCES
    | {k: v for k, v in Conductor.model_fields.items() if "ohm" not in k},
    "log": dict.fromkeys(("action", "type", "note"), FieldInfo(annotation=str)),
}
_TERMINAL = "terminal terminal_id terminal_name 终端 终端编号 tower 杆塔 杆塔号".split()
_STATION = "station station_id station_name 站点".split()
_HEADERS = {
    "terminals": Headers([*_TERMINAL, "site", NAME], [PHASE, FROM, *_FIELDS["terminals"]]),
    "stations": Headers([*_STATION, "site", NAME], [FROM, *_FIELDS["stations"]]),
    "conductors": Headers(
        [NAME, "conductor", "conductor_name", "code_word", "code_name", "型号"],
        _FIELDS["conductors"],
    ),
    "equipment": Headers([NAME, "equipment", "element", "device"], _FIELDS["equipment"]),
    "log": Headers(["site", *_TERMINAL, *_STATION, NAME], [PHASE, FROM, TO, *_FIELDS["log"]]),
}
_TOTALS = ("total", "totals", "sum", "合计", "总计")
_ACTIONS: dict[str, Action] = {
    **{action: action for action in get_args(Action)},
    **dict.fromkeys(("deice", "deicing", "melted", "融冰", "除冰"), "deiced"),
    **dict.fromkeys(("icefree", "无冰"), "bare"),
    **dict.fromkeys(("merge", "合并"), "join"),
    **dict.fromkeys(("rejected", "剔除"), "reject"),
    "excluded": "exclude",
    "拆分": "split",
}
_TYPES = {
    spelling: kind
    for number, kind in enumerate(("I", "II", "III", "IV", "V", "VI"), 1)
    for spelling in (kind.lower(), str(number))
}


def read_register(root: Path, files: tuple[tuple[str, str], ...], settings: Settings) -> Register:
    """Read what `register_files` lists, in the zone, date order and encoding of the settings."""
    register = Register(files)
    for file, _ in files:
        kind = stem(file).casefold()
        spellings = {kind, f"{kind}s", kind.removesuffix("s")}
        kind = next(iter(spellings & _HEADERS.keys()), kind)
        if kind not in _HEADERS:
            names = ", ".join([*_HEADERS, "routes"])
            cause = tr("was not read: the register's files are named {names}", names=names)
            register.remarks.append(Remark(file, None, cause))
            continue
        try:
            sheets = read_sheets(root, file, _HEADERS[kind], settings.encoding, register.remarks)
        except Refused as refusal:
            register.remarks.append(Remark(file, refusal.line, refusal.cause))
            register.unreadable[kind] = str(register.remarks[-1])
            continue
        for sheet in sheets:
            rows = _entries(file, sheet, _FIELDS[kind], settings, register.remarks)
            register.rows.setdefault(kind, []).extend(rows)
    _add_conductors(register)
    register.remarks += _mixed_voltages(register.rows.get("stations", []))
    register.rows["log"] = list(_add_log(register))
    register.rows = {kind: rows for kind, rows in register.rows.items() if rows}
    return register


def _entries(
    file: str,
    sheet: Sheet,
    fields: Mapping[str, FieldInfo],
    settings: Settings,
    remarks: list[Remark],
) -> Iterator[Entry]:
    meanings: dict[str, dict[str, Any]] = read_values(sheet, fields) | read_times(sheet, settings)
    columns = [(key, sheet.cells[key], each) for key, each in meanings.items() if each]
    for key, _, _ in columns:
        if (unit := own_unit(key)) and not (sheet.columns[key].unit or sheet.columns[key].odd):
            header = quote(sheet.columns[key].header)
            text = tr("assumed: {header} is {key}, in {unit}", header=header, key=key, unit=unit)
            remarks.append(Remark(file, None, text, False))
    listed = zip(sheet.rows, sheet.cells.get("circuit", ()), strict=False)
    circuits = {circuit for row, circuit in listed if circuit and row.line not in sheet.misfits}
    phases = sheet.cells.get(PHASE) or [""] * len(sheet.rows)
    for index, (row, name) in enumerate(zip(sheet.rows, sheet.cells[NAME], strict=True)):
        values = {key: each[cells[index]] for key, cells, each in columns if cells[index] in each}
        if name.casefold() in _TOTALS or not (values or any(row.cells[1:])):
            text = tr("{name} sets nothing", name=quote(name or row.cells[0]))
            remarks.append(Remark(file, row.line, text, False))
            continue
        faults = [value.cause for value in values.values() if isinstance(value, Bad)]
        if row.line in sheet.misfits:
            faults = [sheet.misfits[row.line]]
            # Wherever its circuit has slipped to, that must not be rated without this station.
            values["circuit"] = next((cell for cell in row.cells if cell in circuits), None)
        if not name and not values:
            continue
        name = "/".join(map(one_spelling, filter(None, (name, name and phases[index]))))
        fault = f"{name}: {'; '.join(faults)}" if faults else None
        if not name:
            name, fault = f"{file}, line {row.line}", f"{sheet.columns[NAME].header} is empty"
        start = values.pop(FROM, None)
        if "action" in fields and isinstance(start, Moment):
            values[TO] = _end(start, values.get(TO), values.get("action"), sheet)
        start_s = start.time if isinstance(start, Moment) else ALWAYS
        yield Entry(file, row.line, name, start_s, values, fault and sheet.where + fault)


def _end(start: Moment, end: Moment | Bad | None, action: str | None, sheet: Sheet) -> float:
    """The last moment of a row of the log. A date stands for its whole day."""
    if not isinstance(end, Moment):
        if _ACTIONS.get(compact(action or "")) == "exclude":
            return math.inf
        end = start
    # A workbook does not tell midnight from a date, but a start with a time of day does.
    midnight = sheet.separator is None and start.day_end is None and end.time > start.time
    return end.time if end.day_end is None or midnight else end.day_end - 0.001


def _mixed_voltages(stations: list[Entry]) -> Iterator[Remark]:
    """A circuit has one voltage, so these are most likely several lines that share a number."""
    voltages: dict[tuple[str, float], float] = {}
    for row in stations:
        circuit, kv = row.values.get("circuit"), row.values.get("voltage_kv")
        if circuit and kv and not row.fault and voltages.setdefault((circuit, row.start), kv) != kv:
            question = tr(
                "is circuit {circuit} one line? It has both {first:g} and {second:g} kV, and gets "
                "the lowest rating of all its stations. Give each line a name of its own",
                circuit=quote(circuit),
                first=voltages[circuit, row.start],
                second=kv,
            )
            yield Remark(row.file, row.line, question, False)


def _add_conductors(register: Register) -> None:
    for row in register.rows.get("conductors", ()):
        fault, name = row.fault, name_key(row.name)
        try:
            if not fault:
                conductor = from_table({k: v for k, v in row.values.items() if v is not None})
                if register.conductors.setdefault(name, conductor) != conductor:
                    fault = tr(
                        "{name} is also on an earlier line, with other properties", name=row.name
                    )
        except ValidationError as error:
            fault = "; ".join(describe(each, row.name) for each in error.errors())
        if fault:
            register.remarks.append(Remark(row.file, row.line, fault))
            register.conductors[name] = register.remarks[-1]


def _action(values: Mapping[str, Any]) -> tuple[Action | None, str | None]:
    """A row's action and its type, which follows the word, has a column or starts the note."""
    action, column, note = (str(values.get(key) or "") for key in ("action", "type", "note"))
    typed = re.fullmatch(r"(?:type|类型)(.*)", compact(action))
    if not typed:
        return _ACTIONS.get(compact(action)), None
    # "I think that..." names no type, so in a note the type must stand by itself.
    given = typed[1] or column or re.split(r"[:;,.(：；，（]| - ", note)[0]
    return "type", _TYPES.get(compact(given).removeprefix("type"))


def _add_log(register: Register) -> Iterator[Entry]:
    """The rows that can be used. A bad one fails no site, since that would stop its warnings."""
    for row in register.rows.get("log", ()):
        written = row.values.get("action") or ""
        (action, kind), fault = _action(row.values), row.fault
        if not fault and not action:
            fault = tr(
                "{name}: action = {written} is not deiced, bare or exclude, nor split, join, "
                "reject or type",
                name=row.name,
                written=quote(written),
            )
        elif not fault and action == "type" and not kind:
            fault = tr(
                "{name}: give a type from I to VI, as in the action `type IV`", name=row.name
            )
        elif not fault and row.start == ALWAYS:
            fault = tr("{name}: from is empty", name=row.name)
        elif not fault and row.values[TO] < row.start:
            fault = tr("{name}: to is before from", name=row.name)
        if fault or not action:
            register.remarks.append(Remark(row.file, row.line, str(fault)))
            continue
        logged = Logged(action, row.start, row.values[TO], row.values.get("note") or "", kind)
        register.log.setdefault(row.name, []).append(logged)
        yield row._replace(values=logged._asdict())
