"""A command does its work first, and a second process records it in Dagster."""

import shutil

import dagster as dg

from pipeline.projects import assert_same, export, make, put, refresh, results, spawn
from spanwatch.resources.instance import open_instance
from spanwatch.resources.project import Project


def run(root, status=0):
    command = spawn("run", root)
    said, _ = command.communicate()
    assert command.returncode == status, said
    assert "Traceback" not in said
    return said


def record(root):
    """All that Dagster holds of each run, but for times and ids."""
    with open_instance(Project(root)) as instance:
        runs = [
            (
                each.status,
                each.tags,
                each.run_config,
                [seen(entry.dagster_event) for entry in instance.all_logs(each.run_id)],
            )
            for each in instance.get_runs(ascending=True)
        ]
        return runs, [instance.get_dynamic_partitions(name) for name in ("terminals", "seasons")]


def seen(event):
    if event is None:
        return None
    if event.is_step_materialization:
        made = event.step_materialization_data.materialization
        if made.asset_key == dg.AssetKey("input_problems"):
            return made.asset_key  # later steps have added rows by the time they are counted
        return made.asset_key, made.partition, {**made.metadata, "seconds": None}
    if event.event_type == dg.DagsterEventType.ASSET_CHECK_EVALUATION:
        return event.event_specific_data.check_name, event.event_specific_data.passed
    return event.event_type


def test_the_record_is_the_same_as_when_dagster_runs_the_steps(tmp_path):
    # The first and the last terminal are too far apart to be changed in one run of Dagster's.
    names = [f"T{number:02}" for number in range(30)]
    inline = make(tmp_path / "inline", names)
    # Two different series under one name fail that partition alone.
    for seed in 1, 2:
        frame = export("X", [(2 * seed, 3, 10)], seed=seed).drop(columns="terminal")
        put(inline, f"icing/winter/{seed}x.csv", frame)
    ahead = shutil.copytree(inline, tmp_path / "ahead")
    for root, bring_up in (inline, refresh), (ahead, lambda root: run(root, 1)):
        bring_up(root)
        for file in 0, 29:
            put(root, f"icing/{file}.csv", export(names[file], [(3, 4, 20)]), modified=2e9)
        bring_up(root)
    runs, partitions = record(ahead)
    assert {each[0] for each in runs} == {dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE}
    assert (runs, partitions) == record(inline)
    assert_same(results(ahead), results(inline))


def test_the_work_is_done_even_if_dagster_cannot_record_it(tmp_path, monkeypatch):
    clean, root = make(tmp_path / "clean"), make(tmp_path / "project")
    refresh(clean)
    monkeypatch.setenv("DAGSTER_HOME", str(tmp_path))
    (tmp_path / "dagster.yaml").write_text("storage: [")
    assert "The results are stored, but Dagster could not record" in run(root, 1)
    assert_same(results(root), results(clean))
