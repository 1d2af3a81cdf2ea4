"""Post warnings to an HTTP address, and read the answer as its service means it.

A service is known by its address's path, so that it is also known behind a relay. Errors leave out
the address and the answer's text, either of which may hold a secret.

Teams answers before its workflow runs, so a later failure shows only in the workflow's history.
"""

import html
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import requests
from urllib3 import Retry
from urllib3.exceptions import InvalidHeader

from spanwatch.alerts.pace import Limit
from spanwatch.alerts.wording import Json, as_text
from spanwatch.errors import SpanwatchError
from spanwatch.language import tr

TIMEOUT_S = 10
TEXT_BYTES = 2000  # WeCom takes 2,048, and the others more
_LONGEST_ANSWER_KB = 64
_BUSY_WAIT_S = 20  # when a service says that it is busy, but not for how long
# Teams' connectors pass on an error of the service behind them as the text of a 200 answer.
_RELAYED_ERROR = re.compile(
    r"(?i)endpoint returned HTTP error (\d{3})|^Webhook message delivery failed"
)
# "Too many messages" as HTTP, DingTalk (two codes), WeCom and Feishu say it.
_BUSY_CODES = {"429", "130101", "410100", "45009", "11232"}


class Service(NamedTuple):
    path: str
    limit: Limit | None


ROBOT = Service(r"/(robot|cgi-bin/webhook)/send/?$", Limit(20))  # DingTalk and WeCom
FEISHU = Service(r"/open-apis/bot/v2/hook/", Limit(100, 0.2))  # and Lark
SLACK = Service(r"^/services/T[A-Z0-9]+/B[A-Z0-9]+/\w+/?$", Limit(60, 1.0))
TEAMS = Service(r"/triggers/manual/paths/invoke|/webhookb2/", Limit(60, 0.25))
PROGRAM = Service("", None)  # any other address


class Undelivered(SpanwatchError):
    """A channel did not take a message. `wait_s` is how long it asks to be left alone."""

    def __init__(self, cause: str, wait_s: float = 0.0) -> None:
        super().__init__(cause)
        self.wait_s = wait_s


def service_at(url: str) -> Service:
    try:
        path = urlsplit(url).path
    except ValueError:
        raise Undelivered(tr("its address is not valid")) from None
    return next(s for s in (ROBOT, FEISHU, SLACK, TEAMS, PROGRAM) if re.search(s.path, path))


def post(url: str, warnings: Sequence[Json], phones: Sequence[str] = ()) -> None:
    """Send warnings as one message. DingTalk mentions the owners of `phones`."""
    service = service_at(url)
    key = warnings[0]["warning_id"]
    if len(warnings) > 1:
        key += f"-{warnings[-1]['warning_id']}-{len(warnings)}"
    try:
        with requests.post(
            url,
            json=_body(service, warnings, phones),
            headers={"Idempotency-Key": key.encode("ascii", "backslashreplace")},
            timeout=TIMEOUT_S,
            allow_redirects=False,
            stream=True,
        ) as response:
            chunks = islice(response.iter_content(1024), _LONGEST_ANSWER_KB)
            answer = b"".join(chunks).decode(errors="replace")
    except (requests.RequestException, ValueError) as error:
        raise Undelivered(
            tr("it cannot be reached ({error})", error=type(error).__name__)
        ) from None
    cause = tr("it answered with status {status}", status=response.status_code)
    if 200 <= response.status_code < 300:
        refusal = _refusal_within(service, answer.strip())
        if refusal is None:
            return
        cause += f", {refusal}"
    wait_s = _BUSY_WAIT_S if _BUSY_CODES.intersection(re.findall(r"\d+", cause)) else 0.0
    with suppress(KeyError, InvalidHeader):
        wait_s = max(1.0, Retry().parse_retry_after(response.headers["Retry-After"]))
    raise Undelivered(cause, wait_s)


def _body(service: Service, warnings: Sequence[Json], phones: Sequence[str]) -> dict[str, Any]:
    title, body = as_text(warnings, TEXT_BYTES)
    text = f"{title}\n{body}"
    if service is ROBOT:
        mentions = {"at": {"atMobiles": list(phones), "isAtAll": False}} if phones else {}
        return {"msgtype": "text", "text": {"content": text}, **mentions}
    if service is FEISHU:
        return {"msg_type": "text", "content": {"text": text}}
    fields = dict(warnings[0])
    if len(warnings) > 1:
        fields["warnings"] = list(warnings)
    if service is TEAMS:
        # The warning's own keys stay, since a Logic App of the user's has such an address too.
        return fields | {"type": "message", "attachments": [_card(title, *body.splitlines())]}
    return fields | {"text": html.escape(text, quote=False), "mrkdwn": False}  # for Slack


def _card(*lines: str) -> dict[str, Any]:
    """An Adaptive Card. A TextRun, unlike a TextBlock, is not read as Markdown."""
    return {
        "contentType": "application/vnd.microsoft.card.adaptive",
        "content": {
            "type": "AdaptiveCard",
            "version": "1.2",
            "body": [
                {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": line}]}
                for line in lines
            ],
        },
    }


def _refusal_within(service: Service, answer: str) -> str | None:
    fields = {}
    with suppress(ValueError, TypeError):
        fields = {**json.loads(answer)}
    if service is FEISHU:
        name, code = "code", fields.get("code", fields.get("StatusCode"))
    elif service is ROBOT:
        name, code = "errcode", fields.get("errcode")
    else:
        name, code = "errcode", fields.get("errcode") or 0
    if str(code) != "0":
        if str(code).lstrip("-").isdigit():
            return tr("but with {name} {code}", name=name, code=code)
        return tr("but without {name} 0", name=name)
    if fields.get("ok") is False or (service is SLACK and answer != "ok"):
        return tr("but not with `ok`")
    if relayed := _RELAYED_ERROR.search(answer):
        return tr("but with error {code} from Teams", code=relayed[1] or "text")
    return None
