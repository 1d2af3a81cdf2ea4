import json
import logging
import socket
from datetime import UTC, datetime
from urllib.parse import parse_qsl, urlsplit

import apprise
import pytest
import requests
from apprise.plugins.dingtalk import NotifyDingTalk
from apprise.plugins.feishu import NotifyFeishu
from apprise.plugins.lark import NotifyLark
from apprise.plugins.slack import NotifySlack
from apprise.plugins.wecombot import NotifyWeComBot

from alerts import services
from alerts.services import PATHS, SECRET, SIGNING_KEY
from spanwatch.alerts.channels import Undelivered, open_channel
from spanwatch.alerts.wording import as_json

APPRISE = [
    f"slack://T0001/B0001/{SECRET}",
    f"dingtalk://{SECRET}",
    f"dingtalk://{SIGNING_KEY}@{SECRET}",
    f"wecombot://{SECRET}",
    f"feishu://{SECRET}",
    f"lark://{SECRET}",
    f"slack://T0001/B0001/{SECRET}/#desk",
    f"workflows://HOST/0a1b/{SECRET}",
]
EVERY = [*(f"http://HOST{path}" for path in PATHS.values()), *APPRISE]


def warning(terminal="塔 17", reason="18.0 mm now."):
    row = {"warning_id": "w1", "incident_id": "i1", "event": "raised", "level": "danger"}
    row |= {"terminal": terminal, "reason": reason, "time": datetime(2025, 1, 20, 12, tzinfo=UTC)}
    return as_json(row, "America/Phoenix", False)


@pytest.fixture
def web(monkeypatch):
    """A server in place of every service. No other host can be looked up."""
    look_up, post = socket.getaddrinfo, requests.post

    def only_loopback(host, *rest, **options):
        assert host == "127.0.0.1"
        return look_up(host, *rest, **options)

    with services.web() as server:
        base = f"http://{server.host}"
        monkeypatch.setenv("no_proxy", "*")
        monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
        monkeypatch.setattr(NotifySlack, "webhook_url", f"{base}/services")
        monkeypatch.setattr(NotifyDingTalk, "notify_url", base + "/robot/send?access_token={token}")
        monkeypatch.setattr(NotifyWeComBot, "notify_url", base + "/cgi-bin/webhook/send?key={key}")
        monkeypatch.setattr(NotifyFeishu, "notify_url", base + "/open-apis/bot/v2/hook/{token}/")
        monkeypatch.setattr(NotifyLark, "notify_url", base + "/open-apis/bot/v2/hook/")
        # Teams is reached only by TLS, which this server does not speak.
        monkeypatch.setattr(
            requests, "post", lambda url, **rest: post(url.replace("https:", "http:"), **rest)
        )
        server.open = lambda url: open_channel(url.replace("HOST", server.host))
        yield server


@pytest.mark.parametrize("url", EVERY)
def test_each_service_takes_a_warning_even_a_long_one(web, url):
    web.open(url)(warning(reason="18.0 mm" + "冰" * 5000))
    (body,) = web.taken
    text = json.dumps(body, ensure_ascii=False).replace("\\\\", "")
    assert all(words in text for words in ("塔 17", "DANGER", "18.0 mm", "incident i1"))


@pytest.mark.parametrize("url", EVERY)
def test_a_refusal_is_a_failure_even_inside_a_200_and_tells_no_secret(web, url, caplog):
    caplog.set_level(logging.DEBUG)
    web.refuses = lambda body: True
    with pytest.raises(Undelivered, match="answered with status|refused the message") as failure:
        web.open(url)(warning())
    assert SECRET not in str(failure.value) + caplog.text


@pytest.mark.parametrize("url", EVERY[1:])
def test_a_name_makes_no_mention_and_no_link(web, url):
    web.open(url)(warning("<!channel> <@all> <at>ops</at> [a](b) @here"))
    (body,) = web.taken
    shown = json.dumps(
        [body.get("text"), body.get("content"), body.get("attachments")], ensure_ascii=False
    )
    assert "channel" in shown
    assert not any(mark in shown for mark in ("<!channel>", "<@all>", "<at>", "@here"))
    assert "TextBlock" not in shown.replace("RichTextBlock", "") or "[a](b)" not in shown


def test_dingtalk_mentions_the_numbers_in_its_address(web):
    web.open(f"dingtalk://{SECRET}/13800000001/13800000002")(warning())
    assert web.taken[0]["at"]["atMobiles"] == ["13800000001", "13800000002"]


@pytest.mark.parametrize("options", ["", "?pa=yes", "?pa=yes&route=07&ver=2024-10-01"])
def test_teams_is_posted_to_where_apprise_would_post(web, monkeypatch, options):
    addresses = []

    def note(url, params=None, **_):
        parts = urlsplit(url)
        addresses.append((parts.netloc, parts.path, params or dict(parse_qsl(parts.query))))
        raise requests.ConnectionError

    monkeypatch.setattr(requests, "post", note)
    url = f"workflows://{web.host}/0a1b/{SECRET}{options}"
    apprise.Apprise(url).notify("text")
    with pytest.raises(Undelivered):
        open_channel(url)(warning())
    assert addresses[0] == addresses[1]


@pytest.mark.parametrize("url", [url for url in EVERY if "#desk" not in url])
def test_retry_after_is_heard_on_every_service(web, url):
    web.busy = lambda: (429, {"Retry-After": "90"}, "")
    with pytest.raises(Undelivered) as failure:
        web.open(url)(warning())
    assert failure.value.wait_s == 90


def test_the_json_webhook_has_an_rfc_3339_time_and_a_key(web):
    web.open(EVERY[0])(warning())
    assert web.taken[0]["time"] == "2025-01-20T05:00:00-07:00"
    assert web.keys == ["w1"]


def test_mail_is_sent_and_its_rejection_is_a_failure(web):
    with services.mail() as server:
        send = open_channel(f"mailto://{server.host}?from=ice@example.com&to=desk@example.com")
        send(warning("A\r\nBcc: x@example.com", "<b>18</b> mm"))
        server.refuses = lambda message: True
        with pytest.raises(Undelivered):
            send(warning())
    (message,) = server.taken
    assert message["Subject"].endswith("DANGER (raised): A Bcc: x@example.com")
    assert message["Bcc"] is None
    assert message.get_content_type() == "text/plain"
    assert message.get_content().startswith("<b>18</b> mm")


def test_a_secret_can_come_from_the_environment(web, monkeypatch):
    with pytest.raises(Undelivered, match="variable ROBOT_KEY is not set"):
        web.open("wecombot://${ROBOT_KEY}")
    monkeypatch.setenv("ROBOT_KEY", SECRET)
    web.open("wecombot://${ROBOT_KEY}")(warning())
    assert len(web.taken) == 1


@pytest.mark.parametrize("url", [f"slak://{SECRET}", f"slack://{SECRET}!", f"http://[{SECRET}"])
def test_a_wrong_address_fails_without_being_repeated(web, url, caplog):
    caplog.set_level(logging.DEBUG)
    with pytest.raises(Undelivered) as failure:
        web.open(url)(warning())
    assert SECRET not in str(failure.value) + caplog.text
