"""CPU time to bring one simulated terminal up to date after ten new minutes, by length of record.

This is the analysis alone, without files or the warehouse.

python benchmarks/icing_updates.py
"""

import time
from collections.abc import Sequence

import numpy as np
import pandas as pd

from spanwatch.icing.cleaning.loads import Span
from spanwatch.icing.digests import digests
from spanwatch.icing.findings import Terminal
from spanwatch.icing.updates import Changes, update
from spanwatch.settings.icing import IcingSettings, TerminalSettings
from spanwatch.settings.periods import as_periods
from spanwatch.simulation.fleet import simulate_terminal
from spanwatch.stretches import Stretch, day_checksums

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


def timed(raw: pd.DataFrame, stored: Sequence[Stretch]) -> tuple[Changes, float]:
    days = day_checksums(raw)
    seconds = raw["time"].to_numpy("datetime64[us]").view(np.int64) / 1e6
    start = time.process_time()
    changes = update(TERMINAL, days, lambda *at: raw[slice(*seconds.searchsorted(at))], stored)
    digests(TERMINAL, changes, days, "")
    return changes, time.process_time() - start


def main() -> None:
    print("source     step  winters  first run  update  rows written")
    for weighed, minutes in (False, 10), (True, 10), (False, 1), (True, 1):
        for winters in (1, 10) if minutes == 10 else (1,):
            raw, new = record(winters, minutes, weighed), 10 // minutes
            timed(raw[:2000], ())
            changes, first = timed(raw[: -UPDATES * new], ())
            spent, written = [], []
            for left in reversed(range(UPDATES)):
                changes, seconds = timed(raw[: len(raw) - left * new], changes.stretches)
                spent.append(seconds)
                written.append(len(changes.outcome.tables["icing_readings"]))
            print(
                f"{'load' if weighed else 'thickness':9} {minutes:2} min {winters:7} "
                f"{1000 * first:7.0f} ms {1000 * np.median(spent):4.0f} ms {np.mean(written):13.0f}"
            )


if __name__ == "__main__":
    main()
