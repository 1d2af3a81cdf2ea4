"""What new readings of a live fleet redo, and that its tables stay those of one run."""

import pandas as pd

from pipeline.projects import assert_same, compute, export, put, refresh, results, rows

ARCHIVE_WIDE = {
    *("icing_backtest", "icing_clusters", "icing_centroid_curves", "icing_weather_effects"),
    *("icing_seasons", "icing_design_loads"),
}


def test_quiet_readings_redo_nothing_of_the_archive_and_a_new_day_trains_once(tmp_path):
    storms = [(3 + 7 * k, 3, 10 + 3 * k) for k in range(4)]
    fleet = {
        "T/A": export("T/A", [*storms, (35.1, 3, 30)], days=36),
        "T/B": export("T/B", [(at, span, mm / 4) for at, span, mm in storms], days=36, seed=1),
    }
    fleet["T/A"] = fleet["T/A"].drop(range(500, 520))

    def deliver(root, day, run=compute):
        for number, frame in enumerate(fleet.values()):
            sent = frame["time"] < pd.Timestamp("2024-01-01") + pd.Timedelta(days=day)
            put(root, f"icing/{number}.csv", frame[sent])
        return run(root)

    deliver(live := tmp_path / "live", 34.4)
    assert rows(live, "SELECT count(*) > 0 FROM icing_backtest") == [(True,)]
    assert rows(live, "SELECT count(*) > 0 FROM icing_imbalance") == [(True,)]
    quiet = deliver(live, 34.5)
    assert quiet["icing_forecasts"] == 2 and not ARCHIVE_WIDE & quiet.keys()
    # The forecasts go out before the training, even when the model in hand is damaged.
    (model,) = (live / ".spanwatch/models").glob("icing_forecast-*.npz")
    model.write_bytes(b"damaged")
    redone = deliver(live, 35.6, refresh)
    assert redone["icing_backtest"] == 1
    assert list(redone).index("icing_warnings") < list(redone).index("icing_backtest")
    assert not {"icing_backtest", "icing_clusters"} & deliver(live, 35.8).keys()
    # Late rows close the outage in an old event.
    fleet["T/A"] = export("T/A", [*storms, (35.1, 3, 30)], days=36)
    assert deliver(live, 35.9).keys() >= ARCHIVE_WIDE
    deliver(tmp_path / "once", 35.9)
    assert_same(results(live), results(tmp_path / "once"))
