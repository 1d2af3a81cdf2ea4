"""The life of an incident: raised, worsened, changed and cleared, under one id.

A rise is announced at once. A fall is announced only when it has lasted, or when the ice has
plainly gone, so that noise about a threshold sends nothing. Missing or faulty data end no incident.
"""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from spanwatch.language import tr

LEVELS = ("danger", "silent", "warning", "fault")  # the most urgent first
CLEAR = "clear"
ENDINGS = ("cleared", "withdrawn")
HAZARDS = {"warning": 1, "danger": 2}  # the other levels say that the hazard cannot be seen

# A danger lasts above this share of design thickness, so that noise about it sends nothing.
NEAR_SHARE = 0.85
_LEAST_MELT_MM = 2.0  # less than this may be noise
_MELTED_SHARE = 0.5  # to lose this much of the ice is shedding, not noise, and needs no hold
# Growing ice is announced again once it has gained both, lest every reading send a message. The
# share is of the last announced thickness or of design thickness, whichever is greater.
_THICKER_MM = 5.0
_THICKER_SHARE = 0.3


@dataclass(frozen=True)
class Sighting:
    """How one kind of trouble stands at one site."""

    site: str
    kind: str
    level: str | None  # one of LEVELS, or None if the trouble is not seen
    time: datetime  # of the site's newest reading
    reason: str
    sure: bool = True  # whether the site could show the trouble if it had it
    mm: float | None = None
    design_mm: float | None = None
    least_mm: float | None = None  # the thinnest ice since the incident was last seen
    settled: bool = False  # whether it is free of noise, and so needs no hold


@dataclass(frozen=True)
class Incident:
    site: str
    kind: str
    incident_id: str
    warning_id: str  # of its latest message
    level: str  # as last announced
    hazard: str | None  # the last of `warning` and `danger` announced, kept through a fault
    since: datetime
    seen: datetime  # when it was last seen at its level
    reason: str
    told_mm: float | None = None  # the thickness that its latest message gave
    most_mm: float | None = None  # the thickest since
    lapsed: bool = False  # whether it seemed to end while its readings were unreliable


@dataclass(frozen=True)
class Message:
    warning_id: str
    incident_id: str
    sequence: int
    site: str
    kind: str
    event: str  # raised, worsened, changed, cleared or withdrawn
    level: str
    time: datetime
    reason: str


class OpenIncidents:
    """The open incidents of one chain.

    `holds` says, by level, how long a trouble must be gone before that is announced, and
    `sequence` is the number of the last message so far.
    """

    def __init__(
        self, holds: Mapping[str, timedelta], incidents: Iterable[Incident] = (), sequence: int = 0
    ) -> None:
        self.open = {(incident.site, incident.kind): incident for incident in incidents}
        self._holds = holds
        self.sequence = sequence

    def observe(self, sightings: Iterable[Sighting], time: datetime | None = None) -> list[Message]:
        """Take in what is seen now. An incident with no sighting stays as it is.

        Messages bear `time`, or else their sighting's.
        """
        messages = []
        for sighting in sightings:
            for each in (*self._missed_melt(sighting), sighting):
                if event := self._judge(each):
                    messages.append(self._announce(each, event, time or each.time))
        return [self._with_what_stands(message) for message in messages]

    def withdraw(self, site: str, kind: str, time: datetime, reason: str) -> Message:
        """End an incident that nothing will ever be known about. This is no all-clear."""
        return self._announce(Sighting(site, kind, "fault", time, reason), "withdrawn", time)

    def repeat(self, site: str, kind: str, time: datetime, news: str) -> Message:
        """Announce an incident again at its level, since what to do about it has changed."""
        incident = self.open[site, kind]
        again = Sighting(site, kind, incident.level, incident.seen, f"{news} {incident.reason}")
        message = self._announce(again, "changed", time)
        self.open[site, kind] = replace(incident, warning_id=message.warning_id)
        return message

    def _missed_melt(self, now: Sighting) -> list[Sighting]:
        """The low point of ice that went and grew back between two looks."""
        incident = self.open.get((now.site, now.kind))
        if incident is None or now.least_mm is None or now.mm is None:
            return []
        low = replace(now, level=None, mm=now.least_mm)
        regrown = now.level == incident.level == "danger" and _melted(now.mm, low)
        if not regrown or _near(low) or not _melted(incident.most_mm, low):
            return []
        reason = tr("The ice fell to {mm:.1f} mm, and has grown again since.", mm=low.mm)
        return [replace(low, reason=reason)]

    def _judge(self, now: Sighting) -> str | None:
        """The event that a sighting causes. If there is none, the incident is kept up to date."""
        key = now.site, now.kind
        if (incident := self.open.get(key)) is None:
            return "raised" if now.level else None
        if _worse(incident, now):
            return "worsened"
        melted = _melted(incident.most_mm, now)
        if now.level == incident.level or (incident.level == "danger" and _near(now)):
            incident = replace(incident, seen=now.time, reason=now.reason)
            if melted:
                incident = replace(incident, told_mm=now.mm, most_mm=now.mm)
        elif melted or self._lasted(incident, now):
            if now.level or now.sure:
                return "changed" if now.level else "cleared"
            incident = replace(incident, lapsed=True)
        if now.level in HAZARDS and now.mm is not None:
            incident = replace(incident, most_mm=max(now.mm, incident.most_mm or 0))
        self.open[key] = incident
        return None

    def _lasted(self, incident: Incident, now: Sighting) -> bool:
        # Even with no hold it takes a new reading: the present alone may move back.
        gone = now.time - incident.seen
        return now.settled or gone >= self._holds.get(incident.level, timedelta.resolution)

    def _announce(self, now: Sighting, event: str, time: datetime) -> Message:
        self.sequence += 1
        before = self.open.pop((now.site, now.kind), None)
        name = f"{now.site}\n{now.kind}\n{time.timestamp()}\n{self.sequence}"
        warning_id = hashlib.sha256(name.encode()).hexdigest()[:16]
        ids = warning_id, before.incident_id if before else warning_id, self.sequence
        reason = now.reason
        if event == "cleared" and before:
            reason = f"{_why_over(before, now)} {reason}".strip()
        message = Message(*ids, now.site, now.kind, event, now.level or CLEAR, time, reason)
        if event not in ENDINGS:
            told = vars(message) | {"now_mm": now.mm}
            self.open[now.site, now.kind] = incident_of(told, before, now.time)
        return message

    def _with_what_stands(self, message: Message) -> Message:
        """An all-clear names the troubles that its site still has."""
        if message.event != "cleared":
            return message
        others = [
            trouble_name(incident.level, kind)
            for (site, kind), incident in self.open.items()
            if site == message.site
        ]
        if not others:
            return message
        still = tr("Still open: {troubles}.", troubles=", ".join(others))
        return replace(message, reason=f"{still} {message.reason}")


