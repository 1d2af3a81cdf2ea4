"""Wind whose unit was only assumed says which column of which logger it came from."""

import pytest

from exports.forms import archive
from exports.reading import Part, frame, log, merge


def source(text, columns=None):
    return frame(text, "thermal", columns).wind_source[0]


def campbell(serial, program):
    return f"TOA5,Mast,CR1000,{serial},Std.32,CPU:{program},1,Ten\n" + log("WS", 3)


def test_wind_with_a_stated_unit_has_no_source():
    assert "wind_source" not in frame(log("WS (m/s)", 3), "thermal")
    stated = {"wind_speed": {"name": "WS", "unit": "m/s"}}
    assert "wind_source" not in frame(log("WS", 3), "thermal", stated)
    assert source(log("Anemo", 3), {"wind_speed": "Anemo"}).startswith("Anemo #")


def test_the_source_is_the_same_for_one_loggers_files_and_differs_between_loggers():
    january = log("WS,air_temp_c", "3,1")
    assert source(january) == source(log("air_temp_c,WS", "5,9").replace("-01-", "-02-"))
    assert source(january) != source(log("WS,RH", "3,80"))
    assert source(campbell(1, "a")) == source(campbell(1, "b")) != source(campbell(2, "a"))
    assert source(log("station,WS", "N,3")) != source(log("station,WS", "S,3"))


@pytest.mark.parametrize("forecast", [False, True])
def test_the_source_follows_the_value_that_wins(forecast):
    texts = [log("WS", 1, 2, 3, ""), log("WS (m/s)", "", 5, 6, ""), log("wspd", "", "", 7, "")]
    kind = "forecast" if forecast else "thermal"
    merged, _ = merge([Part(f"{n}", frame(t, kind), False) for n, t in enumerate(texts)])
    zipped = frame(archive({f"{n}.csv": text for n, text in enumerate(texts)}), "thermal")
    for table in (merged, zipped):
        assert table.wind_speed_ms.fillna(0).tolist() == [1, 5, 7, 0]
        assert table.wind_source.fillna("").str[:4].tolist() == ["WS #", "", "wspd", ""]
