"""The one row for each terminal and station by which later assets tell what is stale.

Times are seconds since 1970. A hash stays the same while new readings do not concern it.
"""

from typing import NamedTuple

RECENT_DAYS = 14


class TerminalStatus(NamedTuple):
    """A terminal's record, as its last update left it."""

    terminal: str
    first: float  # the first and the last reading that were not set aside
    last: float
    last_usable: float  # the last reading that gave a thickness, or `last` if none did
    step_minutes: float | None
    clock_problem: str | None
    clock_corrected: bool
    # Changes when a day ends, an event begins or ends, or earlier readings or the settings change.
    settled: str
    first_iced: float | None
    last_thick: float | None  # the last time with enough ice for a large imbalance between phases
    # The last `RECENT_DAYS` with readings, and a hash and a count of the raw readings before each.
    recent_days: list[float]
    hashes_before: list[str]
    readings_before: list[int]
    # The seasons with readings. A phase of a tower also has a hash of its cleaned readings in
    # each, with and without its newest day.
    seasons: list[str]
    season_hashes: list[str]
    settled_season_hashes: list[str]


class StationStatus(NamedTuple):
    """A station's record, as its last update left it."""

    station: str
    last: float  # the last reading that was not set aside
    step_s: float  # the usual spacing of the newest rows
    clock_problem: str | None
    clock_lost: bool  # whether that problem costs the newest readings
    zone_known: bool
    hardware_since: float  # when the hardware of the last reading went up; -inf if it always was
    cutoff: float  # the last midnight UTC before which no logger has a reading still due
    settled: str  # changes only with the cutoff, or with a correction before it
    # The rows that its models are fitted to, both ends included. None if there are none yet.
    training_since: float | None
    training_until: float | None
    training_hash: str | None
    # The same for the priors that it gives to other stations.
    prior_since: float | None
    prior_until: float | None
    prior_hash: str | None
    needs_donors: bool  # whether it has so few measurements that it takes other stations' priors
    waiting: bool  # whether it has measurements, though none to train on
