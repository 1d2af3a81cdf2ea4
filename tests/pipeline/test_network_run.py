"""A register and a forecast, through a run, to the export and to a mock of a TROLIE server."""

import json
import shutil
import time

import numpy as np
import openpyxl
import pandas as pd
import pytest

from pipeline.projects import cli, compute, put, refresh, rows
from spanwatch.assets import circuits, forecast_ratings
from spanwatch.pipelines.definitions import defs
from spanwatch.simulation.line import simulate
from spanwatch.simulation.line_network import register, write_network
from spanwatch.trolie.client import CLIENT_ID, CLIENT_SECRET
from trolie.server import CLIENT, SECRET, checked, limits, status, trolie

ISSUED = pd.Timestamp.now("UTC").floor("h")
SETTINGS = """timezone = "America/Chicago"
[thermal]
emergency_minutes = [15, 45]
[stations.breaker]
circuit = "Line 00001"
equipment_limit_a = 700
[stations."=far"]
conductor = "Drake"
max_temp_c = 80
latitude = 10
longitude = 10
[stations.hot]
conductor = "Drake"
max_temp_c = 30
voltage_kv = 138
latitude = 47.7
longitude = 10.4
[stations.unknown]
circuit = "Line 00003"
[trolie]
emergency_names = ["ste", "lte"]
"""
OFFERED = ["=far", "Line 00001", "Line 00002", "hot"]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    root = tmp_path_factory.mktemp("network")
    write_network(root, 6, ISSUED, hours=48)
    (root / "spanwatch.toml").write_text(SETTINGS)
    (root / "register/equipment.csv").write_text("circuit,name,rating_a\nLine 00001,trap,710\n")
    assert cli("run", root) == 0
    return root


@pytest.fixture
def root(built, tmp_path):
    return shutil.copytree(built, tmp_path / "copy", ignore=shutil.ignore_patterns("dagster"))


def export(root, capsys, kind, *options):
    capsys.readouterr()
    assert cli("export", root, f"trolie-{kind}", *options) == 0
    said = capsys.readouterr()
    return checked(json.loads(said.out)), said.err


def circuit_hours(root, circuit):
    query = f"""SELECT floor(rating_a), floor(emergency_15min_a), floor(emergency_60min_a)
                FROM thermal_circuit_ratings WHERE circuit = '{circuit}' AND forecast
                ORDER BY time"""
    return [list(row) for row in rows(root, query)]


def test_a_circuit_has_the_lowest_of_its_stations_hours(built):
    lowest = """SELECT least(min(rating_a), {}) FROM thermal_forecast_ratings
                WHERE station IN {} GROUP BY time ORDER BY time"""
    for circuit, limit, stations in [
        (1, 700, ("S00001", "S00002")),
        (2, 1e9, ("S00003", "S00004")),
    ]:
        own = f"FROM thermal_circuit_ratings WHERE circuit = 'Line 0000{circuit}'"
        assert rows(built, f"SELECT rating_a {own} ORDER BY time") == rows(
            built, lowest.format(limit, stations)
        )
    named = """SELECT DISTINCT limited_by, limit_kind, limiting_element
               FROM thermal_circuit_ratings WHERE rating_a = 700"""
    assert rows(built, named) == [("breaker", "equipment", "breaker")]
    assert rows(built, "FROM thermal_circuit_ratings WHERE next_element = 'trap'")
    assert not circuit_hours(built, "Line 00003")
    troubled = "SELECT station FROM thermal_network WHERE trouble NOTNULL ORDER BY 1"
    assert rows(built, troubled) == [("=far",), ("unknown",)]
    assert 'data-source="thermal_circuit_ratings"' in (built / "reports/index.html").read_text(
        "utf-8"
    )


def test_no_table_has_a_rating_above_the_circuits_breaker(built):
    for table in ("forecast_ratings", "rating_tables", "seasonal_ratings"):
        highest = f"""SELECT station, max(greatest(rating_a, emergency_5min_a)) FROM thermal_{table}
                      GROUP BY 1"""
        amperes = dict(rows(built, highest))
        assert amperes["S00001"] == amperes["S00002"] == 700 < amperes["S00003"]


