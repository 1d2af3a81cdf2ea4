"""Submit a proposal to a TROLIE server, with OAuth2 client credentials.

Secrets come from the environment and stay in memory. No message holds one, even if a server does.
"""

import gzip
import json
import os
import time
from base64 import b64encode
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any, NamedTuple
from urllib.parse import quote_plus

import requests
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from spanwatch.errors import SpanwatchError
from spanwatch.language import tr
from spanwatch.settings.trolie import TrolieSettings
from spanwatch.trolie.proposal import Proposal

CLIENT_ID, CLIENT_SECRET = "SPANWATCH_TROLIE_CLIENT_ID", "SPANWATCH_TROLIE_CLIENT_SECRET"
ACCEPTED, LATE, TOO_MANY = 202, 409, 429

_METHODS = {"forecast": "PATCH", "realtime": "POST"}
_TIMEOUT_S = 10, 60
_LONGEST_ANSWER_KB = 1024
_LONGEST_WAIT_S = 3600
_TRIES = 5
_ERRORS_KEPT = 10


class Answer(NamedTuple):
    """`status` is None if the server gave none. `unmet` says which ratings it still lacks."""

    status: int | None
    problem: str | None = None
    unmet: str | None = None
    retry_at: float | None = None


class _NoAnswer(SpanwatchError):
    """The request could not be made."""


