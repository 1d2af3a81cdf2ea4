from datetime import UTC, datetime, timedelta

import dagster as dg
import numpy as np
import pandas as pd
import pytest

from alerts import services
from alerts.services import PATHS, SECRET
from pipeline.projects import (
    cli,
    compute,
    export,
    make,
    put,
    rows,
    station_settings,
    update,
    warn,
)
from spanwatch.resources.history import forget
from spanwatch.resources.instance import open_instance
from spanwatch.resources.project import Project

ICED = export("A", [(2, 3, 12), (9, 6, 40)], days=13)
DESIGN = "[terminals.A]\ndesign_thickness_mm = 10\n"


@pytest.fixture
def hook():
    with services.web() as server:
        server.settings = f'[alerts]\nwebhook_url = "http://{server.host}{PATHS["json"]}"\n'
        server.told = lambda: [(w["terminal"], w["event"], w["level"]) for w in server.taken]
        yield server


def iced(name):
    return ICED.assign(terminal=name)


def test_a_warning_is_sent_once_even_if_the_webhook_was_down(tmp_path, hook, capfd, monkeypatch):
    monkeypatch.setenv("SPANWATCH_DEBUG", "1")  # so that every step leaves a line of progress
    root = make(tmp_path, [], hook.settings + DESIGN)
    put(root, "icing/a.csv", ICED.iloc[:-4])
    hook.refuses = lambda body: True
    assert cli("run", root) == 1
    said = "".join(capfd.readouterr())
    assert "status 500" in said
    assert said.index("Sending warnings") < said.index("Plotting records and events")
    page = (root / "reports/index.html").read_text("utf-8")
    assert "1 open warning" in page
    assert "Warnings are not being delivered" in page
    assert rows(root, "SELECT terminal, sent FROM icing_warnings") == [("A", False)]
    with open_instance(Project(root)) as instance:
        for asset, check in [
            ("icing_deliveries", "icing_warnings_are_delivered"),
            ("icing_warnings", "no_icing_warning_is_open"),
        ]:
            key = dg.AssetCheckKey(dg.AssetKey(asset), check)
            assert not instance.get_latest_asset_check_evaluation_record(key).evaluation.passed
    assert SECRET not in said
    for path in root.rglob("*"):
        if path.is_file() and path.name != "spanwatch.toml":
            assert SECRET.encode() not in path.read_bytes(), path

    hook.refuses = lambda body: False
    update(root, "icing")
    put(root, "icing/a.csv", ICED)
    assert cli("run", root, "--force") == 0
    assert hook.told() == [("A", "raised", "danger")]
    assert hook.taken[0].keys() >= {"reason", "time", "now_mm", "max_forecast_mm", "max_high_mm"}
    assert (hook.taken[0]["design_thickness_mm"], hook.taken[0]["simulated"]) == (10, False)
    assert rows(
        root, "SELECT sent, warning_id FROM icing_warnings JOIN icing_watch_list USING (warning_id)"
    ) == [(True, *hook.keys)]


def test_ice_warns_as_it_grows_is_melted_off_and_regrows(tmp_path, hook):
    root = make(tmp_path, [], hook.settings + DESIGN)
    readings = export("A", [(9, 6, 40)], days=13.5)
    melted = len(readings) - 24
    readings.loc[melted:, "thickness_mm"] = [0.1, 0, 0.2, 0.1, *range(1, 21)]
    for end in (melted - 70, melted - 68, melted, melted + 4, len(readings)):
        put(root, "icing/a.csv", readings.iloc[:end])
        warn(root)
    events = [(event, level) for _, event, level in hook.told()]
    assert events[:2] == [("raised", "danger"), ("worsened", "danger")]
    assert events[2:] == [("cleared", "clear"), ("raised", "danger")]
    incidents = [warning["incident_id"] for warning in hook.taken]
    assert incidents[0] == incidents[2] != incidents[3]
    assert len(set(hook.keys)) == 4


def test_one_refused_message_holds_up_no_other_and_is_never_sent_out_of_order(tmp_path, hook):
    root = make(tmp_path, [], hook.settings + DESIGN + DESIGN.replace("A", "B"))
    hook.refuses = lambda body: (body["terminal"], body["event"]) == ("A", "raised")
    put(root, "icing/a.csv", iced("A").iloc[:-70])
    put(root, "icing/b.csv", iced("B").iloc[:-70])
    warn(root)
    assert hook.told() == [("B", "raised", "danger")]
    put(root, "icing/a.csv", iced("A"))
    put(root, "icing/b.csv", iced("B"))
    warn(root)
    hook.refuses = lambda body: False
    warn(root)
    assert sorted(hook.told()[1:]) == [("A", "worsened", "danger"), ("B", "worsened", "danger")]
    assert rows(root, "FROM run_failures") == []


def test_a_new_channel_hears_what_stands_and_a_rebuild_repeats_nothing(tmp_path, hook):
    root = make(tmp_path, [], hook.settings + DESIGN)
    for end in (-70, None):
        put(root, "icing/a.csv", ICED.iloc[:end])
        warn(root)
    with services.web() as chat:
        with (root / "spanwatch.toml").open("a") as settings:
            settings.write(f'[alerts.channels]\ndesk = "http://{chat.host}{PATHS["wecom"]}"')
        warn(root)
        before = rows(root, "SELECT warning_id, sent FROM icing_warnings")
        (root / ".spanwatch/warehouse.duckdb").unlink()
        assert cli("run", root) == 0
    assert len(hook.taken) == 2
    assert ["DANGER (worsened)" in body["text"]["content"] for body in chat.taken] == [True]
    assert rows(root, "SELECT warning_id, sent FROM icing_warnings") == before


