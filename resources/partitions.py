"""Terminals, stations and seasons as flat dynamic partitions."""

import re
from urllib.parse import unquote

import dagster as dg

from spanwatch.clocks.zones import utc
from spanwatch.resources.state import State
from spanwatch.seasons import season_of, seasons_between

PARTITIONS = {
    key: dg.DynamicPartitionsDefinition(name=f"{key}s") for key in ("terminal", "station", "season")
}

# What Dagster or its UI would take for a range, a list or a second dimension.
_UNSAFE = re.compile(r"[%|,\[\]\x00-\x1f]|\.(?=\.\.)")


def key_of(name: str) -> str:
    return _UNSAFE.sub(lambda found: f"%{ord(found[0]):02X}", name)


def name_of(key: str) -> str:
    return unquote(key)


def seasons_of(state: State, terminal: str) -> set[str]:
    """The seasons that a terminal's files reach into, whether it has been analysed or not."""
    calendar = state.settings.zone, state.settings.season_start_month
    return {
        season
        for piece in state.history.pieces["icing"].get(terminal, ())
        for season in seasons_between(utc(piece.first), utc(piece.last), *calendar)
    }


def register(instance: dg.DagsterInstance, state: State) -> None:
    """Make the partition keys those of the history, since a key must exist before its run."""
    pieces, settings = state.history.pieces, state.settings
    ends = {
        t for ours in pieces["icing"].values() for piece in ours for t in (piece.first, piece.last)
    }
    calendar = settings.zone, settings.season_start_month
    seasons = {season_of(utc(end), *calendar) for end in ends}
    names = {
        "terminals": pieces["icing"].keys(),
        "stations": pieces["thermal"].keys(),
        "seasons": seasons.union(state.terminals_by_season),
    }
    for partitions, wanted in names.items():
        keys = {key_of(name) for name in wanted}
        present = set(instance.get_dynamic_partitions(partitions))
        if new := keys - present:
            instance.add_dynamic_partitions(partitions, sorted(new))
        # A schedule may have added a season that has no readings yet.
        for key in present - keys if partitions != "seasons" else ():
            instance.delete_dynamic_partition(partitions, key)
