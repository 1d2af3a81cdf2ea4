"""One round of submission: when it is due, and which parts of a proposal still have to go."""

import json
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from spanwatch.language import tr
from spanwatch.settings.project import Settings
from spanwatch.settings.trolie import EVERY_MINUTES, Kind
from spanwatch.thermal.ratings.forecast_hours import next_hour
from spanwatch.thermal.ratings.lasting import DELIVERY_S
from spanwatch.trolie.client import ACCEPTED, LATE, TOO_MANY, Answer, Client
from spanwatch.trolie.proposal import Proposal
from spanwatch.trolie.record import Recorded, Row

# A real-time rating is in force until the next round, so it must be safe for that long.
VALID_FOR_S = 60 * EVERY_MINUTES - DELIVERY_S
ROUND_S = 60 * (EVERY_MINUTES - 1)  # so that it ends before the next begins
_PERIODS_PER_REQUEST = 50_000  # about 20 MB
# After one of these, sending the same again can only get the same answer.
_FINAL = (ACCEPTED, 400, 422)
# After one of these, or no answer, the other parts would fail too.
_FATAL = (None, 401, 403, LATE, TOO_MANY)


class Earlier(NamedTuple):
    """A request for the same forecast window, and whether a later one has `replaced` any of it."""

    origin_id: str
    status: int | None
    problem: str | None
    unmet: str | None
    replaced: bool


def window(kind: Kind, settings: Settings, now: float, ends: float) -> tuple[float | None, float]:
    """The forecast's first hour, or None for real-time ratings, and the deadline for sending.

    Times are seconds since 1970. The round `ends` at the latest then.
    """
    if kind == "realtime":
        return None, now + VALID_FOR_S
    begins = next_hour(now + settings.trolie.deadline_s + 1, settings.zone)
    return begins, min(begins - settings.trolie.deadline_s, ends)


def send(
    client: Client,
    proposal: Proposal,
    deadline: float,
    recorded: Recorded,
    earlier: Sequence[Earlier],
    resume: float | None,
    store: Callable[[str, list[Row]], None],
) -> list[str]:
    """Send the parts that have no final answer yet, and return what went wrong.

    resume: the time before which the server has asked for no request.
    store: adds rows to trolie_ratings or trolie_submissions, at once.
    """
    if resume and resume >= deadline:
        return [tr("the server takes no request until {time} UTC", time=f"{moment(resume):%H:%M}")]
    time.sleep(max((resume or 0) - time.time(), 0))
    answers = {
        each.origin_id: Answer(each.status, each.problem)
        for each in earlier
        if each.status in _FINAL and not each.replaced
    }
    problems, unmet = [], earlier[-1].unmet if earlier else None
    store("trolie_ratings", recorded.left_out(proposal.resources))
    for part in proposal.parts(_PERIODS_PER_REQUEST // proposal.values.shape[1]):
        if (answer := answers.get(part.fingerprint)) is None:
            # The record comes first, so that nothing that was sent can be missing from it.
            store("trolie_ratings", recorded.changes(part))
            answer = client.submit(part, deadline)
            store("trolie_submissions", [_submission(part, answer) | {"url": client.settings.url}])
            unmet = answer.unmet  # Only the last answer has counted every part.
        problems.append(answer.problem)
        if answer.status in _FATAL:
            break
    return [problem for problem in (*problems, unmet) if problem]


def _submission(part: Proposal, answer: Answer) -> Row:
    return {
        "first_resource": part.resources[0],
        "last_resource": part.resources[-1],
        "resources": len(part.resources),
        "unit": part.unit,
        "durations": json.dumps(part.durations),
        "origin_id": part.fingerprint,
        "status": answer.status,
        "problem": answer.problem,
        "unmet": answer.unmet,
        "retry_time": moment(answer.retry_at),
    }


def moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)
