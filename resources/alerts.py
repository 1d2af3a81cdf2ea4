"""The alerts as a Dagster resource: the incidents that are open, and the channels to tell."""

from datetime import datetime
from typing import Any

import dagster as dg

from spanwatch.alerts.lifecycle import Incident
from spanwatch.alerts.restore import open_incidents
from spanwatch.alerts.rows import SITE
from spanwatch.checks import undelivered
from spanwatch.errors import SpanwatchError
from spanwatch.history.incidents import drop_incidents, kept_incidents
from spanwatch.resources.project import Project
from spanwatch.resources.session import Session


class Alerts(dg.ConfigurableResource["Alerts"]):
    """The open incidents, and the channels that the settings name."""

    project: dg.ResourceDependency[Project]

    def standing(
        self, session: Session, chain: str, newest: dict[str, datetime]
    ) -> tuple[list[Incident], int, bool]:
        """The open incidents, the last message's number, and whether the list had been kept.

        Where it was not, it is made from the messages and the time of each site's `newest` reading.
        """
        ((sequence,),) = session.rows(f"SELECT coalesce(max(sequence), 0) FROM {chain}_warnings")
        drop_incidents(self.project, chain, before=sequence)
        if (kept := kept_incidents(self.project, chain, sequence)) is not None:
            return kept, sequence, True
        messages = session.dicts(
            f"""SELECT * RENAME ({SITE[chain]} AS site) FROM {chain}_warnings
                WHERE sequence > 0 ORDER BY sequence"""
        )
        return open_incidents(messages, newest), sequence, False

    def send(self, chain: str) -> int:
        """Send all that is due and say how many. If a channel fails, the others are still tried."""
        from spanwatch.alerts.delivery import deliver

        warehouse, settings = self.project.warehouse, self.project.settings
        waiting, channels = undelivered(chain), {"channels": list(settings.alerts.addresses)}

        def record(rows: list[tuple[Any, ...]]) -> None:
            with warehouse.write() as session:
                session.insert(f"{chain}_deliveries", rows)

        with warehouse.read() as session:
            in_order = f"{waiting} ORDER BY sequence NULLS FIRST, w.time, warning_id"
            due = session.dicts(in_order, channels)
        errors = deliver(due, settings, record)
        with warehouse.write() as session:
            session.rows(
                f"""UPDATE {chain}_warnings
                    SET sent = warning_id NOT IN (SELECT warning_id FROM ({waiting}))
                    WHERE sent IS NOT TRUE
                      AND warning_id IN (SELECT warning_id FROM {chain}_deliveries)""",
                channels,
            )
        if errors:
            raise SpanwatchError(". ".join(errors))
        return len(due)
