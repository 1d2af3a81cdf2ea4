"""Open a channel for warnings: an HTTP address, or any of Apprise's URLs."""

import logging
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import urlencode

from spanwatch.alerts.pace import Limit
from spanwatch.alerts.webhook import ROBOT, TEXT_BYTES, Undelivered, post, service_at
from spanwatch.alerts.wording import Json, as_text
from spanwatch.language import tr

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_TYPES = {"danger": "failure", "clear": "success"}


@dataclass(frozen=True, repr=False)
class Channel:
    """Call it to send warnings as one message. Its `Undelivered` never holds a secret."""

    url: str
    send: Callable[[Sequence[Json]], None]
    limit: Limit | None
    most_bytes: int = TEXT_BYTES

    def __call__(self, *warnings: Json) -> None:
        self.send(warnings)


def with_secrets(address: str) -> str:
    """An address with each `${NAME}` replaced by that environment variable."""
    # These libraries log addresses and tokens.
    for library in ("apprise", "urllib3"):
        logging.getLogger(library).setLevel(logging.CRITICAL + 1)
    for name in _VARIABLE.findall(address):
        if not os.environ.get(name):
            raise Undelivered(tr("the environment variable {name} is not set", name=name))
    return _VARIABLE.sub(lambda found: os.environ[found[1]], address).strip()


def open_channel(address: str) -> Channel:
    url = with_secrets(address)
    if not url.lower().startswith(("http://", "https://")):
        import apprise

        asset = apprise.AppriseAsset(app_id="spanwatch", app_desc="spanwatch", image_url_mask="")
        service: Any = apprise.Apprise.instantiate(url, asset=asset)
        if service is None:
            raise Undelivered(tr("its address is neither http(s) nor a valid Apprise URL"))
        if service.secure_protocol == "dingtalk":
            return Channel(service.token, partial(_to_dingtalk, service), ROBOT.limit)
        webhook = _webhook_of(service)
        if webhook is None:
            most_bytes = min(service.body_maxlen, TEXT_BYTES)
            services = apprise.Apprise(service, asset=asset)
            send = partial(_notify, services, url.startswith("mailto"), most_bytes)
            return Channel(url, send, Limit(60, service.request_rate_per_sec), most_bytes)
        url = webhook
    return Channel(url, partial(post, url), service_at(url).limit)


def _webhook_of(service: Any) -> str | None:
    """The HTTP address of a service that we post to ourselves.

    Apprise hides `Retry-After`, and takes a refusal inside a 200 answer for success.
    """
    match str(service.service_name):
        case "WeCom Bot":
            return service.api_url
        case "Lark (Feishu)":
            return service.webhook_url
        case "Feishu":
            return service.notify_url.format(token=service.token)
        case "Slack" if service.mode == "hook" and service.channels == [None]:
            return f"{service.webhook_url}/{service.token_a}/{service.token_b}/{service.token_c}"
    if "workflows" in (service.secure_protocol or ()) and not service.template:
        base = f"https://{service.host}:{service.port or 443}"
        if service.power_automate:
            base += "/powerautomate/automations/direct"
            base += f"/cu/{service.routing_id}" if service.routing_id else ""
        query = {"api-version": service.api_version, "sig": service.signature}
        query |= {"sp": "/triggers/manual/run", "sv": "1.0"}
        path = f"workflows/{service.workflow}/triggers/manual/paths/invoke"
        return f"{base}/{path}?{urlencode(query)}"
    return None


def _to_dingtalk(service: Any, warnings: Sequence[Json]) -> None:
    url = service.notify_url.format(token=service.token)
    if service.secret:  # a signature lasts an hour, so each message gets its own
        url += "&timestamp={}&sign={}".format(*service.get_signature())
    post(url, warnings, service.targets)


def _notify(services: Any, is_mail: bool, most_bytes: int, warnings: Sequence[Json]) -> None:
    import apprise

    title, body = as_text(warnings, most_bytes)
    kind = apprise.NotifyType(_TYPES.get(warnings[-1]["level"], "warning"))
    if not is_mail:  # Apprise escapes a body for each service's markup, but not every title
        title, body = "", f"{title}\n{body}"
    if not services.notify(body, title, kind, body_format=apprise.NotifyFormat.TEXT):
        raise Undelivered(
            tr("it cannot be reached, or it refused the message; `apprise -vv URL` shows why")
        )
