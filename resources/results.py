"""What an asset makes of one key, and the transaction that stores it with its fingerprint."""

import json
import time
import traceback
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from spanwatch.disk import is_disk_full, write_whole
from spanwatch.errors import Refused, SettingsError, SpanwatchError
from spanwatch.fingerprints import digest
from spanwatch.outcome import Outcome
from spanwatch.resources.locks import Busy
from spanwatch.resources.session import Session
from spanwatch.resources.staleness import RULES, Rule, plan
from spanwatch.resources.state import State
from spanwatch.resources.stretches import replace_stretches
from spanwatch.stretches import Stretch
from spanwatch.tables.catalogue import TABLES

T = TypeVar("T")


@dataclass
class Result:
    outcome: Outcome = field(default_factory=Outcome)
    facts: dict[str, Any] = field(default_factory=dict)  # for planning later assets
    files: list[str] = field(default_factory=list)  # stale if one is missing
    problems: list[tuple[str, int | None, str]] = field(default_factory=list)
    shown: dict[str, Any] = field(default_factory=dict)  # figures for the UI
    plots: dict[str, bytes] = field(default_factory=dict)  # SVGs for the UI
    write: Callable[[Session], object] | None = None  # in the transaction, before the inserts
    redone: list[Stretch] | None = None  # by default, all of the key's rows are replaced
    changed: list[tuple[float, float]] | None = None  # the times of `redone` whose rows differ


@dataclass(frozen=True)
class Fault:
    """Why one key has no new result. It is `final` if the same input would fail again."""

    error: str
    final: bool = False
    file: str | None = None
    line: int | None = None
    traceback: str | None = None  # of a bug


class Superseded(Exception):
    """A key's inputs changed after it was planned. Nothing is stored, and it stays stale."""


SUPERSEDED = Fault("its inputs changed while it was being computed")


def attempt(function: Callable[..., T], arguments: tuple[Any, ...] | Fault) -> T | Fault:
    """Work on one key, so that its failure does not stop the others."""
    if isinstance(arguments, Fault):
        return arguments
    try:
        return function(*arguments)
    except Refused as refusal:
        return Fault(refusal.cause, True, refusal.file, refusal.line)
    except Exception as error:
        return fault_of(error)


def stops_everything(error: Exception) -> bool:
    return isinstance(error, Busy | SettingsError) or is_disk_full(error)


def fault_of(error: Exception) -> Fault:
    """A fault worth another try. An error that would stop every other asset too is raised."""
    if stops_everything(error):
        raise error
    if isinstance(error, Superseded):
        return SUPERSEDED
    if isinstance(error, SpanwatchError):
        return Fault(str(error))
    lines = traceback.format_exception(error)
    return Fault(f"{type(error).__name__}: {error}", traceback="".join(lines))


def remove_gone(rule: Rule, state: State) -> None:
    """Delete the results of keys that should no longer exist."""
    if keys := plan(rule.name, state).gone:
        with state.project.warehouse.write() as session:
            _clear(session, rule, keys)
        _remove_files(rule, state, keys, keep=set())
        state.project.redone[rule.name] += len(keys)


def commit(rule: Rule, state: State, batch: dict[str, Result | Fault]) -> None:
    """Store some keys' results and faults. `state` is the one that they were planned from."""
    results = {key: result for key, result in batch.items() if isinstance(result, Result)}
    faults = {key: f for key, f in batch.items() if isinstance(f, Fault) and f != SUPERSEDED}
    needs = plan(rule.name, state).needs
    tables: dict[str, list[Any]] = defaultdict(list)
    fingerprints, notes, problems, failures = [], [], [], []
    for key, result in results.items():
        for table, rows in result.outcome.tables.items():
            tables[table].append(rows)
        need, facts = needs[key], _facts(rule, state, key, result)
        fingerprints.append((rule.name, key, need.inputs, need.settings, rule.code_version, facts))
        notes += [(rule.name, key, note) for note in result.outcome.notes]
        problems += [(*problem, False, rule.name, key) for problem in result.problems]
    for key, fault in faults.items():
        final_for = rule.fingerprint(needs[key]) if fault.final else None
        failures.append(
            (rule.name, key, str(Refused(fault.error, fault.line, fault.file)), final_for)
        )
        if fault.file:
            problems.append((fault.file, fault.line, fault.error, True, rule.name, key))
    if undeclared := tables.keys() - {*rule.assets, *rule.adds_to}:
        raise ValueError(f"{rule.name} does not declare that it writes {undeclared}")
    redone = {key: result.redone for key, result in results.items() if result.redone is not None}
    # Even a new key may have rows, from a release in which another asset made its table. Terminals
    # never do, and are too many to look for.
    known = {*state.done[rule.name], *state.failed[rule.name]} if rule.key == "terminal" else batch
    with state.project.warehouse.write() as session:
        _clear(session, rule, [key for key in results if key in known and key not in redone])
        _clear(session, rule, [key for key in redone if key in known], keep=rule.by_stretch)
        replace_stretches(session, rule, redone, {key: results[key].changed for key in redone})
        if faults:
            session.delete("run_failures", step=[rule.name], key=list(faults))
            session.delete("input_problems", step=[rule.name], key=list(faults), refused=[True])
        for result in results.values():
            if result.write:
                result.write(session.only(rule.name, *rule.deps, *rule.assets, *rule.adds_to))
        for table, parts in tables.items():
            session.insert(table, *parts)
        session.insert("fingerprints", fingerprints)
        session.insert("run_notes", notes)
        session.insert("input_problems", problems)
        session.insert("run_failures", failures)
    _remove_files(rule, state, results, keep={f for r in results.values() for f in r.files})
    state.project.redone[rule.name] += len(batch)


def _facts(rule: Rule, state: State, key: str, result: Result) -> str:
    """What is kept beside the fingerprint, so that the UI can show a result without redoing it."""
    plots = {
        title: f".spanwatch/plots/{digest(rule.name, key, title)}.svg" for title in result.plots
    }
    for title, file in plots.items():
        write_whole(state.project.root / file, result.plots[title])
        result.files.append(file)
    notes = {"notes": " ".join(result.outcome.notes)} if result.outcome.notes else {}
    ours: dict[str, Any] = {"files": result.files, "shown": result.shown | notes, "plots": plots}
    if recent := plan(rule.name, state).needs[key].recent:
        ours |= {"recent": recent, "made": time.time()}
    return json.dumps(result.facts | ours, default=lambda number: number.item())


def _clear(session: Session, rule: Rule, keys: list[str], keep: tuple[str, ...] = ()) -> None:
    if not keys:
        return
    tables = {t for t in rule.assets if t in TABLES and not TABLES[t].record} - {*rule.adds_to}
    for table in sorted(tables.difference(keep)):
        session.delete(table, **({rule.key: keys} if rule.key else {}))
    for table in ("fingerprints", "run_notes", "run_failures", "input_problems"):
        session.delete(table, step=[rule.name], key=keys)
    if rule.by_stretch and not keep:  # the rows that other assets added have gone too
        steps = [rule.name, *(r.name for r in RULES.values() if tables & {*r.by_stretch})]
        for table in ("fingerprints", "stretches"):
            session.delete(table, step=steps, key=keys)


def _remove_files(rule: Rule, state: State, keys: Iterable[str], keep: set[str]) -> None:
    """An old model is left for `tidy`, since a run in another lane may be about to load it."""
    for key in keys:
        for file in set(state.fact(rule.name, key, "files") or ()) - keep:
            path = state.project.root / file
            if ".." not in path.parts and file.startswith(("reports/", ".spanwatch/plots/")):
                path.unlink(missing_ok=True)
