import tomllib

import pandas as pd
import pytest

from exports.reading import log
from spanwatch.exports.convert import read
from spanwatch.exports.inspect import describe
from spanwatch.exports.options import options_for
from spanwatch.register.load import load_settings
from spanwatch.settings.project import Settings


def inspected(tmp_path, text, settings=None):
    (tmp_path / "a.csv").write_text(text, encoding="utf-8")
    return describe(tmp_path / "a.csv", settings or Settings())


def test_a_readable_file(tmp_path):
    text, ok = inspected(
        tmp_path, "Title\n" + log("thickness (cm),volts\x1b", "1,2", "x1,2", "3,2")
    )
    assert ok and "\x1b" not in text
    for expected in (
        "an icing export",
        "Header row: line 2",
        "thickness, in cm",
        "Columns ignored:\n  volts",
        "3 rows from 2024-01-15 00:00:00 to 2024-01-15 00:20:00, step 10 min",
        "10 to 30; 1 missing",
        "line 4: 'x1'",
    ):
        assert expected in text


def test_the_settings_that_it_prints_make_a_refused_file_readable(tmp_path):
    export = log("Eis_cm,Bemerkung", "1,gut")
    text, ok = inspected(tmp_path, export)
    assert not ok and "a.csv, line 1" in text
    paste = text[text.rindex("[icing.columns]") :].replace("# thickness =", "thickness =")
    text, ok = inspected(tmp_path, export, Settings.model_validate(tomllib.loads(paste)))
    assert ok and "10 to 10" in text


def test_a_file_that_is_not_there(tmp_path):
    text, ok = describe(tmp_path / "none.csv", Settings())
    assert not ok and "cannot be read" in text


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "toa5_fahrenheit_mph.dat",
            ["2024-04-06 13:30:00 to 2024-04-08 14:15:00, step 15 min", "in °F", "in mph"],
        ),
        (
            "toa5_resaved_day_first.csv",
            ["2016-01-09 15:30:00 to 2016-01-10 23:50:00, step 10 min", "air_temp, in °C", "m/s"],
        ),
        (
            "unnamed_time_month_first.csv",
            ["2022-01-01 00:05:00 to 2022-01-04 23:55:00, step 5 min"],
        ),
        ("date_and_time_columns.csv", ["2013-07-02 00:00:00 to 2013-07-03 03:50:00, step 1 min"]),
    ],
)
def test_real_weather_logs(shared_data, name, expected):
    text, ok = describe(shared_data / "formats" / name, Settings())
    assert ok and all(part in text for part in expected)


@pytest.mark.parametrize("project", ["icing-fleet", "lines", "snow-depth", "snow-load"])
def test_sample_projects_read_with_their_own_settings(shared_data, project):
    settings = load_settings(shared_data / project / "spanwatch.toml")
    kind = "thermal" if project == "lines" else "icing"
    paths = [path for path in (shared_data / project / kind).rglob("*") if path.is_file()]
    assert paths
    for path in paths:
        table = read(path, options_for(settings, kind, "own"))
        assert len(table) == len(pd.read_csv(path))
        assert all(text.startswith("assumed: ") for _, text in table.attrs["problems"])
