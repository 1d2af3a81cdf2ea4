"""Record each new warning of the watch list, and send it to the webhook once."""

from datetime import UTC, datetime

from spanwatch.assets.execute import one_by_one
from spanwatch.assets.forecasts import WATCH_LIST
from spanwatch.assets.state import WHOLE, State
from spanwatch.assets.step import Need, Result, Step, Work
from spanwatch.resources.fingerprints import digest

_RECORD_NEW = """
    INSERT INTO icing_warnings BY NAME
    SELECT warning_id, terminal, level, reason, ?::TIMESTAMPTZ AS time
    FROM icing_watch_list ANTI JOIN icing_warnings USING (warning_id)
    WHERE warning_id IS NOT NULL ORDER BY rank
"""
# A warning that was over before a webhook was set is history, and is not sent.
_QUEUE = """
    UPDATE icing_warnings SET sent = false
    WHERE sent IS NULL AND warning_id IN (SELECT warning_id FROM icing_watch_list)
"""
_UNSENT = """
    SELECT warning_id, w.terminal, w.level, w.reason, strftime(time, '%Y-%m-%dT%H:%M:%S%z') AS time,
           now_mm, max_forecast_mm, max_high_mm, design_thickness_mm
    FROM icing_warnings w LEFT JOIN icing_watch_list USING (warning_id)
    WHERE NOT sent ORDER BY rank, warning_id
"""


def _needs(state: State) -> dict[str, Need]:
    watch_list = state.mark(WATCH_LIST.name)
    return {WHOLE: Need(watch_list, digest(state.settings.alerts))} if watch_list else {}


def _warn(work: Work, _: str) -> Result:
    warehouse, url = work.project.warehouse, work.project.settings.alerts.webhook_url
    as_of = datetime.fromtimestamp(work.state.fact(WATCH_LIST.name, WHOLE, "as_of"), UTC)
    with warehouse.write() as session:
        session.rows(_RECORD_NEW, [as_of])
        if url is None:
            return Result()
        session.rows(_QUEUE)
    with warehouse.read() as session:
        unsent = session.connection.sql(_UNSENT).to_arrow_table().to_pylist()

    from spanwatch.resources.webhook import post

    for warning in unsent:
        post(url, {**warning, "simulated": work.project.settings.simulated})
        with warehouse.write() as session:
            session.rows(
                "UPDATE icing_warnings SET sent = true WHERE warning_id = ?",
                [warning["warning_id"]],
            )
    return Result(shown={"sent": len(unsent)})


WARNINGS = Step(
    name="icing_warnings",
    title="Raising warnings",
    chain="icing",
    after=("icing_watch_list",),
    needs=_needs,
    build=one_by_one(_warn),
    code=(),
    records=("icing_warnings",),
)
