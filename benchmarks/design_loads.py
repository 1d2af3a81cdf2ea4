"""How often the 90 % interval of a return level holds the true one, on simulated seasons.

Usage: python benchmarks/design_loads.py [DATA]. If DATA is given, its measured snow-depth is
compared with scipy's fit.
"""

import runpy
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from spanwatch.icing.design.loads import RETURN_YEARS, Site, design_loads, fit

GUMBEL = stats.gumbel_r(10, 4)
# The law of a season with ice, the chance of ice, and what cuts the peaks short.
CASES = {
    "Gumbel": (GUMBEL, 1.0, None),
    "Gumbel, 3 seasons in 10 bare": (GUMBEL, 0.7, None),
    "Gumbel, melted at 14 mm": (GUMBEL, 1.0, "melted"),
    "Gumbel, 1 season in 5 half seen": (GUMBEL, 1.0, "half"),
    "Gamma, shape 3": (stats.gamma(3, scale=4), 1.0, None),
    "Lognormal, σ = 0.5": (stats.lognorm(0.5, scale=10), 1.0, None),
    "Exponential": (stats.expon(scale=8), 1.0, None),
    "GEV, ξ = 0.1": (stats.genextreme(-0.1, 10, 4), 1.0, None),
    "GEV, ξ = -0.1": (stats.genextreme(0.1, 10, 4), 1.0, None),
    "GEV, heavy tail, ξ = 0.2": (stats.genextreme(-0.2, 10, 4), 1.0, None),
    "GEV, bounded, ξ = -0.2": (stats.genextreme(0.2, 12, 4), 1.0, None),
}


def trial(case, seasons, records, seed):
    """For each return period: the shares covered and understated, and the median over the truth."""
    law, chance, cut = CASES[case]
    rng, truth, results = np.random.default_rng(seed), law.isf(1 / (chance * RETURN_YEARS)), []
    for peaks in law.rvs((records, seasons), random_state=rng):
        at_least = np.zeros(seasons, bool)
        if cut == "melted":
            peaks, at_least = np.minimum(peaks, 14), peaks > 14
        if cut == "half":
            at_least = rng.random(seasons) < 0.2
            peaks = np.where(at_least, law.ppf(rng.random(seasons) ** 2), peaks)
        peaks = np.maximum(peaks, 0) * (rng.random(seasons) < chance)
        levels = fit(peaks, np.where(at_least, np.inf, peaks), RETURN_YEARS)
        if not isinstance(levels, str) and np.isfinite(levels.high_mm).all():
            under = levels.high_mm < truth
            results.append([~under & (levels.low_mm <= truth), under, levels.thickness_mm / truth])
    covered, under, ratio = np.swapaxes(results, 0, 1)
    return covered.mean(axis=0), under.mean(axis=0), np.median(ratio, axis=0)


def snow_depth(data):
    """Our levels at each measured station, beside scipy's fits to peaks read from the files."""
    project = data / "snow-depth"
    tables = runpy.run_path(str(Path(__file__).with_name("icing_accuracy.py")))["run"](project)
    names = "terminals", "events", "outages"
    made = design_loads(*(tables[f"icing_{name}"] for name in names), {}).tables
    read = pd.concat(pd.read_csv(file) for file in sorted((project / "icing").iterdir()))
    read["mm"] = 10 * pd.to_numeric(read["Snow depth [cm]"], errors="coerce").clip(lower=0)
    read["year"] = read["Year"] - (read["Month"] < 7)
    rows = []
    for name, levels in made["icing_design_loads"].dropna(subset="low_mm").groupby("terminal"):
        peaks = read[read["Observation station"] == name].groupby("year")["mm"].max().dropna()
        ours = made["icing_season_peaks"].query("terminal == @name")
        cut = peaks.index.isin(ours["season"][ours["at_least"]].str[:4].astype(int))
        censored = stats.CensoredData.right_censored(peaks[peaks > 0], cut[peaks > 0])
        row = {"station": name, "seasons": levels["seasons"].iloc[0], "cut": cut.sum()}
        for label, sample in (("censored", censored), ("plain", peaks[peaks > 0])):
            law = stats.gumbel_r.fit(sample, loc=peaks.mean(), scale=peaks.std())
            ratios = levels["thickness_mm"] / stats.gumbel_r.isf(1 / RETURN_YEARS, *law)
            row[f"off {label}, %"] = 100 * max(ratios - 1, key=abs)
        rows.append(row)
    return pd.DataFrame(rows)


def fleet_seconds(terminals=2700, seasons=30, storms=10):
    """The CPU time for a simulated archive, with ten terminals to a line."""
    rng, names = np.random.default_rng(0), [f"T{number}" for number in range(terminals)]
    first, day = pd.Timestamp("1990-07-01", tz="UTC"), pd.Timedelta(days=1)
    count, last = terminals * seasons * storms, first + seasons * 365.25 * day
    days = np.arange(count) // storms % seasons * 365.25 + rng.uniform(150, 240, count)
    peak = first + pd.to_timedelta(days, unit="D")
    events = pd.DataFrame({"start_time": peak - day, "peak_time": peak, "end_time": peak + day})
    events = events.assign(terminal=np.repeat(names, seasons * storms), status="accepted")
    events = events.assign(peak_mm=rng.exponential(4, count), at_least=rng.random(count) < 0.02)
    events = events.assign(bridged_hours=0.0, regrown_mm=np.nan)
    ends = {"first_time": first, "last_time": last, "last_valid_time": last}
    sites = {name: Site(name[:-1], 20) for name in names}
    began = time.process_time()
    design_loads(pd.DataFrame({"terminal": names, **ends}), events, events[::20], sites)
    return time.process_time() - began


if __name__ == "__main__":
    records = 2000
    if len(sys.argv) > 1:
        print(snow_depth(Path(sys.argv[1])).round(1).to_string(index=False))
    for seasons in (3, 30):
        print(f"2,700 terminals, {seasons} seasons: {fleet_seconds(seasons=seasons):.1f} s of CPU")
    print(
        "Simulated. Covered at 10, 30, 50, 100 years, %; at 50 years: truth above, %; median/truth"
    )
    for case in CASES:
        for seasons in (10, 30):
            covered, under, ratio = trial(case, seasons, records, seed=3)
            shares = " ".join(f"{100 * share:3.0f}" for share in covered)
            print(f"{case:32} {seasons} seasons: {shares}; {100 * under[2]:3.0f}; {ratio[2]:.2f}")
