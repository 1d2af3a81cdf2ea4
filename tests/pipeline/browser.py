"""The Dagster UI of a project that the real daemon serves, in a browser."""

import shutil
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import dagster as dg
import pytest
import requests

from pipeline.daemon import served
from pipeline.projects import wait_until
from spanwatch.resources.instance import open_instance
from spanwatch.resources.project import Project

FLAGS = [
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
PATIENCE_S = 900
REPOSITORY = {
    "repositoryLocationName": "spanwatch",
    "repositoryName": "__repository__",
}


@dataclass
class Site:
    root: Any
    url: str
    instance: Any
    page: Any

    def shows(self, path, *texts):
        self.page.goto(self.url + path)
        for text in texts:
            self.page.get_by_text(text).first.wait_for()
        return self.page.inner_text("body")

    def look_away(self):
        """An open page polls and animates, which takes a core from the runs."""
        self.page.goto("about:blank")

    def ask(self, query, **variables):
        body = {"query": query, "variables": variables}
        answer = requests.post(f"{self.url}/graphql", json=body, timeout=PATIENCE_S).json()
        assert "errors" not in answer, answer
        return next(iter(answer["data"].values()))

    def launch(self, job, partition=None, config=None):
        tags = [{"key": "dagster/partition", "value": partition}] if partition else []
        answer = self.ask(
            """mutation($p: ExecutionParams!) { launchRun(executionParams: $p) { __typename
               ... on LaunchRunSuccess { run { runId } } ... on Error { message } } }""",
            p={
                "selector": {**REPOSITORY, "jobName": job},
                "runConfigData": config or {},
                "executionMetadata": {"tags": tags},
            },
        )
        assert "run" in answer, answer
        return answer["run"]["runId"]

    def ended(self, run_id):
        self.look_away()
        wait_until(lambda: self.instance.get_run_by_id(run_id).is_finished, PATIENCE_S, "the run")
        return self.instance.get_run_by_id(run_id)

    def runs(self, job=None):
        return self.instance.get_runs(dg.RunsFilter(job_name=job))


@contextmanager
def opened(root):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with (
        served(root) as url,
        open_instance(Project(root)) as instance,
        playwright.sync_playwright() as driver,
    ):
        browser = driver.chromium.launch(executable_path=chromium, args=FLAGS)
        page = browser.new_page(viewport={"width": 1800, "height": 1100})
        page.set_default_timeout(120_000)
        yield Site(root, url, instance, page)
        browser.close()
