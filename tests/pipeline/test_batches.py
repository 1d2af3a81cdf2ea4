"""A fault in a batch of sites is the failure of its own site alone."""

import pandas as pd
import pytest

from pipeline.projects import compute, make, rows, warn
from spanwatch.forecast import issue
from spanwatch.resources import run
from spanwatch.simulation.line_network import write_network
from spanwatch.thermal.ratings import forecasts, steady

FAILED = "SELECT step, key, error FROM run_failures ORDER BY ALL"


def spoil(monkeypatch, module, function, is_bad):
    """Have a function of many sites fail if one of them is bad. Returns a list of its calls."""
    sound, calls = getattr(module, function), []

    def spoilt(sites, *others, **options):
        calls.append(sites)
        if any(map(is_bad, sites)):
            raise ZeroDivisionError("a bug")
        return sound(sites, *others, **options)

    monkeypatch.setattr(module, function, spoilt)
    return calls


@pytest.mark.parametrize(
    ("step", "module", "function"),
    [
        ("thermal_forecast_ratings", forecasts, "rate_forecasts"),
        ("thermal_rating_tables", steady, "rating_tables"),
    ],
)
def test_the_other_lines_are_rated(tmp_path, monkeypatch, step, module, function):
    write_network(tmp_path, 7, pd.Timestamp.now("UTC").floor("h"), hours=6)
    (tmp_path / "spanwatch.toml").write_text('timezone = "UTC"')
    compute(tmp_path, ["thermal"], train=False)
    clean = rows(tmp_path, f"FROM {step} ORDER BY ALL")
    first, *_, last = sorted({row[0] for row in clean})

    (tmp_path / ".spanwatch/warehouse.duckdb").unlink()
    spoil(monkeypatch, module, function, lambda name: name in (first, last))
    compute(tmp_path, ["thermal"], train=False)
    assert rows(tmp_path, FAILED) == [(step, n, "ZeroDivisionError: a bug") for n in (first, last)]
    others = [row for row in clean if row[0] not in (first, last)]
    assert rows(tmp_path, f"FROM {step} ORDER BY ALL") == others != []


def test_the_other_terminals_are_forecast(tmp_path, monkeypatch):
    spoil(monkeypatch, issue, "forecast_all", lambda request: request[0] == "B")
    warn(make(tmp_path, "ABC"))
    assert rows(tmp_path, FAILED) == [("icing_forecasts", "B", "ZeroDivisionError: a bug")]
    assert rows(tmp_path, "SELECT terminal FROM icing_outlook ORDER BY 1") == [("A",), ("C",)]


def test_a_search_that_brings_nothing_is_given_up(tmp_path, monkeypatch):
    calls = spoil(monkeypatch, issue, "forecast_all", lambda _: True)
    monkeypatch.setattr(run, "_SEARCH_S", -1)
    warn(make(tmp_path, "ABC"))
    assert len(calls) == 1
    assert [key for _, key, _ in rows(tmp_path, FAILED)] == ["A", "B", "C"]
