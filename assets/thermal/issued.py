"""Adding ratings to the record of those that were issued."""

from collections.abc import Mapping
from contextlib import nullcontext
from datetime import UTC, datetime
from importlib.metadata import version

import pandas as pd

from spanwatch.fingerprints import digest
from spanwatch.resources.records import unless_repeated
from spanwatch.resources.results import Result
from spanwatch.resources.session import Session
from spanwatch.resources.update import Update

RECORD = "thermal_rating_record"
_RELEASE = version("spanwatch")


def record(
    update: Update,
    key: str,
    result: Result,
    kind: str,
    rows: pd.DataFrame,
    stamp: Mapping[str, str | None],
    session: Session | None = None,
) -> None:
    """Add a station's or circuit's "latest" or "forecast" ratings, unless they are its last issue.

    `stamp` has the columns that say what they were made with. The fact of the name `kind`
    stands for that issue, so the record is searched only without it.
    """
    owner = {str(update.rule.key): key, "kind": kind}
    stamp = {**stamp, "code_version": f"{_RELEASE}+{update.rule.code_version}"}
    lines = rows.to_json(
        orient="records", lines=True, date_format="iso", double_precision=15, force_ascii=False
    )
    before, result.facts[kind] = (
        update.state.fact(update.rule.name, key, kind),
        digest(lines, stamp),
    )
    if rows.empty or before == result.facts[kind]:
        return
    columns = {name: rows[name].array for name in ("time", "rating_a", "valid_until")}
    issue = {"issued_time": datetime.now(UTC), "inputs": lines.rstrip("\n").split("\n")}
    new = pd.DataFrame({**columns, **issue, **owner, **stamp})
    if before is None:
        with nullcontext(session) if session else update.read() as opened:
            new = unless_repeated(opened, RECORD, new, **owner)
    tables = result.outcome.tables
    tables[RECORD] = pd.concat([tables[RECORD], new]) if RECORD in tables else new
