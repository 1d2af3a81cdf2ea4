"""The register and the log through whole runs, on simulated readings."""

import dagster as dg
import pandas as pd
from pytest import approx

from icing.records import between, weigh
from pipeline.projects import add_station, cli, export, put, refresh, rows
from spanwatch.pipelines.definitions import defs
from spanwatch.simulation.line import SITE

TERMINALS = """terminal,from,conductor,bundle,weight_span_m,design_thickness_mm,Owner
A,,Drake,1,300,20,North
A,2024-01-11,,2,,,
B,,,,,{design},North
C,,,{bundle},,,South
"""
LOG = "site,from,to,action\nB,2024-01-05 16:00,,deiced\nB,2024-01-06,,melt?\nZ,2024-01-06,,bare\n"


def test_a_project_runs_from_its_register_and_an_edit_redoes_one_site(tmp_path, capsys):
    assert cli("init", tmp_path) == 0
    loads = weigh([(0, 0), (3, 0), (6.5, 18), (7, 0), (13, 0), (16.5, 18), (17, 0), (20, 0)])
    loads.loc[between(loads, 0, 10), "tension_n"] /= 2
    put(tmp_path, "icing/A.csv", loads)
    for name in "BC":
        put(tmp_path, f"icing/{name}.csv", export(name, [(2, 3, 12), (17, 6, 20)], days=20))
    terminals = tmp_path / "register/terminals.csv"
    terminals.write_text(TERMINALS.format(design=30, bundle="x"))
    (tmp_path / "register/log.csv").write_text(LOG)

    assert cli("run", tmp_path) == 1
    said = " ".join(capsys.readouterr().out.split())
    for told in ("line 5: C: bundle = 'x'", "'Owner'", "'melt?' is not", "bare at Z"):
        assert told in said
    assert said.count("'Owner'") == 1
    assert rows(tmp_path, "SELECT terminal, status, peak_mm FROM icing_events ORDER BY 1, 2") == [
        *[("A", "accepted", approx(18, abs=0.3))] * 2,
        ("B", "deiced", approx(12, abs=0.3)),
        ("B", "in_progress", approx(11, abs=0.3)),
    ]
    assert rows(tmp_path, "SELECT file, line FROM input_problems WHERE refused ORDER BY 1") == [
        ("register/log.csv", 3),
        ("register/terminals.csv", 5),
    ]
    listed = "SELECT terminal, file_line FROM register_terminals ORDER BY 2"
    assert rows(tmp_path, listed) == [("A", 2), ("A", 3), ("B", 4)]
    assert not refresh(tmp_path)

    terminals.write_text(TERMINALS.format(design=10, bundle="x"))
    redone = refresh(tmp_path)
    assert (redone["icing_forecasts"], redone.get("icing_readings")) == (1, None)
    assert ("B", "danger") in rows(tmp_path, "SELECT terminal, level FROM icing_incidents")


def test_a_stations_models_learn_only_from_its_present_hardware(tmp_path):
    assert cli("init", tmp_path) == 0
    add_station(tmp_path, "S", days=2)
    start = pd.read_csv(next((tmp_path / "thermal/S").iterdir())).iloc[0, 0]
    changed = pd.to_datetime(start, utc=True) + pd.Timedelta(hours=40)
    table = [{"station": "S", **SITE}, {"station": "S", "from": changed, "anemometer": "No. 2"}]
    put(tmp_path, "register/stations.csv", pd.DataFrame(table))
    refresh(tmp_path)
    assert rows(tmp_path, "FROM run_failures") == []
    assert rows(tmp_path, "SELECT min(trained_from) >= ? FROM thermal_models", [changed]) == [
        (True,)
    ]
    rated = """SELECT count(*) = count(rating_a)
               FROM thermal_readings LEFT JOIN thermal_ratings USING (time)"""
    assert rows(tmp_path, rated) == [(True,)]


def test_the_register_lies_upstream_of_both_chains():
    graph = defs.resolve_asset_graph()
    for chain in "icing", "thermal":
        parents = {key.path[0] for key in graph.get(dg.AssetKey(f"{chain}_readings")).parent_keys}
        assert "register" in parents


def test_an_empty_register_is_made_once_so_that_dagster_warns_of_no_missing_upstream(tmp_path):
    assert cli("init", tmp_path) == 0
    assert refresh(tmp_path)["register"] == 1
    assert not refresh(tmp_path)
