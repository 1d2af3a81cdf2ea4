"""Proposals against the format's rules, and submission against a mock of a server."""

import json
import time
from dataclasses import replace
from email.utils import formatdate

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from spanwatch.settings.trolie import TrolieSettings
from spanwatch.trolie.client import CLIENT_ID, CLIENT_SECRET, Client
from spanwatch.trolie.proposal import Proposal, carried
from trolie.server import CLIENT, SECRET, checked, status, trolie

NAMES = ['A "1" %s', "Süd\\2", "线路"]
NOW = Proposal("UTIL", "amps", {"ste": 15}, "UTC", 0, None, NAMES, np.full((3, 1, 2), 900.0))


def parsed(proposal):
    return json.loads("".join(proposal.text()))


@pytest.mark.parametrize(
    ("day", "starts"),
    [
        ("2027-11-07", ["00:00:00-05:00", "01:00:00-05:00", "01:00:00-06:00", "02:00:00-06:00"]),
        ("2027-03-14", ["00:00:00-06:00", "01:00:00-06:00", "03:00:00-05:00", "04:00:00-05:00"]),
    ],
)
def test_a_day_on_which_the_clocks_change(day, starts):
    zone, values = "America/Chicago", np.arange(1.0, 1441).reshape(3, 240, 2)
    begins = pd.Timestamp(day, tz=zone).timestamp()
    proposal = parsed(replace(NOW, zone=zone, begins=begins, values=values))
    assert checked(proposal) == dict(zip(NAMES, values.tolist(), strict=True))
    assert [p["period-start"][11:] for p in proposal["ratings"][0]["periods"][:4]] == starts


def test_ratings_are_rounded_down_into_the_range_that_the_format_carries():
    values = np.array([0, 0.4, 999.99, 9999.95, 2e5])
    assert carried(values, "amps").tolist() == [1, 1, 999, 9999, 1e5]
    assert carried(values, "mva").tolist() == [1, 1, 999.9, 9999.9, 1e4]


@pytest.mark.parametrize(
    "keys",
    [
        {"provider": "Utility 1"},
        {"forecast_hours": 301},
        {"emergency_names": ["15min"]},
        {"emergency_names": ["ste", "ste"]},
        {"token_url": "http://example.org/token"},
        {"token_url": "https://user:word@example.org"},
        {"url": "https://example.org"},
    ],
)
def test_settings_that_break_the_format_or_would_leak_a_secret_are_refused(keys):
    with pytest.raises(ValidationError):
        TrolieSettings(**keys)


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv(CLIENT_ID, CLIENT)
    monkeypatch.setenv(CLIENT_SECRET, SECRET)
    with trolie() as server:
        yield server


def submit(server, *script, within_s=30):
    server.script += script
    addresses = {"url": f"{server.address}/api/", "token_url": f"{server.address}/token"}
    return Client(TrolieSettings(provider="UTIL", **addresses)).submit(NOW, time.time() + within_s)


def test_a_proposal_is_taken(server):
    assert submit(server) == (202, None, None, None)
    assert server.taken == [("realtime", parsed(NOW), {name: [[900, 900]] for name in NAMES})]


def test_a_202_may_list_errors_and_ratings_that_are_still_lacking(server):
    answer = submit(server, (202, status([(NAMES[2], "above its\nceiling token-0")], ["West"])))
    assert answer.problem == "the server found 1 invalid; 线路: above its ceiling ***"
    assert answer.unmet.endswith("West")
    assert "may not be accepted" in submit(server, (202,)).problem


def test_errors_of_the_windows_other_requests_are_not_this_ones(server):
    assert submit(server, (202, status([("another line", "too low")]))).problem is None
    assert submit(server, (202, status() | {"invalid-proposal-count": 3})).problem is None


def test_a_409_is_left_for_the_next_round(server):
    answer = submit(server, (409, {"type": "about:blank", "detail": "Closed at noon"}))
    assert (answer.status, server.requests) == (409, 1)
    assert "Closed at noon" in answer.problem


@pytest.mark.parametrize("as_date", [False, True])
def test_a_429_is_waited_out(server, monkeypatch, as_date):
    slept = []
    monkeypatch.setattr(time, "sleep", slept.append)
    after = formatdate(time.time() + 20, usegmt=True) if as_date else "20"
    assert submit(server, (429, None, {"Retry-After": after})).status == 202
    assert slept == [pytest.approx(20, abs=3)]


def test_a_429_that_outlasts_the_rating_is_not_waited_for(server):
    answer = submit(server, (429, None, {"Retry-After": "50"}))
    assert (answer.status, server.requests) == (429, 1)
    assert answer.retry_at == pytest.approx(time.time() + 50, abs=5)
    assert (submit(server, within_s=-1).status, server.requests) == (None, 1)


def test_an_expired_token_is_renewed_once(server):
    assert (submit(server, (401,)).status, len(server.tokens)) == (202, 2)
    assert submit(server, (401,), (401,)).status == 401


def test_a_proposal_is_compressed_or_split_where_the_server_asks(server):
    assert submit(server, (415, None, {"Accept-Encoding": "br,gzip"}), (413,)).problem is None
    assert [list(values) for *_, values in server.taken] == [NAMES[:2], NAMES[2:]]


def test_a_redirect_is_not_followed(server):
    elsewhere = {"Location": f"{server.address}/api/rating-proposals/realtime"}
    assert (submit(server, (307, None, elsewhere)).status, server.taken) == (307, [])


def test_wrong_or_missing_credentials_are_named_and_never_quoted(server, monkeypatch):
    monkeypatch.setenv(CLIENT_SECRET, "hunter2")
    assert submit(server).problem.endswith("status 401 (invalid_client ***)")
    monkeypatch.delenv(CLIENT_SECRET)
    assert CLIENT_SECRET in submit(server).problem
