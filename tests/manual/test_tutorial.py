"""The tutorial, typed and clicked as it is written, and the examples that build on its project."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress

import pytest

from manual.pages import ROOT, blocks, examples, matches, prose, transcript
from pipeline.browser import FLAGS
from pipeline.daemon import served
from pipeline.projects import COMMAND, rows

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs a Unix shell")

TUTORIAL = "docs/tutorial.md"
WITH_THE_NEW_ASSET = """
import sys
from pathlib import Path
from spanwatch.tables import base, catalogue

columns = base.TERMINAL, base.Column("mm", base.REAL, "Its peak, mm")
catalogue.TABLES["peaks"] = base.Table("peaks", "Each terminal's peak", columns)

import dagster as dg
from spanwatch.assets import icing, icing_types
from spanwatch.resources.project import Project

project = Project(Path("grid"))
with project.warehouse.write() as session:
    session.rows("CREATE TABLE IF NOT EXISTS peaks (terminal VARCHAR, mm DOUBLE)")
exec(sys.argv[1], vars(icing_types))
dg.materialize([icing_types.peaks], resources={"project": project})
"""


def type_in(command):
    """What a command prints on a terminal, apart from its progress bars."""
    script = f'spanwatch() {{ {shlex.join(COMMAND)} "$@"; }}; {command}'
    screen, terminal = os.openpty()
    with subprocess.Popen(["sh", "-c", script], stdout=terminal) as shell:
        os.close(terminal)
        printed = b""
        with os.fdopen(screen, "rb", buffering=0) as output, suppress(OSError):  # raised at its end
            while more := output.read(4096):
                printed += more
    assert shell.returncode == 0, (command, printed)
    return printed.decode().replace("\r\n", "\n")


def backfill_in_the_ui(project):
    """Click each bold label of the numbered steps but the last, which is the outcome."""
    steps = re.findall(r"^\d\. Click .*", prose(TUTORIAL), re.MULTILINE)
    *labels, outcome = re.findall(r"\*\*(.*?)\*\*", "".join(steps))
    playwright = pytest.importorskip("playwright.sync_api")
    with served(project) as url, playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        page = browser.new_page(viewport={"width": 1400, "height": 900})
        page.set_default_timeout(300_000)
        page.goto(url)
        for label in labels:
            dialog = page.get_by_role("dialog")
            within = dialog if label in ("All", "Launch backfill") else page
            within.get_by_text(re.compile(f"^{label}…?$")).first.click()
        page.get_by_text(re.compile("^Backfills")).first.wait_for()
        newest = page.locator("[data-index='0']")
        newest.get_by_text("Backfill").first.wait_for()
        newest.get_by_text(outcome, exact=True).wait_for()
        browser.close()
    started = (project.parent / "ui.log").read_text("utf-8").splitlines(keepends=True)[0]
    return started.replace(url, "http://127.0.0.1:3000")


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_tutorial_and_what_follows_from_it(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    for name, value in {"TERM": "dumb", "COLUMNS": "80", "PYTHONUTF8": "1"}.items():
        monkeypatch.setenv(name, value)
    project = tmp_path / "grid"

    for command, shown in transcript(TUTORIAL):
        is_ui = command == "spanwatch ui grid"
        printed = backfill_in_the_ui(project) if is_ui else type_in(command)
        assert matches(shown, printed), f"$ {command}\n{printed}"
    assert "11.9" in (project / "reports/index.html").read_text("utf-8")

    for name, code in examples("python").items():
        if "grid/" in code:
            exec(compile(code, name, "exec"), {})

    (asset,) = blocks("docs/development.md", "python")
    subprocess.run([sys.executable, "-c", WITH_THE_NEW_ASSET, asset], check=True)
    peaks = rows(project, "SELECT terminal, round(mm, 1) FROM peaks ORDER BY 1")
    assert peaks == [("T1", 13.2), ("T2", 9.3)]


def test_output_that_differs_from_what_is_shown_does_not_match():
    assert matches("...\nRating: ... A\n", "Thermal\nRating: 819 A\n")
    assert not matches("...\nRating: 820 A\n...\n", "Thermal\nRating: 819 A\n")
    assert not matches("Rating: ...\n", "Rating: 819 A\nRefused\n")
    assert not matches("", "an error\n")
