"""Ice on whole lines, from files to messages."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from markupsafe import Markup

from alerts import services
from pipeline.projects import put, rows, update, warn

SETTINGS = """timezone = "UTC"
[alerts]
webhook_url = "{url}"
[routes.defaults]
conductor = "Drake"
max_temp_c = 80
assumed_wind_ms = 0.6
"""
STORM = {"air_temp_c": -1.5, "humidity_pct": 95, "wind_speed_ms": 2, "precipitation_mmh": 3.0}
FROST = STORM | {"humidity_pct": 80, "precipitation_mmh": 0.0}
MILD = STORM | {"air_temp_c": 9}


def hours(first, last):
    return pd.Timestamp.now("UTC").floor("h") + pd.to_timedelta(range(first, last + 1), "h")


def forecast(times, weather_by_longitude):
    frames = (
        pd.DataFrame(
            {"issued_time": times[0], "time": times, "latitude": 47, "longitude": east}
        ).assign(**weather, precipitation_type="rain" if weather["precipitation_mmh"] else None)
        for east, weather in weather_by_longitude.items()
    )
    return pd.concat(frames)


def lines(root):
    sql = "SELECT line, to_json(l) FROM icing_lines l ORDER BY rank"
    return {name: json.loads(row) for name, row in rows(root, sql)}


def route(name, west, east):
    geometry = {"type": "LineString", "coordinates": [[west, 47], [east, 47]]}
    properties = {"name": name, "design_thickness_mm": 10}
    return {"type": "Feature", "properties": properties, "geometry": geometry}


def test_a_project_of_routes_alone_is_warned_and_keeps_ice_that_an_older_forecast_made(tmp_path):
    features = [route("Pass", 8.0, 8.2), route("Valley", 8.4, 8.42), route("Far", 12, 12.1)]
    (tmp_path / "register").mkdir()
    collection = {"type": "FeatureCollection", "features": features}
    (tmp_path / "register/routes.geojson").write_text(json.dumps(collection))
    others = {8.0: MILD, 8.2: MILD, 8.4: MILD}
    put(tmp_path, "forecasts/run1.csv", forecast(hours(-20, 40), others | {8.1: STORM}))
    put(tmp_path, "forecasts/run2.csv", forecast(hours(-2, 60), others | {8.1: FROST}))
    with services.web() as hook:
        (tmp_path / "spanwatch.toml").write_text(SETTINGS.format(url=f"http://{hook.host}/hook"))
        warn(tmp_path)
    table = lines(tmp_path)
    assert [(name, row["level"], row["basis"]) for name, row in table.items()] == [
        ("Pass", "warning", "modelled"),
        ("Far", "unknown", "modelled"),
        ("Valley", "clear", "modelled"),
    ]
    iced = table["Pass"]
    assert 15 < iced["now_mm"] < 25 and abs(iced["longitude"] - 8.1) < 0.05
    assert table["Far"]["now_mm"] is None and table["Valley"]["now_mm"] == 0
    warning, fault = hook.taken
    assert (warning["line"], warning["level"], warning["reason"]) == (
        "Pass",
        "warning",
        iced["reason"],
    )
    assert iced["melt_status"] == "ahead" and iced["instruction"] in warning["text"]
    assert fault["level"] == "fault" and "Far" in fault["reason"]


def test_every_message_gives_the_lines_one_current_and_a_new_breaker_corrects_it(tmp_path):
    sites = {"A": ("Drake", 14), "B": ("Drake", 12), "bare": ("Hawk", 0)}
    settings = ""
    for name, (conductor, mm) in sites.items():
        times = hours(-30, 0)
        ice = [max(mm - 0.5 * ago, 0) for ago in range(30, -1, -1)]
        put(
            tmp_path,
            f"icing/{name}.csv",
            pd.DataFrame({"time": times, "thickness_mm": ice, **STORM}),
        )
        settings += f'[terminals.{name}]\nline = "Elm-Oak 1"\nconductor = "{conductor}"\n'
        settings += "max_temp_c = 100\ndesign_thickness_mm = 10\n"
    with services.web() as hook:
        (tmp_path / "spanwatch.toml").write_text(
            SETTINGS.format(url=f"http://{hook.host}/hook") + settings
        )
        warn(tmp_path)
        (line,) = lines(tmp_path).values()
        assert (line["terminal"], line["level"], line["melt_limited_by"]) == ("A", "danger", "bare")
        given = [re.findall(r"(\d+) A\b", body["text"]) for body in hook.taken]
        assert given == [[f"{line['melt_current_a']:.0f}"]] * 2

        breaker = pd.DataFrame({"circuit": ["ELM OAK 1"], "name": "CB 7", "rating_a": 555})
        put(tmp_path, "register/equipment.csv", breaker)
        warn(tmp_path)
        (line,) = lines(tmp_path).values()
        assert (line["melt_current_a"], line["melt_limited_by"]) == (555, "CB 7")
        (correction,) = hook.taken[2:]
        assert correction["event"] == "changed" and correction["melt_current_a"] == 555
        assert line["instruction"] in correction["text"]


def test_the_newest_message_of_a_line_says_what_its_page_says(tmp_path):
    """Each line's station is as well, as overloaded, as warm or as late as the line's name says."""
    now = pd.Timestamp.now("UTC").floor("min")
    stations = {  # its current, air and conductor temperature, and the hours since it was read
        "Well": (300, -2, 5, 0),
        "Overloaded": (1900, -2, 120, 0),
        "Warm": (300, 25, 30, 0),
        "Late": (300, -2, 5, 3),
    }
    settings, random = "", np.random.default_rng(0)
    for line, (*read, late) in stations.items():
        ice = {"time": hours(-24, 0), "thickness_mm": np.arange(25) / 2, **STORM}
        put(tmp_path, f"icing/{line}-1.csv", pd.DataFrame(ice))
        noisy = read + random.normal(0, 0.3, (24, 3))
        log = pd.DataFrame(noisy, columns=["current_a", "air_temp_c", "conductor_temp_c"])
        log["time"] = pd.date_range(end=now - pd.Timedelta(hours=late), periods=24, freq="5min")
        put(tmp_path, f"thermal/{line}-2/log.csv", log)
        wire = 'conductor = "Drake"\nmax_temp_c = 80\n'
        settings += f'[terminals.{line}-1]\nline = "{line}"\n{wire}'
        settings += f'[stations.{line}-2]\ncircuit = "{line}"\nazimuth_deg = 90\n{wire}'
    with services.web() as hook:
        header = SETTINGS.format(url=f"http://{hook.host}/hook")
        (tmp_path / "spanwatch.toml").write_text(header + settings)
        update(tmp_path, "icing")
        update(tmp_path, "thermal")
        put(tmp_path, "icing/Well-1-more.csv", pd.DataFrame(ice).assign(terminal="Well-3"))
        update(tmp_path, "icing")
    newest = {body["line"]: body for body in hook.taken if body["line"]}
    table = lines(tmp_path)
    assert {line: body["melt_current_a"] for line, body in newest.items()} == {
        "Well": table["Well"]["melt_current_a"],
        "Overloaded": None,
        "Warm": None,
        "Late": table["Late"]["melt_current_a"],
    }
    assert "Check first" in newest["Late"]["text"]
    page = (tmp_path / "reports/index.html").read_text()
    for line, body in newest.items():
        heading = page.partition(f">{line}</a></h3>")[2].partition("</summary>")[0]
        first = re.search(r'class="melt">(.*?)</(span|strong)>\s*</span>', heading, re.DOTALL)[1]
        words = Markup(re.sub(r"<strong data-from.*?</strong>", "", first)).striptags()
        assert words == body["instruction"] and body["instruction"] in body["text"]


@pytest.mark.parametrize("dated", [True, False])
def test_a_forecast_that_is_overwritten_keeps_its_ice_and_the_next_run_is_idle(tmp_path, dated):
    (tmp_path / "register").mkdir()
    collection = {"type": "FeatureCollection", "features": [route("Pass", 8.0, 8.02)]}
    (tmp_path / "register/routes.geojson").write_text(json.dumps(collection))
    (tmp_path / "spanwatch.toml").write_text('timezone = "UTC"')
    # The storm was forecast to last, but the next issue ends it after 12 hours.
    for first, weather, level in (
        (-100, STORM, "unknown"),
        (-88, FROST, "unknown"),
        (-1, FROST, "watch"),
    ):
        frame = forecast(hours(first, first + 60), {8.0: weather})
        put(tmp_path, "forecasts/latest.csv", frame if dated else frame.drop(columns="issued_time"))
        warn(tmp_path)
        line = lines(tmp_path)["Pass"]
        assert line["level"] == level
    assert 6 < line["now_mm"] < 10 and line["melt_status"] == "unknown"
    events = rows(tmp_path, "SELECT terminal, event FROM icing_warnings ORDER BY sequence")
    assert events == [("all routes", "raised"), ("all routes", "cleared")]
    assert not update(tmp_path, "icing")
