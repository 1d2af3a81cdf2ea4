"""Open a channel for warnings: an HTTP address, or any of Apprise's URLs."""

import logging
import os
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from spanwatch.alerts.webhook import Undelivered, post
from spanwatch.alerts.wording import as_text

Send = Callable[[dict[str, Any]], None]

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_TYPES = {"danger": "failure", "clear": "success"}


def open_channel(address: str) -> Send:
    """A function that sends one warning. Both raise `Undelivered`, which never holds a secret."""
    # These libraries log addresses and tokens.
    for name in ("apprise", "urllib3"):
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    url = _VARIABLE.sub(_from_environment, address).strip()
    if url.lower().startswith(("http://", "https://")):
        return partial(post, url)

    import apprise

    asset = apprise.AppriseAsset(app_id="spanwatch", app_desc="spanwatch", image_url_mask="")
    service: Any = apprise.Apprise.instantiate(url, asset=asset)
    if service is None:
        raise Undelivered("its address is neither http(s) nor a valid Apprise URL")
    # Apprise takes any 200 from these two for success, though their errors come inside one.
    if service.secure_protocol == "dingtalk":
        return partial(_to_dingtalk, service)
    if service.secure_protocol == "wecombot":
        return partial(post, service.api_url)
    return partial(_notify, apprise.Apprise(service, asset=asset), url.startswith("mailto"))


def _from_environment(found: re.Match[str]) -> str:
    if not (value := os.environ.get(found[1])):
        raise Undelivered(f"the environment variable {found[1]} is not set")
    return value


def _to_dingtalk(service: Any, warning: dict[str, Any]) -> None:
    url = service.notify_url.format(token=service.token)
    if service.secret:
        url += "&timestamp={}&sign={}".format(*service.get_signature())
    post(url, warning)


def _notify(services: Any, is_mail: bool, warning: dict[str, Any]) -> None:
    import apprise

    title, body = as_text(warning)
    kind = apprise.NotifyType(_TYPES.get(warning["level"], "warning"))
    if not is_mail:  # Apprise escapes a body for each service's markup, but not every title
        title, body = "", f"{title}\n{body}"
    if not services.notify(body, title, kind, body_format=apprise.NotifyFormat.TEXT):
        raise Undelivered(
            "it cannot be reached, or it refused the message; `apprise -vv URL` shows why"
        )
