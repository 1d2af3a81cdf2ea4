"""A project's history under a feed."""

import os

import numpy as np
import pandas as pd

from spanwatch.folder import top_folder
from spanwatch.history.layout import segments
from spanwatch.history.log import Log
from spanwatch.resources.history import compact, read_files, readings
from spanwatch.resources.project import Project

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
        self.root = root
        self.settle(settings)

    def settle(self, settings):
        (self.root / "spanwatch.toml").write_text(settings, "utf-8")
        self.project = Project(self.root)

    def put(self, content, file=LOG, modified=None):
        (path := self.root / file).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        if modified is not None:
            os.utime(path, (modified, modified))

    def deliver(self, content, file=LOG, modified=None):
        self.put(content, file, modified)
        with self.project.warehouse.kept_open():
            read_files(self.project, top_folder(file))

    def screened(self, series="span", folder="thermal"):
        (load,) = readings(self.project, folder, [series])
        return load()

    def readings(self, *series):
        return self.screened(*series).frame

    def stated(self, series="span", folder="thermal"):
        """How many rows the log has."""
        parts = Log(segments(self.project.history / folder)).between(series, series)
        return sum(rows.size for rows in parts)

    def rows(self, sql):
        with self.project.warehouse.read() as session:
            return session.rows(sql)

    def problems(self):
        return self.rows("SELECT line, problem FROM input_problems ORDER BY ALL")

    def rebuild(self, folder="thermal"):
        """Lose the warehouse, and make the rows again from the stored bytes."""
        self.project = Project(self.root)
        self.project.warehouse.path.unlink()
        with self.project.warehouse.kept_open():
            read_files(self.project, folder, force=True)

    def size(self):
        """Bytes of the history, once it is compacted."""
        compact(self.project)
        return sum(p.stat().st_size for p in self.project.history.rglob("*") if p.is_file())