def trouble_name(level: str, kind: str) -> str:
    """A trouble as it is named in a sentence."""
    return tr("{level} ({kind})", level=level, kind=kind.replace("_", " "))


def urgency(level: str) -> int:
    """0 for the most urgent level."""
    return (*LEVELS, CLEAR).index(level)


def incident_of(message: Mapping[str, Any], before: Incident | None, seen: datetime) -> Incident:
    """How an incident stands after a message that does not end it, which may give `now_mm`."""
    level, mm = message["level"], message.get("now_mm")
    return Incident(
        **{name: message[name] for name in ("site", "kind", "incident_id", "warning_id", "reason")},
        level=level,
        hazard=level if level in HAZARDS else before.hazard if before else None,
        since=before.since if before else message["time"],
        seen=seen,
        told_mm=mm,
        most_mm=mm if level in HAZARDS else None,
    )


def replay(messages: Iterable[Mapping[str, Any]], read: Mapping[str, datetime]) -> list[Incident]:
    """The incidents that messages leave open. Each hold starts at the site's newest reading."""
    incidents: dict[str, Incident] = {}
    for row in messages:
        before = incidents.pop(row["incident_id"], None)
        if row["event"] not in ENDINGS:
            seen = read.get(row["site"], row["time"])
            incidents[row["incident_id"]] = incident_of(row, before, seen)
    return list(incidents.values())


def _why_over(incident: Incident, now: Sighting) -> str:
    """What ended an incident, where the sighting's reason says only how things stand."""
    if incident.level == "silent":
        return tr("It is reporting again.")
    if now.mm is None:
        return ""
    if incident.level == "fault":
        return tr("Its ice can be worked out again.")
    if _melted(incident.most_mm, now):
        return tr("The ice has fallen from {mm:.1f} mm.", mm=incident.most_mm)
    if incident.level == "danger":
        return tr(
            "The ice has stayed below {pct:.0f} % of the design thickness.", pct=100 * NEAR_SHARE
        )
    return tr("The ice is no longer expected to reach the design thickness.")


def _worse(incident: Incident, now: Sighting) -> bool:
    if now.level is None:
        return False
    if now.level not in HAZARDS:
        return now.level != incident.level and incident.level != "silent"
    if incident.lapsed or HAZARDS[now.level] > HAZARDS.get(incident.hazard or "", 0):
        return True
    if now.mm is None or incident.told_mm is None:
        return False
    step = max(_THICKER_MM, _THICKER_SHARE * max(incident.told_mm, now.design_mm or 0))
    return now.mm >= incident.told_mm + step


def _melted(most_mm: float | None, now: Sighting) -> bool:
    """Whether half the ice or more has gone."""
    if now.mm is None or most_mm is None or not now.sure:
        return False
    return most_mm - now.mm >= max(_MELTED_SHARE * most_mm, _LEAST_MELT_MM)


def _near(now: Sighting) -> bool:
    return bool(now.mm and now.design_mm and now.mm >= NEAR_SHARE * now.design_mm)
