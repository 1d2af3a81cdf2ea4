"""The JSON of weather services, and its download from a stand-in on this machine."""

import json
import threading
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from history.feeds import Feed
from spanwatch import downloads
from spanwatch.assets.downloads import DOWNLOADS as STEP
from spanwatch.assets.downloads import is_due
from spanwatch.downloads import Downloads
from spanwatch.errors import Refused, SettingsError
from spanwatch.exports.convert import read
from spanwatch.exports.options import ReadOptions
from spanwatch.resources.history import read_files
from weather_files import gridpoint, met_norway, nws_hourly, open_meteo, station

DOWNLOADS = Path(__file__).parents[3] / "shared" / "data" / "downloads"
START = pd.Timestamp("2027-01-14 00:00Z")
WEATHER = pd.DataFrame(
    {
        "time": pd.date_range(START, periods=3, freq="h"),
        "air_temp_c": [-5.0, 0.0, 5.0],
        "wind_speed_ms": [1.0, 2.0, 5.0],
        "wind_dir_deg": [225.0, 180.0, 90.0],
    }
)
SITES = station("Elm", 41.512345, -93.487654) + station("Oak", 41.51, -93.51)
SITES += station("Ash", 42, -94)


@pytest.fixture
def rows(tmp_path):
    def frame(content):
        (path := tmp_path / "f.json").write_text(json.dumps(content))
        return read(path, ReadOptions("forecast"))

    return frame


@pytest.mark.parametrize("form", [met_norway, nws_hourly, gridpoint, open_meteo])
def test_each_form_gives_the_weather_and_its_place(rows, form):
    frame = rows(form(WEATHER, 41.5, -93.5, 305))
    assert set(frame["series"]) == {"f @41.5000,-93.5000,305"}
    pd.testing.assert_frame_equal(frame[WEATHER.columns], WEATHER, check_dtype=False)
    assert form is open_meteo or set(frame["issued_time"]) == {START}
    assert frame.attrs["problems"] == []


def test_amounts_become_rates_and_words_become_kinds(rows):
    feature = gridpoint(WEATHER, 41.5, -93.5, 305)
    period = f"{START.isoformat()}/P1DT2H"
    kinds = [{"weather": "snow"}, {"weather": "freezing_rain"}, {"weather": None}]
    feature["properties"] |= {
        "quantitativePrecipitation": {
            "uom": "wmoUnit:mm",
            "values": [{"validTime": period, "value": 13}],
        },
        "weather": {"values": [{"validTime": period, "value": kinds}]},
    }
    frame = rows(feature)
    assert list(frame["precipitation_mmh"]) == [0.5] * 26
    assert set(frame["precipitation_type"]) == {66}
    feature = met_norway(WEATHER, 41.5, -93.5, 305)
    first, second, _ = (row["data"] for row in feature["properties"]["timeseries"])
    first["next_1_hours"] = {"details": {"precipitation_amount": 2}}
    first["next_6_hours"] = second["next_6_hours"] = {"details": {"precipitation_amount": 6}}
    assert list(rows(feature)["precipitation_mmh"]) == approx([2, 1, np.nan], nan_ok=True)


def test_what_could_be_misread_is_refused(rows):
    feature = nws_hourly(WEATHER, 41.5, -93.5, 305)
    with pytest.raises(Refused, match="no geometry"):
        rows(feature | {"geometry": None})
    first = feature["properties"]["periods"][0]
    first["temperature"] = "23"
    assert rows(feature)["air_temp_c"][0] == -5
    first["temperatureUnit"] = None
    with pytest.raises(Refused, match="air_temp has no known unit"):
        rows(feature)
    first["endTime"] = (START + pd.Timedelta(hours=12)).isoformat()
    with pytest.raises(Refused, match="hourly forecast"):
        rows(feature)


@pytest.mark.skipif(not DOWNLOADS.is_dir(), reason="needs the sample downloads")
@pytest.mark.parametrize(
    ("name", "place", "issued", "hour", "expected"),
    [
        ("metno", "61.1000,10.5000,420", "2027-01-13 23:31Z", 0, [-6.9, 3.1, 200]),
        ("nws_hourly", "41.5000,-93.6000,305", "2027-01-14 05:20Z", 6, [-6.67, 3.13, 225]),
        ("nws_gridpoint", "41.5000,-93.6000,305", "2027-01-14 05:20Z", 6, [-5, 5]),
        ("nws_gridpoint", "41.5000,-93.6000,305", "2027-01-14 05:20Z", 14, [-6.1, 5]),
        ("nws_gridpoint", "41.5000,-93.6000,305", "2027-01-14 05:20Z", 16, [-2.2, 5]),
        ("openmeteo", "39.6000,-106.0000,2900", None, 0, [-6.9]),
    ],
)
def test_the_samples(name, place, issued, hour, expected):
    frame = read(DOWNLOADS / f"{name}.json", ReadOptions("forecast")).set_index("time")
    row = frame.loc[START + pd.Timedelta(hours=hour)]
    assert row["series"] == f"{name} @{place}"
    assert row.get("issued_time") == (issued and pd.Timestamp(issued))
    assert list(row[WEATHER.columns[1 : 1 + len(expected)]]) == approx(expected, abs=0.01)


