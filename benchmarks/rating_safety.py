"""How hot simulated lines get when spanwatch's ratings are applied as their current.

    python benchmarks/rating_safety.py [CASE ...]

The cases are those of tests/thermal/rating_trials.py, of which the tests run a few.
"""

import sys
from pathlib import Path

import pandas as pd

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from thermal.rating_trials import CASES, run

if __name__ == "__main__":
    figures = {name: run(CASES[name]) for name in sys.argv[1:] or CASES}
    print(pd.DataFrame(figures).T.round(2).to_string())
