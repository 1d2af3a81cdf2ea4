"""The table `stretches`, and the replacing of just their rows in an asset's other tables."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from spanwatch.clocks.zones import utc
from spanwatch.resources.session import Session
from spanwatch.resources.staleness import Rule
from spanwatch.stretches import Stretch, joined
from spanwatch.tables.catalogue import TABLES

_RUNS = "(SELECT unnest($keys) AS site, unnest($starts) AS since, unnest($ends) AS until)"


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
    session: Session,
    rule: Rule,
    redone: Mapping[str, Sequence[Stretch]],
    changed: Mapping[str, list[tuple[float, float]] | None],
) -> None:
    """Store the stretches' fingerprints, and delete their rows, or just those that changed."""
    covered = {key: joined(ours) for key, ours in redone.items()}
    if runs := _runs(covered, float):
        session.rows(
            f"""DELETE FROM stretches USING {_RUNS}
                WHERE step = $step AND key = site AND start_s < until AND end_s > since""",
            runs | {"step": rule.name},
        )
    rows = [
        (rule.name, key, float(s.start), float(s.end), s.fingerprint, json.dumps(s.facts))
        for key, ours in redone.items()
        for s in ours
        if s.fingerprint
    ]
    session.insert("stretches", rows)
    runs = _runs(covered | {key: ours for key, ours in changed.items() if ours is not None}, utc)
    for table in (table for table in rule.by_stretch if runs and "time" in TABLES[table].names):
        # The outer bounds are constants, by which DuckDB passes over the rest of the table unread.
        session.rows(
            f"""DELETE FROM {table} USING {_RUNS}
                WHERE {rule.key} = site AND time >= since AND time < until
                  AND time >= $first AND time < $last""",
            runs | {"first": min(runs["starts"]), "last": max(runs["ends"])},
        )


def _runs(by_key: Mapping[str, Any], as_value: Callable[[float], Any]) -> dict[str, Any]:
    rows = [(key, as_value(a), as_value(b)) for key, runs in by_key.items() for a, b in runs]
    return dict(zip(("keys", "starts", "ends"), map(list, zip(*rows, strict=True)), strict=False))
