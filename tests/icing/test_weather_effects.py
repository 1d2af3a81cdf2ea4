import numpy as np
import pandas as pd
from pytest import approx

from icing.records import START
from spanwatch.icing.archive import classify
from spanwatch.icing.weather_effects import relate
from spanwatch.settings.icing import IcingSettings
from spanwatch.tables.icing import CONDITIONS, WEATHER_EFFECTS


def archive(storms, per_storm, colder_c=0.0, seed=0):
    """Each storm brings its own air and one type, to all of its events."""
    rng = np.random.default_rng(seed)
    storm = np.repeat(np.arange(storms), per_storm)
    events = pd.DataFrame({"event_id": np.arange(len(storm)).astype(str)})
    events["start_time"] = START + pd.to_timedelta(10 * storm, unit="D")
    clusters = events[["event_id"]].assign(type=np.where(storm % 2, "IV", "I"))
    air = rng.normal(size=storms)[storm] - colder_c * (storm % 2 == 0)
    blank = {prefix + column.name: np.nan for column in CONDITIONS for prefix in ("", "end_")}
    segments = events[["event_id"]].assign(segment=1, kind="growing", **blank)
    segments["air_temp_c"] = air + rng.normal(0, 0.1, len(storm))
    return events, clusters, segments


def type_one(*tables):
    return relate(*tables).tables["icing_weather_effects"].iloc[0]


def test_a_planted_effect_is_found_with_its_size():
    row = type_one(*archive(400, 3, colder_c=2))
    assert (row.subject, row.verdict, row.storms, row.events) == ("I", "lower", 200, 600)
    assert row.low < -2 < row.high
    assert row.effect_size == approx(-2, abs=0.3)
    assert "°C lower" in row.sentence


def test_intervals_hold_when_events_of_one_storm_are_alike():
    rows = [type_one(*archive(12, 25, seed=seed)) for seed in range(60)]
    assert np.mean([row.low < 0 < row.high for row in rows]) >= 0.9


def test_intervals_hold_for_a_type_seen_in_five_storms_of_many():
    covered = []
    for seed in range(200):
        events, clusters, segments = archive(60, 1, seed=seed)
        row = type_one(events, clusters.assign(type=["I"] * 5 + ["IV"] * 55), segments)
        covered.append(row.low < 0 < row.high)
    assert np.mean(covered) >= 0.92


def test_many_events_of_few_storms_are_too_few():
    outcome = relate(*archive(4, 100, colder_c=5))
    table = outcome.tables["icing_weather_effects"]
    assert set(table.verdict) == {"too_few"}
    assert table.low.isna().all()
    assert "too small" in outcome.notes[0]


def test_no_weather_and_no_events():
    events, clusters, segments = archive(12, 2)
    assert "no weather" in relate(events, clusters, segments.assign(air_temp_c=np.nan)).notes[0]
    table = relate(events[:0], clusters[:0], segments[:0]).tables["icing_weather_effects"]
    assert (len(table), list(table)) == (0, WEATHER_EFFECTS.names)


def test_the_simulators_thaws_are_found(simulated_fleet):
    tables = simulated_fleet[0]
    events, curves = tables["icing_events"], tables["icing_event_curves"]
    clusters = classify(events, tables["icing_features"], curves, IcingSettings()).tables
    outcome = relate(events, clusters["icing_clusters"], tables["icing_segments"])
    table = outcome.tables["icing_weather_effects"]
    verdicts = table.set_index(["question", "subject", "variable"]).verdict
    assert verdicts["segment_end", "saturated", "air_temp_c"] == "higher"
    assert verdicts["type_shedding", "IV", "air_temp_c"] == "higher"
    assert verdicts["type", "II", "air_temp_c"] == "too_few"