def test_the_seasonal_proposal_has_the_tables_daytime_ratings(built, capsys):
    assert cli("export", built, "trolie-seasonal") == 0
    offered = {
        rated["resource-id"]: [limits(period)[0][1] for period in rated["periods"]]
        for rated in json.loads(capsys.readouterr().out)["ratings"]
    }
    lowest = """SELECT floor(min(rating_a)) FROM thermal_seasonal_ratings
                WHERE station IN ('S00001', 'S00002') GROUP BY starts, ends"""
    assert list(offered) == OFFERED
    assert [(amperes,) for amperes in offered["Line 00001"]] == rows(built, lowest)


def test_the_forecast_proposal_has_the_tables_ratings_and_then_the_fallback(built, capsys):
    values, said = export(built, capsys, "forecast", "--begins", ISSUED.isoformat())
    assert list(values) == OFFERED
    assert values["Line 00002"][:48] == circuit_hours(built, "Line 00002")
    ((fallback,),) = rows(
        built, "SELECT floor(min(fallback_a)) FROM thermal_circuit_ratings WHERE circuit LIKE '%2'"
    )
    assert values["Line 00002"][48:] == [[fallback] * 3] * 192
    assert values["hot"][-1] == [1, 1, 1]
    assert "lacks conductor or max_temp_c: Line 00003" in said
    assert "does not allow 0: hot" in said


def test_real_time_ratings_are_this_hours_and_in_mva_need_a_voltage(root, capsys, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: ISSUED.timestamp() + 5400)
    amperes, _ = export(root, capsys, "realtime")
    assert amperes["Line 00002"] == circuit_hours(root, "Line 00002")[1:2]
    (root / "spanwatch.toml").write_text(SETTINGS + 'unit = "MVA"\n')
    mva, said = export(root, capsys, "realtime")
    assert mva["Line 00002"][0] == pytest.approx(
        np.sqrt(3) * 0.23 * np.array(amperes["Line 00002"][0]), abs=0.5
    )
    assert "needs voltage_kv: =far" in said


def test_an_expired_rating_or_one_under_other_settings_is_not_offered(root, capsys, monkeypatch):
    lowest = min(circuit_hours(root, "Line 00002"))[0]
    monkeypatch.setattr(time, "time", lambda: ISSUED.timestamp() + 49 * 3600)
    values, said = export(root, capsys, "realtime")
    assert max(values["Line 00002"][0]) < lowest
    assert "Offered at the fallback" in said
    put(root, "register/stations.csv", register(6).assign(max_temp_c=50))
    values, said = export(root, capsys, "forecast")
    assert list(values) == ["=far", "hot"]  # which are not in the register
    assert "present settings" in said


def test_the_tables_go_to_excel_with_text_as_text(built, tmp_path):
    assert cli("export", built, "rating-tables", "--output", tmp_path / "t.xlsx") == 0
    by_air, seasons = openpyxl.load_workbook(tmp_path / "t.xlsx")
    assert (by_air.max_row, seasons.max_row) == (1 + 8 * 78, 1 + 8 * 8)
    assert (by_air["A2"].value, by_air["A2"].data_type) == ("=far", "s")