@pytest.mark.parametrize("live", [False, True])
def test_a_misdated_row_clears_nothing_whether_or_not_it_is_deleted(tmp_path, live):
    root = make(tmp_path, [], DESIGN)
    now = datetime.now(UTC).replace(tzinfo=None, microsecond=0)
    sound = ICED.assign(time=ICED["time"] + int(live) * (now - ICED["time"].max()))
    stray = sound.tail(1).assign(time=sound["time"].max() + timedelta(days=1), thickness_mm=0.0)
    for readings in (pd.concat([sound, stray]), sound):
        put(root, "icing/a.csv", readings)
        warn(root)
        assert rows(root, "SELECT level FROM icing_watch_list") == [("danger",)]
        assert rows(root, "SELECT level FROM icing_warnings") == [("danger",)]
        assert rows(root, "SELECT count(*) FROM icing_readings") == [(len(sound),)]


def test_a_project_of_format_1_neither_loses_nor_repeats_a_warning(tmp_path, hook, released):
    root = make(tmp_path, [], hook.settings + DESIGN + DESIGN.replace("A", "B"))
    put(root, "icing/a.csv", iced("A").iloc[:-70])
    put(root, "icing/b.csv", iced("B").iloc[:-70])
    hook.refuses = lambda body: body["terminal"] == "B"
    with pytest.raises(AssertionError, match="status 500"):
        released("run", root)
    old = dict(rows(root, "SELECT terminal, warning_id FROM icing_warnings"))
    hook.refuses = lambda body: False
    warn(root)
    assert hook.keys == [old["A"], old["B"]]
    assert rows(root, "SELECT sent FROM icing_warnings") == [(True,)] * 2

    put(root, "icing/a.csv", iced("A"))
    put(root, "icing/b.csv", iced("B"))
    warn(root)
    later = {(w["terminal"], w["event"], w["incident_id"]) for w in hook.taken[2:]}
    assert later == {(name, "worsened", old[name]) for name in "AB"}


def test_a_terminal_that_is_taken_out_gets_no_all_clear(tmp_path, hook):
    root = make(tmp_path, ["B"], hook.settings + DESIGN)
    put(root, "icing/a.csv", ICED)
    warn(root)
    forget(Project(root), "icing/a.csv")
    warn(root)
    assert rows(root, "SELECT terminal, level FROM icing_incidents") == [("A", "danger")]
    (root / "spanwatch.toml").write_text(hook.settings)
    warn(root)
    assert hook.told() == [("A", "raised", "danger"), ("A", "withdrawn", "fault")]


def test_a_station_warns_of_an_overload_a_stopped_feed_and_a_wrong_clock(
    tmp_path, hook, capsys, monkeypatch
):
    monkeypatch.setenv("SPANWATCH_DEBUG", "1")  # so that every step leaves a line of progress

    def log(name, late_minutes, current_a):
        end = pd.Timestamp.now("UTC").floor("min") - pd.Timedelta(minutes=late_minutes)
        noise = np.random.default_rng(0).normal(size=(3, 720))
        readings = {
            "time": pd.date_range(end=end, periods=720, freq="min"),
            "current_a": current_a + 5 * noise[0],
            "air_temp_c": 10 + 0.3 * noise[1],
            "wind_speed_ms": 3 + 0.5 * noise[2],
        }
        put(root, f"thermal/{name}/log.csv", pd.DataFrame(readings))

    stations = {"loaded": (0, 2500), "stopped": (180, 300), "ahead": (-480, 300)}
    root = make(tmp_path, ["A"], hook.settings + "".join(map(station_settings, stations)))
    for name, how in stations.items():
        log(name, *how)
    assert cli("run", root) == 0
    sent = {(w["station"], w["level"]): w["reason"] for w in hook.taken}
    assert sent.keys() >= {("loaded", "warning"), ("stopped", "silent"), ("ahead", "fault")}
    assert any("UTC+8" in w["reason"] for w in hook.taken if w["station"] == "ahead")
    assert rows(root, "SELECT bool_and(sent) FROM thermal_warnings") == [(True,)]
    said, progress = capsys.readouterr()
    assert progress.index("Sending warnings") < progress.index("Plotting records and events")
    for shown in (said, (root / "reports/index.html").read_text("utf-8")):
        assert "above the rating" in shown

    log("stopped", 0, 300)
    compute(root, ["thermal"], train=False)
    assert ("stopped", "feed") in [
        (w["station"], w["kind"]) for w in hook.taken if w["level"] == "clear"
    ]


def test_a_terminal_that_fell_silent_while_iced_leads_the_watch_list(tmp_path, capsys):
    root = make(tmp_path, [], "[terminals.A]\ndesign_thickness_mm = 10")
    put(root, "icing/a.csv", ICED)
    put(root, "icing/b.csv", export("B", [(9, 6, 12)], days=11))
    compute(root)
    assert rows(root, "SELECT terminal, level FROM icing_watch_list ORDER BY rank") == [
        ("B", "silent"),
        ("A", "danger"),
    ]
    assert rows(root, "SELECT count(forecast_mm) FROM icing_forecasts WHERE terminal = 'B'") == [
        (0,)
    ]
    cli("status", root)
    assert "B, silent" in capsys.readouterr().out


def test_a_live_fleet_that_falls_silent_as_a_whole_is_noticed(tmp_path):
    root = make(tmp_path, [])
    start = datetime.now(UTC).replace(tzinfo=None, microsecond=0) - timedelta(days=13)
    put(root, "icing/a.csv", export("A", [(9, 6, 12)], start=start))
    warn(root)
    assert rows(root, "SELECT level FROM icing_warnings") == [("silent",)]
