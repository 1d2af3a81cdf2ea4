"""On PYTHONPATH, this has Dagster's daemon look at its backfills every 2 s, and not every 30 s.

Dagster has no setting for that, and a backfill needs one look for each layer of its assets.
"""

import sys

if "dagster._daemon" in sys.orig_argv:
    from dagster._daemon import controller

    controller.DEFAULT_DAEMON_INTERVAL_SECONDS = 2
