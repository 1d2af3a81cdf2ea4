"""`spanwatch export DIR figures`. The manual's example draws the studies' figures."""

import pandas as pd
import pytest

from pipeline.projects import cli, compute, make, put, rows, station_settings
from spanwatch import compare, read
from spanwatch.reports import icing_paper, thermal_paper
from spanwatch.simulation.line import SITE, simulate


@pytest.fixture(scope="module")
def root(tmp_path_factory, few_trees):
    settings = "simulated = true\n" + station_settings("north")
    root = make(tmp_path_factory.mktemp("figures"), ["=A"], settings)
    put(root, "thermal/north/log.csv", simulate(3, faults=True).raw[::10])
    compute(root)
    assert rows(root, "FROM run_failures") == []
    return root


def test_both_papers_figures_are_written_with_their_numbers(root, capsys):
    assert cli("export", root, "figures", "--format", "svg") == 0
    assert "The studies of north are missing" in capsys.readouterr().err
    figures = sorted((root / "figures").glob("*.svg"))
    assert {path.name.partition("-")[0] for path in figures} == {"icing", "thermal"}
    for path in figures:
        assert "Simulated data" in path.read_text("utf-8")
        assert len(pd.read_csv(path.with_suffix(".csv")))
    (errors,) = (root / "figures").glob("thermal-north-*-figure-4-errors.csv")
    assert (pd.read_csv(errors)["rmse"].max(),) == pytest.approx(
        rows(root, "SELECT max(rmse) FROM thermal_metrics")[0]
    )
    assert set(pd.read_csv(root / "figures/icing-figure-3-waterfall.csv")["terminal"]) == {"'=A"}


def test_a_folder_may_be_named_and_the_default_is_pdf(root, tmp_path, monkeypatch):
    monkeypatch.setattr(icing_paper, "paper_figures", lambda *_: {})  # drawn above, and slow
    assert cli("export", root, "figures", "--output", tmp_path / "paper") == 0
    assert {path.read_bytes()[:4] for path in tmp_path.glob("paper/*.pdf")} == {b"%PDF"}
    assert cli("export", root, "figures", "--output", root / "spanwatch.toml") == 2
    assert cli("export", root, "rating-tables", "--format", "svg") == 2


def test_the_library_gives_the_runs_fold_metrics(root):
    ((last,),) = rows(root, "SELECT epoch(max(end_time)) FROM thermal_folds")
    X = read(root / "thermal/north").set_index("time")[: pd.Timestamp(last, unit="s", tz="UTC")]
    tables = compare(X, X["conductor_temp_c"], **SITE)
    ours = tables["thermal_metrics"].sort_values(["model", "fold"])["rmse"]
    theirs = rows(root, "SELECT rmse FROM thermal_metrics ORDER BY model, fold NULLS LAST")
    assert len(ours) == 44
    assert ours.tolist() == pytest.approx([rmse for (rmse,) in theirs], abs=1e-9)

    with pytest.raises(ValueError, match="studies=True"):
        thermal_paper.learning_curve(tables)
    tables["thermal_metrics"]["protocol"] = "paper"
    assert "optimistic" in thermal_paper.fold_errors(tables).axes[0].get_xlabel()
