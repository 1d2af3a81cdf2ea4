"""Post a warning to the user's webhook."""

from typing import Any

import requests

from spanwatch.errors import SpanwatchError


def post(url: str, warning: dict[str, Any]) -> None:
    """Send one warning. Errors leave out the address, which often holds a secret."""
    try:
        response = requests.post(
            url,
            json=warning,
            headers={"Idempotency-Key": warning["warning_id"].encode("ascii", "backslashreplace")},
            timeout=10,
            allow_redirects=False,
        )
    except requests.RequestException as error:
        raise SpanwatchError(f"the webhook cannot be reached ({type(error).__name__})") from None
    if not 200 <= response.status_code < 300:
        raise SpanwatchError(f"the webhook answered with status {response.status_code}")
