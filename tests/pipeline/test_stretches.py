"""Rows that are replaced a stretch at a time."""

from dataclasses import replace

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from pipeline.projects import make, rows
from spanwatch.clocks.zones import DAY_S
from spanwatch.outcome import Outcome
from spanwatch.pipelines.jobs import RULES
from spanwatch.resources.project import Project
from spanwatch.resources.results import Result, commit
from spanwatch.resources.staleness import Need
from spanwatch.resources.state import State
from spanwatch.resources.update import Update
from spanwatch.stretches import Stretch, day_checksums, to_redo


def hourly(days):
    times = pd.date_range("2024-01-01", periods=24 * days, freq="h", tz="UTC")
    return pd.DataFrame({"time": times, "current_a": np.arange(len(times), dtype=float)})


@given(st.integers(0, 71), st.integers(0, 71))
def test_a_change_shows_in_the_checksum_of_its_own_day_alone(row, other):
    frame = hourly(3)
    changed = frame.assign(air_temp_c=np.nan)
    assert day_checksums(changed) == day_checksums(frame)
    changed.loc[[row, other], "current_a"] = [other, row] if row != other else np.nan
    pairs = zip(day_checksums(frame).values(), day_checksums(changed).values(), strict=True)
    assert {day for day, (a, b) in enumerate(pairs) if a != b} == {row // 24, other // 24}


def test_only_the_rows_of_changed_stretches_are_replaced(tmp_path, monkeypatch):
    table = "thermal_readings"
    rule = replace(RULES[table], by_stretch=(table,), needs=lambda _: dict.fromkeys("ab", Need("")))
    monkeypatch.setitem(RULES, table, rule)
    project = Project(make(tmp_path, []))

    def store(station, frame, force=False):
        state = State(project)
        stored = Update(rule, state, state.settings, map, force).stretches([station])[station]
        wanted = [Stretch(day, day + DAY_S, sum_) for day, sum_ in day_checksums(frame).items()]
        redone = to_redo(stored, wanted)
        days = [stretch.start for stretch in redone if stretch.fingerprint]
        new = frame[frame["time"].dt.floor("D").map(pd.Timestamp.timestamp).isin(days)]
        outcome = Outcome({table: new.assign(station=station)})
        commit(rule, state, {station: Result(outcome, redone=redone)})
        sql = f"SELECT current_a FROM {table} WHERE station = ? ORDER BY time"
        assert [a for (a,) in rows(tmp_path, sql, [station])] == frame["current_a"].tolist()
        return len(days)

    assert (store("a", hourly(3)), store("b", hourly(3))) == (3, 3)
    assert store("a", hourly(4).iloc[:80]) == 1
    assert store("a", hourly(4).replace(30.0, 1.0)) == 2
    assert store("a", hourly(2).replace(30.0, 1.0)) == 0
    assert store("a", hourly(1), force=True) == 1
    assert rows(tmp_path, "SELECT key, count(*) FROM stretches GROUP BY 1 ORDER BY 1") == [
        ("a", 1),
        ("b", 3),
    ]
    assert rows(tmp_path, f"SELECT count(*) FROM {table} WHERE station = 'b'") == [(72,)]
