"""Ice grows past its design thickness while one thing goes wrong. Somebody must be told."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack, suppress

import numpy as np
import pandas as pd
import pytest

from alerts import services
from pipeline.projects import cli, make, rows, update
from spanwatch.alerts import watchdog
from spanwatch.errors import SpanwatchError

SEEDS = int(os.environ.get("SPANWATCH_SILENCE_SEEDS", "1"))
HEADER = b"terminal,time,thickness_mm,air_temp_c"
DESIGN_MM = 10
UPDATES, ROWS_EACH = 3, 3
CROSSING = 1  # the update whose readings pass the design thickness
HOLD = "import duckdb, sys; c = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"


def readings():
    """Two days of lines for a terminal whose ice grows, up to the present."""
    ice = np.concatenate([np.zeros(200), np.linspace(0, 7, 80), np.linspace(7.5, 13.5, 9)])
    ice += np.abs(np.random.default_rng(0).normal(0, 0.03, len(ice)))
    times = pd.date_range(
        end=pd.Timestamp.now("UTC").floor("10min"), periods=len(ice), freq="10min"
    )
    air = -3 + np.sin(np.arange(len(ice)) / 20)
    return [
        f"A,{time:%Y-%m-%d %H:%M},{mm:.2f},{degrees:.1f}".encode()
        for time, mm, degrees in zip(times, ice, air, strict=True)
    ]


class Feed(ExitStack):
    """A live log, and its faults. What a fault holds on to is let go on leaving."""

    def __init__(self, root, hook, random):
        super().__init__()
        self.root, self.hook, self.random = root, hook, random
        self.log = root / "icing/A.csv"
        self.warehouse = root / ".spanwatch/warehouse.duckdb"
        self.tail = self.held_back = b""

    def write(self, text):
        with self.log.open("ab") as log:
            log.write(text)

    def add(self, lines, fault=None):
        self.write(self.held_back)
        self.held_back = b""
        at = self.random.integers(len(lines))
        for number, line in enumerate(lines):
            if fault and number == at:
                getattr(self, fault)(line)
            self.write(line + self.tail + b"\n")
        if fault == "half_a_last_line":
            text = self.log.read_bytes()
            cut = text.rindex(b",") - 4
            os.truncate(self.log, cut)
            self.held_back = text[cut:]

    def stray_bytes(self, line):
        self.write(self.random.bytes(40) + b"\n")

    def an_open_quote(self, line):
        self.write(b'"' + line + b"\n")

    def a_long_name(self, line):
        self.write(b"x" * 300 + line + b"\n")

    def half_a_header(self, line):
        self.write(HEADER[: self.random.integers(10, 30)] + b"\n")

    def half_a_last_line(self, line):
        """Made once the update's lines are written."""

    def a_new_column(self, line):
        self.tail = b",12.6"

    def a_new_header(self, line):
        self.tail = b",12.6"
        self.write(HEADER + b",battery_v\n")

    def a_rotation(self, line):
        self.log.rename(self.log.with_suffix(".csv.1"))
        self.write(HEADER + b"\n")

    def a_bare_row_from_the_future(self, line):
        self.write(f"A,{pd.Timestamp.now('UTC') + pd.Timedelta('2h'):%F %H:%M},0,5\n".encode())

    def an_unreadable_file(self, line):
        self.write(b"terminal,time,thickness (furlongs),air_temp_c\n")

    def a_lost_warehouse(self, line):
        self.warehouse.unlink()

    def a_locked_warehouse(self, line):
        command = [sys.executable, "-c", HOLD, self.warehouse]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.enter_context(subprocess.Popen(command, **pipes)).stdout.readline()

    def a_mistyped_setting(self, line):
        settings = self.root / "spanwatch.toml"
        self.callback(settings.write_text, settings.read_text())
        settings.write_text("timezon = 'UTC'\n" + settings.read_text())

    def a_channel_that_is_down_once(self, line):
        answers = iter([True])
        self.hook.refuses = lambda body: next(answers, False)


# The feed itself reads on through these, so nothing less than `danger` will do.
SURVIVED = [
    "stray_bytes",
    "an_open_quote",
    "a_long_name",
    "half_a_header",
    "half_a_last_line",
    "a_new_column",
    "a_new_header",
    "a_rotation",
    "a_bare_row_from_the_future",
    "a_lost_warehouse",
    "a_channel_that_is_down_once",
]
PASSING = ["a_locked_warehouse", "a_mistyped_setting"]
FAULTS = [*SURVIVED, *PASSING, "an_unreadable_file"]


@pytest.fixture(scope="module")
def before(tmp_path_factory):
    """A sound project and its messages ahead of each update, its channel, and the updates."""
    with services.web() as hook:
        settings = f"""timezone = "UTC"
            run.lock_wait_s = 0
            alerts.webhook_url = "http://{hook.host}/"
            terminals.A.design_thickness_mm = {DESIGN_MM}"""
        root = make(tmp_path_factory.mktemp("silence") / "sound", [], settings)
        (root / "icing").mkdir()
        lines, later = readings(), UPDATES * ROWS_EACH
        (root / "icing/A.csv").write_bytes(b"\n".join([HEADER, *lines[:-later], b""]))
        update(root, "icing")
        assert {body["level"] for body in hook.taken} <= {"warning"}
        hook.taken.clear()
        updates = [lines[at:][:ROWS_EACH] for at in range(-later, 0, ROWS_EACH)]
        starts, feed = [], Feed(root, hook, np.random.default_rng(0))
        for number, added in enumerate(updates):
            starts.append((shutil.copytree(root, root.with_name(str(number))), [*hook.taken]))
            feed.add(added)
            update(root, "icing")
        yield starts, hook, updates


def run(root, fault):
    if fault in PASSING:  # as far as the command gets
        cli("run", root)
    else:
        with suppress(SpanwatchError):
            update(root, "icing")


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("fault", FAULTS)
def test_whatever_goes_wrong_an_alarm_is_sent_and_no_all_clear(before, tmp_path, fault, seed):
    starts, hook, updates = before
    random = np.random.default_rng([seed, *fault.encode()])
    moment = random.integers(UPDATES)
    start, hook.taken[:] = starts[moment]
    root = shutil.copytree(start, tmp_path / "project")
    watchdog.all_well(root, "command")  # It remembers a project's channels by its path.
    hook.refuses = lambda body: False
    with Feed(root, hook, random) as feed:
        for number, lines in enumerate(updates[moment:], moment):
            feed.add(lines, fault if number == moment else None)
            run(root, fault)
            levels = {body["level"] for body in hook.taken}
            if number > CROSSING:
                assert "danger" in levels or fault not in SURVIVED
            if fault not in SURVIVED:
                assert "fault" in levels
    assert "clear" not in levels
    assert {body["terminal"] for body in hook.taken} <= {"A", "all terminals"}

    if fault in PASSING:
        update(root, "icing")
        told = [(body["terminal"], body["level"]) for body in hook.taken]
        assert ("A", "danger") in told and ("A", "clear") not in told
        assert [level for site, level in told if site != "A"] == ["fault", "clear"]
    if fault in PASSING or fault in SURVIVED:
        assert rows(root, "SELECT terminal, level FROM icing_incidents") == [("A", "danger")]
