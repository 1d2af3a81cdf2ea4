"""CPU time to bring one simulated terminal up to date after ten new minutes, by length of record.

This is the analysis alone, without files or the warehouse.

python benchmarks/icing_updates.py
"""

import time
from collections.abc import Sequence

import numpy as np
import pandas as pd

from spanwatch.checkpoints import Checkpoint
from spanwatch.clocks.readings import Clock, Screened
from spanwatch.exports.merge import microseconds
from spanwatch.icing.cleaning.loads import Span
from spanwatch.icing.updates import update_terminal
from spanwatch.outcome import Outcome
from spanwatch.settings.icing import IcingSettings, Terminal, TerminalSettings
from spanwatch.settings.periods import as_periods
from spanwatch.simulation.fleet import simulate_terminal

SITE = TerminalSettings.model_validate({"conductor": "Drake", "weight_span_m": 400})
TERMINAL = Terminal("T", IcingSettings(), as_periods(SITE), (), "UTC", 7)
UPDATES = 12


def record(winters: int, minutes: int, weighed: bool) -> pd.DataFrame:
    parts = []
    for year in range(2024 - winters, 2024):
        actual = simulate_terminal(0, year=year).actual[: 121 * 144 - 30]
        rows = np.arange(0, len(actual) - 1, minutes / 10)
        values = {name: np.interp(rows, actual.index, actual[name]) for name in actual.columns[1:]}
        times = pd.date_range(actual["time"][0], periods=len(rows), freq=f"{minutes}min")
        parts.append(pd.DataFrame({"time": times, **values}))
    raw = pd.concat(parts, ignore_index=True)
    raw["thickness_mm"] += np.random.default_rng(0).normal(0, 0.05, len(raw))
    if weighed:
        span = Span.of("T", SITE)
        raw["tension_n"] = span.bare_load_n + span.ice_load_n(raw.pop("thickness_mm").to_numpy())
    return raw


def timed(frame: pd.DataFrame, stored: Sequence[Checkpoint]) -> tuple[Outcome, float]:
    first, last = (frame["time"].iloc[at].timestamp() for at in (0, -1))
    columns = {name: cells.to_numpy() for name, cells in frame.items()}
    columns["time"] = microseconds(frame)
    raw = Screened(columns, [], Clock(first, last, None, False, False))
    assert raw.days  # hashed before the clock starts, since that is part of reading
    start = time.process_time()
    outcome = update_terminal(TERMINAL, raw, stored, "")
    return outcome, time.process_time() - start


def main() -> None:
    print("source     step  winters  first run  update  rows written")
    for weighed, minutes in (False, 10), (True, 10), (False, 1), (True, 1):
        for winters in (1, 10) if minutes == 10 else (1,):
            raw, new = record(winters, minutes, weighed), 10 // minutes
            timed(raw[:2000], ())
            outcome, first = timed(raw[: -UPDATES * new], ())
            spent, written = [], []
            for left in reversed(range(UPDATES)):
                outcome, seconds = timed(raw[: len(raw) - left * new], outcome.checkpoints or ())
                spent.append(seconds)
                written.append(len(outcome.tables["icing_readings"]))
            print(
                f"{'load' if weighed else 'thickness':9} {minutes:2} min {winters:7} "
                f"{1000 * first:7.0f} ms {1000 * np.median(spent):4.0f} ms {np.mean(written):13.0f}"
            )


if __name__ == "__main__":
    main()
