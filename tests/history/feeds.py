"""A project's history under a feed, with the warehouse in memory so that an update is quick."""

import duckdb
import numpy as np
import pandas as pd

from spanwatch.exports.merge import merge
from spanwatch.folder import CONTENTS
from spanwatch.history.descriptions import retire
from spanwatch.history.intake import take_file
from spanwatch.history.series import load_parts
from spanwatch.resources.discovery import _record
from spanwatch.resources.history import read_history
from spanwatch.resources.project import Project
from spanwatch.resources.session import Session
from spanwatch.tables.catalogue import TABLES

LOG = "thermal/span/log.csv"


def log(rows, start="2024-01-01", step="1min", seed=0):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "time": pd.date_range(start, periods=rows, freq=step),
            "current_a": random.uniform(200, 900, rows).round(1),
            "conductor_temp_c": random.uniform(10, 60, rows).round(2),
            "air_temp_c": random.uniform(-5, 25, rows).round(2),
            "wind_speed_ms": random.uniform(0, 9, rows).round(2),
        }
    )


def text(frame, **options):
    return frame.to_csv(index=False, lineterminator="\n", **options).encode()


class Feed:
    def __init__(self, root, settings=""):
        root.mkdir(parents=True, exist_ok=True)
        (root / "spanwatch.toml").write_text(settings)
        self.project = Project(root)
        self.project.history.mkdir(parents=True)
        self._session = Session(duckdb.connect(config={"threads": 1}))
        for name in ("files_seen", "file_versions", "input_problems", *CONTENTS.values()):
            columns = ", ".join(f'"{c.name}" {c.type}' for c in TABLES[name].columns)
            self._session.rows(f"CREATE TABLE {name} ({columns})")
        self.history = read_history(self.project, self._session)

    def deliver(self, content, file=LOG):
        return self.deliver_all({file: content})[0]

    def deliver_all(self, contents):
        for file, content in contents.items():
            (path := self.project.root / file).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        taken = [take_file(self.history, {}, set(), file) for file in contents]
        retire(self.project.history, [name for each in taken for name in each.superseded])
        _record(self._session, taken)
        self.history = read_history(self.project, self._session)
        for paths in self.history.unused():
            for path in paths:
                path.unlink()
        return taken

    def parts(self, series="span", top="thermal"):
        (parts,) = load_parts(self.history, {series: self.history.pieces[top][series]})
        return parts

    def readings(self, *series):
        return merge(self.parts(*series))[0]

    def sizes(self):
        """Bytes of the copies, the readings and the descriptions, and of all of the history."""
        files = [path for path in self.project.history.rglob("*") if path.is_file()]
        sizes = dict.fromkeys(("copies", "readings", "descriptions", "all"), 0)
        for path in files:
            kind = {".parquet": "readings", ".json": "descriptions"}.get(path.suffix, "copies")
            for name in kind, "all":
                sizes[name] += path.stat().st_size
        return sizes
