import json
import shutil
from types import SimpleNamespace

import pandas as pd
import pytest

from pipeline.projects import (
    add_station,
    assert_same,
    cli,
    compute,
    make,
    put,
    refresh,
    results,
    rows,
    station_settings,
)
from spanwatch import artifacts, fingerprints
from spanwatch.assets import thermal_models
from spanwatch.assets.thermal_models import models_in_hand
from spanwatch.clocks.zones import DAY_S
from spanwatch.outcome import Outcome
from spanwatch.resources.models import by_name, delete_unused_models
from spanwatch.resources.project import Project
from spanwatch.resources.state import State
from spanwatch.resources.steps import STEPS
from spanwatch.resources.store import commit
from spanwatch.settings.thermal import StationSettings
from spanwatch.simulation.line import SITE, simulate, write_forecast
from spanwatch.thermal.training import predict

pytestmark = pytest.mark.usefixtures("few_trees")

CIRCUIT = {"circuit": "North"}
OTHER = station_settings("bare", **CIRCUIT, equipment_limit_a=300)


@pytest.fixture(scope="module")
def _trained(tmp_path_factory, few_trees):
    root = make(tmp_path_factory.mktemp("trained"), [], station_settings("span", **CIRCUIT) + OTHER)
    write_forecast(root / "forecasts/span.csv", add_station(root, "span", 5, sensor_days=4), 48)
    add_station(root, "bare", 5, seed=1, sensor_days=0)
    assert cli("run", root) == 0
    return root


@pytest.fixture
def lines(_trained, tmp_path):
    return shutil.copytree(_trained, tmp_path / "lines")


def test_a_measured_station_gets_every_model_and_one_without_gets_ieee_738(lines):
    pooled = "SELECT station, count(*) FROM thermal_metrics WHERE fold IS NULL GROUP BY 1"
    assert rows(lines, pooled) == [("span", 4)]
    used = (
        "SELECT DISTINCT model FROM thermal_estimates WHERE station = 'bare' AND estimate_c > -99"
    )
    assert rows(lines, used) == [("ieee738",)]
    assert rows(lines, "SELECT max(rating_a) FROM thermal_circuit_ratings") == [(300,)]


def test_the_saved_model_gives_the_stored_estimates(lines):
    with Project(lines).warehouse.read() as session:
        frame = session.frame(
            """FROM thermal_readings JOIN thermal_baseline USING (station, time)
               WHERE station = 'span' ORDER BY time"""
        )
        stored = session.table("thermal_estimates", station=["span"])
    best = stored["model"].mode()[0]
    ((path,),) = rows(lines, "SELECT path FROM thermal_models WHERE model = ?", [best])
    theirs = (stored["model"] == best) & ~stored["in_training"]
    assert theirs.sum() > 1000
    ours = predict(artifacts.load(lines / path), frame)
    assert ours[theirs] == pytest.approx(stored["estimate_c"][theirs].to_numpy(), abs=1e-6)


def test_a_model_is_retrained_only_when_what_it_learned_from_changes(lines):
    later = pd.read_csv(lines / "thermal/span/weather.csv", parse_dates=["time"]).tail(600)
    put(lines, "thermal/span/later.csv", later.assign(time=later["time"] + pd.Timedelta("10h")))
    (lines / "spanwatch.toml").write_text(
        station_settings("span", **CIRCUIT, max_temp_c=70) + OTHER
    )
    redone = compute(lines)
    assert redone["thermal_readings"] == 1
    assert redone["thermal_latest_ratings"] == 1  # its neighbour has no readings so late to check
    assert not redone.keys() & {"thermal_folds", "thermal_predictions", "thermal_models"}


def test_ten_new_minutes_retrain_nothing_and_a_new_day_retrains_once(tmp_path, monkeypatch):
    root = make(tmp_path, [], station_settings("span"))
    raw = add_station(tmp_path / "elsewhere", "span", days=3.1).raw[::5]

    def retrained(end):
        put(root, "thermal/span/log.csv", raw[:end])
        redone = compute(root)
        assert redone["thermal_readings"] == 1
        return [redone.get(f"thermal_{step}", 0) for step in ("folds", "predictions", "models")]

    assert retrained(2 * 288) == [1, 1, 1]  # to 23:55
    assert retrained(2 * 288 + 2) == [0, 0, 0]
    assert rows(root, "SELECT count(*) FROM thermal_baseline") == [(2 * 288 + 2,)]
    assert retrained(3 * 288 + 2) == [1, 1, 1]
    ((trained_to,),) = rows(root, "SELECT epoch(max(trained_to)) FROM thermal_models")
    assert raw["time"].iloc[3 * 288].timestamp() - trained_to == 2 * 3600 + 300


