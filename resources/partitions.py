"""Terminals, stations and seasons as flat dynamic partitions."""

import re
from collections.abc import Collection, Iterable
from urllib.parse import unquote

import dagster as dg

from spanwatch.clocks.zones import utc
from spanwatch.resources.state import State
from spanwatch.seasons import season_of, seasons_between

PARTITIONS = {
    key: dg.DynamicPartitionsDefinition(name=f"{key}s") for key in ("terminal", "station", "season")
}
KINDS = {"icing": ("terminal", "season"), "thermal": ("station",)}  # of each chain's partitions

# What Dagster or its UI would take for a range, a list or a second dimension.
_UNSAFE = re.compile(r"[%|,\[\]\x00-\x1f]|\.(?=\.\.)")


def key_of(name: str) -> str:
    return _UNSAFE.sub(lambda found: f"%{ord(found[0]):02X}", name)


def name_of(key: str) -> str:
    return unquote(key)


def seasons_of(state: State, terminal: str) -> set[str]:
    """The seasons that a terminal's files reach into, whether it has been analysed or not."""
    if not (site := state.sites["icing"].get(terminal)):
        return set()
    calendar = state.settings.zone, state.settings.season_start_month
    return set(seasons_between(utc(site.first), utc(site.last), *calendar))


def names_of(state: State, kind: str) -> Collection[str]:
    """The terminals or stations that have files, or the seasons that have readings."""
    if kind != "season":
        return state.sites["icing" if kind == "terminal" else "thermal"].keys()
    calendar = state.settings.zone, state.settings.season_start_month
    unread = (site for name, site in state.sites["icing"].items() if name not in state.terminals)
    ends = {utc(end) for site in unread for end in (site.first, site.last)}
    return {*state.terminals_by_season, *(season_of(end, *calendar) for end in ends)}


def register(instance: dg.DagsterInstance, state: State, kinds: Iterable[str]) -> None:
    """Make the partition keys those of the project, since a key must exist before its run."""
    for kind in kinds:
        wanted = set(map(key_of, names_of(state, kind)))
        present = set(instance.get_dynamic_partitions(f"{kind}s"))
        if new := wanted - present:
            instance.add_dynamic_partitions(f"{kind}s", sorted(new))
        if kind != "season":  # A schedule may have added one that has no readings yet.
            for key in present - wanted:
                instance.delete_dynamic_partition(f"{kind}s", key)
