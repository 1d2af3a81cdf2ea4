"""New lines of a long log are read on their own only where that equals reading all of it."""

import pandas as pd
import pytest

from history.feeds import LOG, Feed, log, text
from spanwatch.errors import Refused
from spanwatch.exports.convert import read
from spanwatch.exports.options import options_for
from spanwatch.history import intake
from spanwatch.resources.history import read_files

OLD = 8000
ROWS = log(OLD + 60)
OSLO = 'timezone = "Europe/Oslo"'


@pytest.fixture
def whole_reads(monkeypatch):
    reads, read_whole = [], intake.read
    monkeypatch.setattr(intake, "read", lambda *given: reads.append(1) or read_whole(*given))
    return reads


def check(tmp_path, versions, settings="", file=LOG):
    """After each version, the rows and problems must be those of reading it whole."""
    feed, top = Feed(tmp_path, settings), file.partition("/")[0]

    def assert_as_read(whole):
        for name, theirs in whole.groupby("series"):
            ours = feed.screened(name, top).frame
            ours = ours[ours["time"] <= theirs["time"].max()]
            theirs = theirs[theirs["time"].dt.year < 2040].drop(columns="series")
            pd.testing.assert_frame_equal(ours, theirs.reset_index(drop=True))

    for content in versions:
        feed.deliver(content, file)
        read_files(feed.project, top)  # for a last line with no end
        try:
            whole = read(tmp_path / file, options_for(feed.project.settings, top, "span"))
        except Refused as refusal:
            assert (refusal.line, refusal.cause) in feed.problems()
            continue
        listed = {problem for problem in feed.problems() if "it revised" not in problem[1]}
        assert listed == set(whole.attrs["problems"])
        assert_as_read(whole)
    (tmp_path / file).unlink()
    feed.rebuild(top)
    assert_as_read(whole)


def growing(frame, **options):
    return [text(frame[:end], **options) for end in (OLD, OLD + 10, OLD + 20)]


def changed(frame, rows, **cells):
    frame = frame.astype(dict.fromkeys(cells, object))
    for column, value in cells.items():
        frame.loc[rows, column] = value
    return frame


def local(start):
    times = pd.date_range(start, periods=len(ROWS), freq="1min", tz="UTC")
    return ROWS.assign(time=times.tz_convert("Europe/Oslo").tz_localize(None))


QUICK = {
    "plain": growing(ROWS),
    "decimal commas": growing(ROWS, sep=";", decimal=","),
    "day first": growing(log(len(ROWS), step="5min"), date_format="%d/%m/%Y %H:%M"),
    "Windows": [
        t.replace(b"\n", b"\r\n").replace(b"air_temp_c", "Air temp (°C)".encode("cp1252"))
        for t in growing(ROWS)
    ],
    "assumed units": growing(ROWS.rename(columns={"wind_speed_ms": "wind speed"})),
    "old faults": growing(changed(changed(ROWS, 9, time="?"), [20, 3000], air_temp_c=500)),
    "revised": [text(changed(ROWS[:n], n - 1, current_a=5)) for n in (OLD, OLD + 10, OLD + 20)],
}


@pytest.mark.parametrize("versions", QUICK.values(), ids=QUICK)
def test_only_the_new_lines_are_read(tmp_path, whole_reads, versions):
    check(tmp_path, versions, OSLO)
    assert len(whole_reads) == 1


def test_only_the_new_lines_of_a_log_of_many_terminals_are_read(tmp_path, whole_reads):
    names = [f"塔{row % 30}" for row in range(len(ROWS))]
    frame = ROWS[["time", "air_temp_c"]].assign(terminal=names, thickness_mm=ROWS["wind_speed_ms"])
    frame["humidity_pct"] = ROWS["conductor_temp_c"]
    check(tmp_path, growing(changed(frame, OLD + 15, terminal="new")), file="icing/all.csv")
    assert len(whole_reads) == 2


NEW = range(OLD, OLD + 20)
HARD = {
    "a bad cell": growing(changed(ROWS, OLD + 3, current_a="x1")),
    "an old time": growing(changed(ROWS, OLD, time=ROWS["time"][4000])),
    "the last time again": growing(changed(ROWS, OLD, time=ROWS["time"][OLD - 1])),
    "a reset clock": growing(changed(ROWS, NEW, time=log(20, "2045-01-01")["time"].tolist())),
    "an offset": growing(changed(ROWS, OLD + 5, time=f"{ROWS['time'][OLD + 5]}+01:00")),
    "the repeated hour": growing(local(pd.Timestamp("2024-10-27 01:00") - pd.Timedelta(OLD, "m"))),
    "a comma": growing(changed(ROWS, NEW, current_a="1,234"), sep="\t"),
    "rain by the row": growing(ROWS.assign(**{"rain (mm)": ROWS["wind_speed_ms"] // 8 / 10})),
    "a new header": [text(ROWS[:OLD]), text(ROWS[:OLD]) + text(ROWS[OLD:].iloc[:, ::-1])],
    "no last line feed": [text(ROWS[:OLD])[:-1], text(ROWS[: OLD + 10])[:-1]],
    "a correction far back": [text(ROWS[:OLD]), text(changed(ROWS, 1000, current_a=777.7))],
    "fewer lines": [text(ROWS[:OLD]), text(ROWS[: OLD - 5])],
    "a bad cell that is corrected": [
        text(changed(ROWS[:OLD], OLD - 1, current_a="x1")),
        text(ROWS),
    ],
    "many numbers above the header": [b"# Calibrated 2023-05-01\n" * 35 + t for t in growing(ROWS)],
    "few, long lines": [text(ROWS[:n].assign(note="x" * 900)) for n in (300, 305)],
    "dates that a later one settles": growing(
        log(len(ROWS), pd.Timestamp("2024-03-13") - pd.Timedelta(OLD + 5, "m")),
        date_format="%m/%d/%Y %H:%M",
    ),
}


@pytest.mark.parametrize("versions", HARD.values(), ids=HARD)
def test_lines_that_depend_on_the_others_are_read_as_in_the_whole_file(tmp_path, versions):
    check(tmp_path, versions, OSLO)


@pytest.mark.parametrize("at", [300, 3000])
def test_new_lines_are_read_under_the_header_that_the_log_changed_to(tmp_path, at):
    """With no ice, the old lines read alike under either header, and so cannot tell."""
    ice = ROWS.drop(columns=["current_a", "conductor_temp_c"]).assign(thickness_mm=0.0)
    ice = pd.concat([ice, ice.assign(time=ice["time"] + pd.Timedelta(len(ice), "m"))])
    ice.iloc[-10:, -1] = 1.5
    in_cm = ice.rename(columns={"thickness_mm": "thickness_cm"})
    versions = [text(ice[:at]) + text(in_cm[at:end]) for end in (-10, None)]
    check(tmp_path, versions, file="icing/span.csv")