def test_training_gives_way_to_a_correction_made_after_its_plan(lines):
    planned = State(Project(lines))
    weather = pd.read_csv(lines / "thermal/span/weather.csv")
    put(lines, "thermal/span/fix.csv", weather[2000:2001].assign(air_temp_c=1.0))
    assert compute(lines)["thermal_models"] == 1
    trained = rows(lines, "FROM thermal_models ORDER BY ALL")
    commit(STEPS["thermal_models"], planned, {"span": Outcome()})
    assert rows(lines, "FROM thermal_models ORDER BY ALL") == trained
    commit(STEPS["thermal_models"], State(Project(lines)), {"span": Outcome()})
    assert rows(lines, "FROM thermal_models WHERE station = 'span'") == []


def test_a_model_serves_only_the_hardware_that_it_was_trained_for(lines):
    for change, serves in (({"max_temp_c": 70}, True), ({"conductor": "Ibis"}, False)):
        (lines / "spanwatch.toml").write_text(station_settings("span", **CIRCUIT, **change))
        assert ("twin" in by_name(models_in_hand(State(Project(lines)), "span"))) == serves


def test_measurements_of_one_conductor_earn_no_wind_for_another_even_after_a_rebuild(tmp_path):
    cardinal = StationSettings(**SITE | {"conductor": "Cardinal"})
    root = make(tmp_path, [], station_settings("span", conductor="Cardinal"))
    put(root, "thermal/span/log.csv", simulate(12, 2, site=cardinal).raw[::2])
    newest = "SELECT arg_max(basis, time) FROM thermal_ratings"
    compute(root)
    assert rows(root, newest) == [("twin",)]
    (root / "spanwatch.toml").write_text(station_settings("span", conductor="Drake"))
    for _ in range(2):
        compute(root)
        assert ("twin",) not in rows(root, "SELECT DISTINCT basis FROM thermal_ratings")
        # The run's note may name another fault of such a twin first.
        distrust = State(Project(root)).ratings["span"].distrust
        assert "up to 2024-06-12 were made under another conductor" in distrust
        (root / ".spanwatch/warehouse.duckdb").unlink()


def test_a_days_new_priors_reach_a_short_record_all_at_once():
    def donors(own_cut, *others):
        """The cuts are in days. Each donor has just had its two weeks at cut 20."""
        until = 20 * DAY_S - 7260
        cuts = {"short": own_cut} | dict(enumerate(others))
        stations = {
            name: SimpleNamespace(cutoff=cut * DAY_S, needs_donors=True, prior_until=until)
            for name, cut in cuts.items()
        }
        priors = {name: 1 for name, cut in enumerate(others) if cut >= 20}
        state = SimpleNamespace(stations=stations, hash_rows=lambda *_, **__: priors)
        return len(thermal_models._donors(state, "short"))

    live = [(19, 20, 19), (20, 20, 19), (20, 20, 20), (20, 21, 20), (21, 21, 20), (21, 21, 21)]
    assert [donors(*cuts) for cuts in live] == [0, 0, 0, 0, 2, 2]
    assert [donors(5, *cuts[1:]) for cuts in live] == [0, 0, 0, 2, 2, 2]


def test_a_past_rating_can_be_audited_after_retraining(lines):
    record = "FROM thermal_rating_record WHERE station = 'span' ORDER BY issued_time, time"
    before = rows(lines, record)
    assert {row[3] for row in before} == {"latest", "forecast"}
    (lines / "spanwatch.toml").write_text(
        station_settings("span", **CIRCUIT, emissivity=0.5) + OTHER
    )
    assert refresh(lines)["thermal_models"] == 1
    assert rows(lines, record)[: len(before)] == before
    issued = rows(
        lines,
        """SELECT settings, inputs, rating_a, model_version FROM thermal_rating_record
           WHERE station = 'span' AND kind = 'latest' ORDER BY issued_time""",
    )
    assert [json.loads(row[0])["emissivity"] for row in issued] == [None, 0.5, 0.5]
    assert json.loads(issued[0][1])["rating_a"] == pytest.approx(issued[0][2])
    assert issued[1][3] is None  # in still air, until the twin has been fitted again
    assert issued[2][3] not in (None, issued[0][3])
    state = State(Project(lines))
    state.now += 2 * 3600
    delete_unused_models(state)
    assert len(list((lines / ".spanwatch/models").iterdir())) == 3 + 2  # and each one's errors


