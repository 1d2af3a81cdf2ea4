"""Kill runs at random moments, and stop at the first project that has lost anything.

python benchmarks/killed_runs.py [KILLS]
"""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from pipeline.forks import commands
from pipeline.kills import KILLS_PER_TRIAL, trial, unharmed


def main(kills: str = "200") -> None:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, commands() as command:
        reference = unharmed(command, Path(folder, "unharmed"))
        for seed in range(1, int(kills) // KILLS_PER_TRIAL + 1):
            trial(command, Path(folder, str(seed)), seed, *reference)
            print(f"{seed * KILLS_PER_TRIAL} runs killed, nothing lost", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
