"""The table `stretches`, and the replacing of just their rows in an asset's other tables."""

import json
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from spanwatch.resources.session import Session
from spanwatch.resources.staleness import Rule
from spanwatch.stretches import Stretch, joined

_EVER_S = 2**35  # further from 1970 than any reading, and still a date


def load_stretches(session: Session, step: str, keys: Sequence[str]) -> dict[str, list[Stretch]]:
    found: dict[str, list[Stretch]] = {key: [] for key in keys}
    for key, start, end, fingerprint, facts in session.rows(
        """SELECT * EXCLUDE (step) FROM stretches
           WHERE step = ? AND key IN (SELECT unnest(?::VARCHAR[])) ORDER BY start_s""",
        [step, list(keys)],
    ):
        found[key].append(Stretch(start, end, fingerprint, json.loads(facts)))
    return found


def replace_stretches(
    session: Session, rule: Rule, redone: Mapping[str, Sequence[Stretch]]
) -> None:
    """Delete the rows that these stretches cover, and store their fingerprints."""
    if not (runs := [(key, *run) for key, ours in redone.items() for run in joined(ours)]):
        return
    keys, starts, ends = map(list, zip(*runs, strict=True))
    listed = "(SELECT unnest($keys) AS site, unnest($starts) AS since, unnest($ends) AS until)"
    session.rows(
        f"""DELETE FROM stretches USING {listed}
            WHERE step = $step AND key = site AND start_s < until AND end_s > since""",
        {"keys": keys, "starts": starts, "ends": ends, "step": rule.name},
    )
    times = {"keys": keys, "starts": list(map(_time, starts)), "ends": list(map(_time, ends))}
    # The outer bounds are constants, by which DuckDB passes over the rest of the table unread.
    bounds = {"first": _time(min(starts)), "last": _time(max(ends))}
    for table in rule.by_stretch:
        session.rows(
            f"""DELETE FROM {table} USING {listed}
                WHERE {rule.key} = site AND time >= since AND time < until
                  AND time >= $first AND time < $last""",
            {**times, **bounds},
        )
    rows = [
        (rule.name, key, float(s.start), float(s.end), s.fingerprint, json.dumps(s.facts))
        for key, ours in redone.items()
        for s in ours
        if s.fingerprint
    ]
    session.insert("stretches", rows)


def _time(seconds: float) -> datetime:
    return datetime.fromtimestamp(min(max(seconds, -_EVER_S), _EVER_S), UTC)