@dataclass
class Client:
    settings: TrolieSettings
    _tokens: dict[str, str] = field(default_factory=dict, repr=False)
    _secrets: set[str] = field(default_factory=set, repr=False)
    _compress: bool = False

    def submit(self, proposal: Proposal, deadline: float) -> Answer:
        """Send it, and try again where the server says how, but never after `deadline`."""
        try:
            return self._submit(proposal, deadline)
        except _NoAnswer as error:
            return Answer(None, str(error))

    def _submit(self, proposal: Proposal, deadline: float) -> Answer:
        body, renewed = "".join(proposal.text()).encode(), False
        for tries_left in reversed(range(_TRIES)):
            response, fields = self._send(proposal.kind, body, deadline)
            status, encodings = response.status_code, response.headers.get("Accept-Encoding", "")
            if status == TOO_MANY:
                retry_at = time.time() + _wait_s(response)
                if retry_at >= deadline or not tries_left:
                    return Answer(
                        status, tr("the server limits the rate of requests"), None, retry_at
                    )
                time.sleep(max(retry_at - time.time(), 0))
            elif status == 401 and not renewed:
                del self._tokens[proposal.kind]
                renewed = True
            elif status == 415 and not self._compress and "gzip" in encodings:
                self._compress = True
            elif status == 413 and len(proposal.resources) > 1:
                return self._in_halves(proposal, deadline)
            else:
                break
        return self._read(status, fields, proposal.resources)

    def _in_halves(self, proposal: Proposal, deadline: float) -> Answer:
        one, other = proposal.parts((len(proposal.resources) + 1) // 2)
        if (first := self._submit(one, deadline)).status != ACCEPTED:
            return first
        second = self._submit(other, deadline)
        return second._replace(problem=second.problem or first.problem)

    def _send(
        self, kind: str, body: bytes, deadline: float
    ) -> tuple[requests.Response, dict[str, Any]]:
        if kind not in self._tokens:
            self._tokens[kind] = self._token(kind)
        if time.time() >= deadline:
            raise _NoAnswer(tr("it expired before it could be sent"))
        media = f"application/vnd.trolie.rating-{kind}-proposal"
        headers = {
            "Content-Type": f"{media}.v1+json",
            "Accept": f"{media}-status.v1+json, application/problem+json",
        }
        if self._compress:
            body, headers["Content-Encoding"] = gzip.compress(body, 1), "gzip"
        url = f"{(self.settings.url or '').rstrip('/')}/rating-proposals/{kind}"
        return _request(
            tr("server"), _METHODS[kind], url, f"Bearer {self._tokens[kind]}", headers, body
        )

    def _token(self, kind: str) -> str:
        client, secret = os.environ.get(CLIENT_ID), os.environ.get(CLIENT_SECRET)
        if not (client and secret):
            raise _NoAnswer(
                tr("set {id} and {secret} in the environment", id=CLIENT_ID, secret=CLIENT_SECRET)
            )
        # RFC 6749, 2.3.1: both are form-encoded before they are joined.
        basic = b64encode(f"{quote_plus(client)}:{quote_plus(secret)}".encode()).decode()
        self._secrets |= {secret, quote_plus(secret), basic}
        scope = self.settings.scope or f"write:{kind}-proposals"
        response, fields = _request(
            tr("token server"),
            "POST",
            self.settings.token_url or "",
            f"Basic {basic}",
            {"Accept": "application/json"},
            {"grant_type": "client_credentials", "scope": scope},
        )
        token = fields.get("access_token")
        if response.status_code != 200 or not isinstance(token, str) or not token:
            cause = f" ({self._quote(fields['error'])})" if "error" in fields else ""
            raise _NoAnswer(
                tr(
                    "the token server gave no token, with status {status}",
                    status=f"{response.status_code}{cause}",
                )
            )
        self._secrets.add(token)
        return token

    def _read(self, status: int, fields: dict[str, Any], sent: list[str]) -> Answer:
        if status != ACCEPTED:
            what = tr("its forecast window is not open") if status == LATE else tr("it was refused")
            detail = fields.get("detail") or fields.get("title")
            said = f": {self._quote(detail)}" if detail else ""
            return Answer(
                status, tr("{what}, with status {status}", what=what, status=f"{status}{said}")
            )
        errors, unmet = (
            [each for each in listed if isinstance(each, dict)]
            if isinstance(listed, list)
            else None
            for listed in map(fields.get, ("proposal-validation-errors", "incomplete-obligations"))
        )
        if errors is None:
            return Answer(
                status,
                tr("the answer is not a proposal status, so the ratings may not be accepted"),
            )
        problem: str | None = None
        lacking: str | None = None
        # The errors and their count are the whole window's, so some may be of other requests.
        errors = [error for error in errors if error.get("resource-id") in (None, *sent)]
        if errors:
            causes = [
                self._quote(f"{error.get('resource-id', '?')}: {error.get('message', '')}")
                for error in errors[:_ERRORS_KEPT]
            ]
            problem = "; ".join([tr("the server found {n} invalid", n=len(errors)), *causes])
        if count := fields.get("incomplete-obligation-count"):
            names = ", ".join(str(each.get("resource-id")) for each in unmet or ())
            lacking = self._quote(
                tr("the server still lacks ratings for {n}: {names}", n=count, names=names)
            )
        return Answer(status, problem, lacking)

    def _quote(self, said: object) -> str:
        """A server's words, on one short line and with no secret in them."""
        text = str(said)
        for secret in sorted(self._secrets, key=len, reverse=True):
            text = text.replace(secret, "***")
        return "".join(c if c.isprintable() else " " for c in text[:500])


def _request(
    who: str, method: str, url: str, authorization: str, headers: dict[str, str], data: Any
) -> tuple[requests.Response, dict[str, Any]]:
    """A response and its JSON. A redirect is not followed, since it would take a secret along."""
    try:
        with requests.request(
            method,
            url,
            data=data,
            headers=headers,
            auth=partial(_authorise, authorization),
            timeout=_TIMEOUT_S,
            allow_redirects=False,
            stream=True,
        ) as response:
            text = b"".join(islice(response.iter_content(1024), _LONGEST_ANSWER_KB))
    except (requests.RequestException, ValueError) as error:
        raise _NoAnswer(
            tr("the {who} cannot be reached ({error})", who=who, error=type(error).__name__)
        ) from None
    with suppress(ValueError, TypeError, RecursionError):
        return response, {**json.loads(text)}
    return response, {}


def _authorise(value: str, request: requests.PreparedRequest) -> requests.PreparedRequest:
    """As `auth`, since requests would replace a plain header with an entry of ~/.netrc."""
    request.headers["Authorization"] = value
    return request


def _wait_s(response: requests.Response) -> float:
    """How long the server asks for, as seconds or as a date; a minute if it does not say."""
    for header in ("Retry-After", "X-Rate-Limit-Reset"):
        with suppress(KeyError, InvalidHeader):
            return min(Retry().parse_retry_after(response.headers[header]), _LONGEST_WAIT_S)
    return 60