def test_another_scikit_learn_or_a_lost_artifact_retrains(lines, monkeypatch):
    ((path,),) = rows(lines, "SELECT path FROM thermal_models WHERE model = 'twin'")
    (lines / path).unlink()
    assert compute(lines)["thermal_models"] == 1
    assert (lines / path).exists()

    read, uncached = fingerprints._read, fingerprints.code_digest.__wrapped__
    monkeypatch.setattr(fingerprints, "_read", lambda m: ("0.1", []) if m == "sklearn" else read(m))
    step = STEPS["thermal_models"]
    monkeypatch.setitem(step.__dict__, "code", uncached(step.compute.__module__))
    assert compute(lines)["thermal_models"] == 2


def test_a_damaged_model_stops_no_other_station_and_is_trained_again(lines):
    before = results(lines)
    ((path,),) = rows(lines, "SELECT path FROM thermal_models WHERE model = 'twin'")
    (lines / path).write_bytes((lines / path).read_bytes()[:1000])
    settings = (lines / "spanwatch.toml").read_text()
    (lines / "spanwatch.toml").write_text(settings.replace("max_temp_c = ", "max_temp_c = 1"))
    redone = refresh(lines)
    # Both are rated, one without its model, and it is rated again once that has been trained.
    assert redone["thermal_models"] == 1
    assert redone["thermal_latest_ratings"] >= 3
    assert rows(lines, "FROM run_failures") == []
    (lines / "spanwatch.toml").write_text(settings)
    assert cli("run", lines) == 0
    assert_same(results(lines), before)


def test_a_newer_model_is_refused_and_left_alone(lines, monkeypatch, capsys):
    ((path,),) = rows(lines, "SELECT path FROM thermal_models WHERE model = 'twin'")
    model = artifacts.load(lines / path)
    with monkeypatch.context() as patch:
        patch.setattr(artifacts, "FORMAT_VERSION", artifacts.FORMAT_VERSION + 1)
        artifacts.save(model, lines / path)
    newer = (lines / path).read_bytes()
    assert cli("forget", lines, "forecasts/span.csv") == 1
    assert "upgrade spanwatch" in capsys.readouterr().out
    assert (lines / path).read_bytes() == newer


def test_too_few_rows_give_a_plain_message(tmp_path, capsys):
    root = make(tmp_path, [], station_settings("span"))
    add_station(root, "span", days=0.02)
    assert cli("study", root) == 0
    assert "folds" in capsys.readouterr().out
    assert rows(root, "SELECT count(ieee738_c) > 20 FROM thermal_estimates") == [(True,)]


def test_a_station_with_no_settings_and_no_wind_or_sun_gets_a_black_box(tmp_path):
    root = make(tmp_path, [])
    raw = add_station(tmp_path / "elsewhere", "span").raw[::5]
    put(root, "thermal/span/log.csv", raw[["time", "air_temp_c", "current_a", "conductor_temp_c"]])
    assert cli("run", root) == 0
    assert rows(root, "SELECT model FROM thermal_metrics WHERE fold IS NULL") == [("black_box",)]
    assert rows(root, "SELECT count(rating_a) FROM thermal_ratings") == [(0,)]


@pytest.mark.parametrize(("stated_rows", "placed"), [(0, False), (100, False), (None, True)])
def test_the_sun_is_placed_only_by_a_clock_whose_zone_is_known(tmp_path, stated_rows, placed):
    root = make(tmp_path, [], station_settings("span"))
    raw = add_station(tmp_path / "elsewhere", "span", days=0.5).raw
    bare = raw[["time", "current_a"]].assign(time=raw["time"].dt.tz_localize(None))
    put(root, "thermal/span/current.csv", bare)
    if stated_rows != 0:
        put(
            root,
            "thermal/span/weather.csv",
            raw[["time", "air_temp_c", "wind_speed_ms"]][:stated_rows],
        )
    compute(root, ["thermal"], train=False)
    assert rows(root, "SELECT count(sun_altitude_deg) > 0 FROM thermal_baseline") == [(placed,)]


def test_of_two_spans_that_tie_behind_the_equipment_the_first_by_name_is_next(lines):
    tied = """SELECT DISTINCT c.next_element FROM thermal_circuit_ratings c
              JOIN thermal_ratings a USING (time) JOIN thermal_ratings b USING (time)
              WHERE a.station = 'bare' AND b.station = 'span' AND NOT forecast
                  AND a.next_limit_a = b.next_limit_a"""
    assert rows(lines, tied) == [("bare",)]
