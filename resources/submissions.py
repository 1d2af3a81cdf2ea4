"""A round of submission to the TROLIE server: what is due is sent, and all of it is recorded."""

import time
from collections.abc import Collection

from spanwatch.resources.project import Project
from spanwatch.settings.trolie import Kind
from spanwatch.trolie.client import Client
from spanwatch.trolie.offers import propose
from spanwatch.trolie.record import LAST_RECORDED, Recorded, Row
from spanwatch.trolie.rounds import ROUND_S, VALID_FOR_S, Earlier, moment, send, window

_ANSWERED = """
    SELECT origin_id, status, problem, unmet, EXISTS (
        FROM trolie_submissions later
        WHERE later.url = s.url AND later.begins = s.begins AND later.time > s.time
          AND later.first_resource <= s.last_resource AND later.last_resource >= s.first_resource)
    FROM trolie_submissions s WHERE url = ? AND begins = to_timestamp(?)
    ORDER BY time, first_resource"""
_RESUME = """SELECT epoch(max(retry_time)) FROM trolie_submissions
             WHERE url = ? AND retry_time > to_timestamp(?)"""


def submit(project: Project, kinds: Collection[Kind], outdated: Collection[str] = ()) -> list[str]:
    """Send each kind of proposal. Returns what is wrong, which `trolie_status` holds too."""
    client, troubles = Client(project.settings.trolie), []
    with project.locks.hold("trolie"):
        ends = time.time() + ROUND_S
        for kind in sorted(kinds, reverse=True):
            now = time.time()
            problems = list(dict.fromkeys(_round(project, client, kind, now, ends, outdated)))
            rows = [(moment(now), kind, problem) for problem in problems or (None,)]
            with project.warehouse.write() as session:
                session.delete("trolie_status", kind=[kind])
                session.insert("trolie_status", rows)
            troubles += [f"The {kind} proposal: {problem}" for problem in problems]
    return troubles


def _round(
    project: Project, client: Client, kind: Kind, now: float, ends: float, outdated: Collection[str]
) -> list[str]:
    settings, url = project.settings, project.settings.trolie.url
    begins, deadline = window(kind, settings, now, ends)
    with project.warehouse.read() as session:
        proposal, notes = propose(session.connection, settings, now, begins, outdated, VALID_FOR_S)
        last = session.connection.sql(LAST_RECORDED, params={"kind": kind, "now": now})
        recorded = Recorded(last.to_arrow_table())
        earlier = [Earlier(*row) for row in session.rows(_ANSWERED, [url, begins])]
        ((resume,),) = session.rows(_RESUME, [url, now])

    def store(table: str, rows: list[Row]) -> None:
        stamp = {"time": moment(now), "kind": kind, "begins": moment(begins)}
        if rows:
            with project.warehouse.write() as session:
                session.insert(table, [row | stamp for row in rows])

    problems = notes.left_out if proposal.resources else [*notes.left_out, "it holds no rating"]
    return problems + send(client, proposal, deadline, recorded, earlier, resume, store)
