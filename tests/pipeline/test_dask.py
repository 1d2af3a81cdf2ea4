import os
import shutil
import signal
import sys

import pytest

from pipeline.projects import (
    assert_same,
    cli,
    compute,
    free_port,
    make,
    put,
    results,
    station_settings,
)
from spanwatch.resources import pool
from spanwatch.simulation.line import simulate

distributed = pytest.importorskip("distributed")
cloudpickle = pytest.importorskip("cloudpickle")


class DieOnce(distributed.WorkerPlugin):
    """Kills the first worker that starts a task, in the middle of it."""

    def __init__(self, marker):
        self.marker = marker

    def transition(self, key, start, finish, **_):
        if finish == "executing":
            try:
                self.marker.touch(exist_ok=False)
            except FileExistsError:
                return
            os.kill(os.getpid(), signal.SIGKILL)


def test_a_cluster_gives_the_same_tables_even_when_a_worker_is_killed(tmp_path):
    local = make(tmp_path / "local", list("ABCDEF"), station_settings("span"))
    put(local, "thermal/span/log.csv", simulate(4).raw[::10])
    remote = shutil.copytree(local, tmp_path / "remote")
    compute(local)
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        cloudpickle.register_pickle_by_value(sys.modules[__name__])
        client.register_plugin(DieOnce(tmp_path / "killed"))
        with (remote / "spanwatch.toml").open("a") as settings:
            settings.write(f'[run]\ndask_scheduler = "{cluster.scheduler_address}"')
        assert cli("run", remote) == 0
        tasks = cluster.scheduler.n_tasks
    assert (tmp_path / "killed").exists()
    assert tasks > 6 + 10, "the terminals and the folds should have run on the cluster"
    assert_same(results(remote), results(local))


def test_a_scheduler_that_is_not_there_is_named_in_the_report(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(pool, "_CLUSTER_WAIT_S", 1)
    root = make(tmp_path, settings=f'[run]\ndask_scheduler = "tcp://127.0.0.1:{free_port()}"')
    assert cli("run", root) == 1
    assert "icing_readings A and 1 more: Cannot reach the Dask" in capsys.readouterr().out
    assert "These results are incomplete" in (root / "reports/index.html").read_text("utf-8")
    assert "Cannot reach the Dask" in (root / "reports/problems.html").read_text("utf-8")
    (root / "spanwatch.toml").write_text("")
    assert cli("run", root) == 0