def test_stations_come_and_go_and_gain_logs_with_no_row_left_or_doubled(root, capsys, monkeypatch):
    for module in forecast_ratings, circuits:
        monkeypatch.setattr(module, "AT_ONCE", 2)
    put(root, "register/stations.csv", register(6)[1:5])
    log = simulate(0.2).raw.drop(columns="conductor_temp_c")
    log["time"] += pd.Timestamp.now("UTC").floor("min") - log["time"].iloc[-1]
    put(root, "thermal/S00003/log.csv", log)
    refresh(root)
    stations = ["=far", "S00002", "S00003", "S00004", "S00005", "hot"]
    for table, count in [("thermal_forecast_ratings", 48), ("thermal_rating_tables", 78)]:
        counted = rows(root, f"SELECT station, count(*) FROM {table} GROUP BY 1 ORDER BY 1")
        assert counted == [(station, count) for station in stations]
    assert [len(circuit_hours(root, f"Line 0000{n}")) for n in (1, 2, 3)] == [48, 48, 0]
    newest = "SELECT arg_max((floor(rating_a), limit_kind), time) FROM thermal_circuit_ratings"
    (((rating, kind),),) = rows(root, f"{newest} WHERE NOT forecast")
    assert (export(root, capsys, "realtime")[0]["Line 00002"][0][0], kind) == (rating, "span")
    put(root, "thermal/S00003/more.csv", log[:5].assign(time=log["time"] - pd.Timedelta("5min")))
    redone = compute(root)
    assert "thermal_rating_tables" not in redone
    assert redone.get("thermal_forecast_ratings", 0) <= 1  # only the station with logs


@pytest.fixture
def server(root, monkeypatch):
    monkeypatch.setenv(CLIENT_ID, CLIENT)
    monkeypatch.setenv(CLIENT_SECRET, SECRET)
    monkeypatch.setenv("SPANWATCH_PROJECT", str(root))
    with trolie() as server:
        text = SETTINGS.replace('[stations.unknown]\ncircuit = "Line 00003"\n', "")
        addresses = f'url = "{server.address}/api"\ntoken_url = "{server.address}/token"\n'
        (root / "spanwatch.toml").write_text(f'{text}provider = "UTIL"\n{addresses}')
        compute(root)
        server.clock = ISSUED.timestamp() + 600
        monkeypatch.setattr(time, "time", lambda: server.clock)
        server.now = lambda: pd.Timestamp(server.clock, unit="s", tz="UTC")
        yield server


def round_passes(server, minutes_later=0):
    server.clock += 60 * minutes_later
    run = defs.resolve_job_def("submit_ratings").execute_in_process()
    (check,) = run.get_asset_check_evaluations()
    return check.passed


def test_the_daemons_rounds_send_what_is_due_and_record_what_changes(root, server):
    assert defs.resolve_schedule_def("submit_ratings").cron_schedule == "*/5 * * * *"
    assert [round_passes(server, minutes) for minutes in (0, 5, 55)] == [True] * 3
    kinds = [kind for kind, *_ in server.taken]
    assert kinds == ["realtime", "forecast", "realtime", "realtime", "forecast"]
    recorded = rows(
        root,
        """SELECT continuous, emergency[2] FROM trolie_ratings
           WHERE resource = 'Line 00002' AND kind = 'forecast'""",
    )
    ((continuous, emergency),) = recorded  # the second proposal only moved on by an hour
    for passed, (*_, values) in enumerate(server.taken[1::3]):
        hours = np.minimum(np.arange(240) + passed, len(continuous) - 1)
        assert [[continuous[h], emergency[h]] for h in hours] == [
            hour[::2] for hour in values["Line 00002"]
        ]
    assert rows(root, "SELECT count(*), max(status) FROM trolie_submissions") == [(5, 202)]
    stored = b"".join(path.read_bytes() for path in root.rglob("*") if path.is_file())
    assert not any(secret.encode() in stored for secret in (SECRET, *server.tokens))


def test_each_failure_fails_the_check_until_it_is_over(root, server, capsys):
    taken = 202, status()
    server.script = [taken, (202, status([("hot", "too low")]))]
    assert not round_passes(server)
    assert not round_passes(server, 5)
    assert server.requests == 3
    server.script = [taken, (409, {"type": "about:blank", "title": "Closed"})]
    assert not round_passes(server, 55)
    assert round_passes(server, 5)  # the window has opened meanwhile
    assert server.requests == 7
    server.script = [(429, None, {"Retry-After": "600"})]
    assert not round_passes(server, 55)
    assert not round_passes(server, 5)
    assert server.requests == 8
    assert round_passes(server, 6)
    server.script = [(500,)]
    assert cli("export", root, "trolie-realtime", "--submit") == 1
    cli("status", root)
    assert "status 500" in capsys.readouterr().out