class Service(BaseHTTPRequestHandler):
    """Answers as all three services do, unless the server has a `fault`."""

    def do_GET(self):
        server, path = self.server, self.path
        server.asked.append((path, self.headers))
        place = (42, -94, 305) if "42" in path else (41.5, -93.5, 305)
        status, headers = 200, {"Last-Modified": "Thu, 14 Jan 2027 00:00:00 GMT", **server.headers}
        if path.startswith("/points"):
            cell = f"{server.url}/gridpoints/DMX/{place[0]},7"
            body = {"properties": {"forecastGridData": cell}}
        else:
            forms = {"gridpoints": gridpoint, "weatherapi": met_norway, "v1": open_meteo}
            body = forms[path.split("/")[1]](WEATHER, *place)
        if server.fault:
            status, body = server.fault, {"error": "no"}
        elif self.headers["If-Modified-Since"] == headers["Last-Modified"]:
            status = 304
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if status == 304 else json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(downloads, "PAUSE_S", 0)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Service) as running:
        running.asked, running.fault, running.headers = [], None, {}
        running.url = f"http://127.0.0.1:{running.server_port}"
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


@pytest.fixture
def later(monkeypatch):
    now = time.time()
    return lambda hours: monkeypatch.setattr(time, "time", lambda: now + 3600 * hours)


def project(root, server, service="met-norway"):
    section = f'download = "{service}"\ndownload_url = "{server.url}"\ncontact = "grid@example.org"'
    return Feed(root, f"[forecasts]\n{section}\n{SITES}")


@pytest.mark.parametrize("service", ["nws", "met-norway", "open-meteo"])
def test_a_download_names_itself_rounds_positions_and_is_not_repeated(
    tmp_path, server, later, service
):
    feed = project(tmp_path, server, service)
    assert Downloads(feed.project).run() == []
    paths = " ".join(path for path, _ in server.asked)
    assert "41.5" in paths
    assert "41.51" not in paths
    assert len(server.asked) == (4 if service == "nws" else 2)  # Elm and Oak share a position.
    assert all("grid@example.org" in headers["User-Agent"] for _, headers in server.asked)
    read_files(feed.project, "forecasts")
    assert feed.rows("SELECT series, count(*) FROM weather GROUP BY 1 ORDER BY 1") == [
        ("downloads @41.5000,-93.5000,305", 3),
        ("downloads @42.0000,-94.0000,305", 3),
    ]
    server.asked.clear()
    later(2)
    assert not Downloads(feed.project).is_due()
    later(4)
    server.headers = {"Expires": formatdate(time.time() + 5 * 3600, usegmt=True)}
    assert Downloads(feed.project).run() == []
    assert [bool(headers["If-Modified-Since"]) for _, headers in server.asked] == [True, True]
    later(8)
    assert not Downloads(feed.project).is_due()


@pytest.mark.parametrize(("fault", "requests"), [(429, 1), (503, 1), (404, 2), (200, 2)])
def test_a_failure_is_reported_and_the_last_forecast_stays(
    tmp_path, server, later, fault, requests
):
    feed = project(tmp_path, server)
    Downloads(feed.project).run()
    before = {path: path.read_bytes() for path in tmp_path.glob("forecasts/downloads/*")}
    server.fault, server.headers, server.asked = fault, {"Retry-After": "7200"}, []
    later(4)
    problems = Downloads(feed.project).run()
    assert len(server.asked) == len(problems) == requests
    assert all("the download failed" in problem for _, problem in problems)
    assert {path: path.read_bytes() for path in tmp_path.glob("forecasts/downloads/*")} == before
    server.fault = None
    later(5)
    assert Downloads(feed.project).run() == problems
    later(8)
    assert Downloads(feed.project).run() == []


def test_a_key_is_sent_and_never_stored(tmp_path, server, monkeypatch):
    monkeypatch.setenv(downloads.KEY, "sesame")
    server.fault = 403
    assert "sesame" not in str(Downloads(project(tmp_path, server, "open-meteo").project).run())
    assert server.asked[0][0].endswith("&apikey=sesame")
    assert "sesame" not in (tmp_path / ".spanwatch/downloads.json").read_text()


def test_nothing_is_asked_without_a_contact_or_for_too_many_places(tmp_path, server, monkeypatch):
    with pytest.raises(SettingsError, match="set contact"):
        Feed(tmp_path, f'[forecasts]\ndownload = "nws"\ndownload_url = "{server.url}"')
    monkeypatch.setattr(downloads, "MOST_POSITIONS", 1)
    ((_, problem),) = Downloads(project(tmp_path, server).project).run()
    assert "download_step_deg" in problem
    assert server.asked == []


def test_with_no_service_a_run_is_due_only_to_clear_its_failures(tmp_path):
    unset = Feed(tmp_path).project
    assert not is_due(unset)
    with unset.warehouse.write() as session:
        session.insert("input_problems", [(downloads.FOLDER, None, "it failed", False, STEP, "")])
    assert is_due(unset)
