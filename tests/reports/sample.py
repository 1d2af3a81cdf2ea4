"""A small simulated project whose names would do harm if a page took them for markup."""

import json

import pandas as pd

from spanwatch.simulation import fleet, line

ZONE = "Asia/Shanghai"
CHINESE = "贵阳 500kV 甲线 #12"
MARKUP = "</script><img src=x onerror=window.harmed=1>"
TERMINALS = ["007", MARKUP, "../../up", '<a href="x">{{ 7*7 }}</a>', CHINESE, "=1+1"]
STATION = "山顶 & 'ridge' #1"
CIRCUIT = "<b onmouseover=window.harmed=1>North</b>"
LINE = "valley <i>2</i>"  # a station with no logs, on the same circuit
REFUSED = "broken &amp; {{ 7 }}.csv"


def write_project(root):
    fleet.write_fleet(root / "icing", len(TERMINALS))
    fleet.write_forecast(root / "forecasts" / "fleet.csv", len(TERMINALS))
    names = {f"T{number:04d}": name for number, name in enumerate(TERMINALS, 1)}
    for path in list(root.glob("*/*.csv")):
        frame = pd.read_csv(path, dtype=str)
        frame.assign(terminal=frame["terminal"].map(names)).to_csv(path, index=False)
    (root / "icing" / REFUSED).write_text("nothing,of\nany,use\n")

    simulated = line.write_line(root / "thermal" / STATION, days=7, faults=True)
    for path in (root / "thermal" / STATION).iterdir():
        pd.read_csv(path, dtype=str)[::4].to_csv(path, index=False)
    line.write_forecast(root / "forecasts" / f"{STATION}.csv", simulated)

    ahead = pd.read_csv(root / "forecasts" / f"{STATION}.csv", dtype=str)
    ahead.loc[5:9, "air_temp_c"] = None
    ahead.assign(station=LINE).to_csv(root / "forecasts" / "line.csv", index=False)

    tables = {
        ("stations", STATION): {**line.SITE, "circuit": CIRCUIT},
        ("stations", LINE): {**line.SITE, "circuit": CIRCUIT, "latitude": 48.2},
    }
    for number, name in enumerate(TERMINALS):
        place = {"latitude": 48.05 + 0.03 * number, "longitude": 11.1 + 0.12 * number}
        tables["terminals", name] = {"conductor": "Drake", "design_thickness_mm": 10, **place}
    lines = ["simulated = true", f'timezone = "{ZONE}"']
    for (kind, name), table in tables.items():
        lines.append(f"[{kind}.{json.dumps(name)}]")
        lines += [f"{key} = {json.dumps(value)}" for key, value in table.items()]
    (root / "spanwatch.toml").write_text("\n".join(lines))
