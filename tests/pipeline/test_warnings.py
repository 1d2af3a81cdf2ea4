import json
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from pipeline.projects import cli, export, make, put, refresh, rows

ICED = export("A", [(2, 3, 12), (9, 6, 40)], days=13)


@pytest.fixture
def hook():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if server.status == 200:
                server.taken.append(body)
            self.send_response(server.status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.taken, server.status = [], 200
        server.settings = (
            f'[alerts]\nwebhook_url = "http://127.0.0.1:{server.server_port}/secret"\n'
            "[terminals.A]\ndesign_thickness_mm = 10\n"
        )
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_a_warning_is_sent_once_even_if_the_webhook_was_down(tmp_path, hook, capsys):
    root = make(tmp_path, [], hook.settings)
    put(root, "icing/a.csv", ICED.iloc[:-24])
    hook.status = 503
    assert cli("run", root) == 1
    said = capsys.readouterr().out
    assert "status 503" in said
    assert "secret" not in said
    assert rows(root, "SELECT terminal, sent FROM icing_warnings") == [("A", False)]

    hook.status = 200
    assert cli("run", root) == 0
    put(root, "icing/a.csv", ICED)
    assert cli("run", root, "--force") == 0
    assert [(warning["terminal"], warning["level"]) for warning in hook.taken] == [("A", "danger")]
    assert rows(root, "SELECT sent FROM icing_warnings") == [(True,)]


def test_a_terminal_that_fell_silent_while_iced_leads_the_watch_list(tmp_path, capsys):
    root = make(tmp_path, [], "[terminals.A]\ndesign_thickness_mm = 10")
    put(root, "icing/a.csv", ICED)
    put(root, "icing/b.csv", export("B", [(9, 6, 12)], days=11))
    refresh(root)
    assert rows(root, "SELECT terminal, level FROM icing_watch_list ORDER BY rank") == [
        ("B", "silent"),
        ("A", "danger"),
    ]
    assert rows(root, "SELECT count(forecast_mm) FROM icing_forecasts WHERE terminal = 'B'") == [
        (0,)
    ]
    cli("status", root)
    assert "B, silent" in capsys.readouterr().out


def test_a_live_fleet_that_falls_silent_as_a_whole_is_noticed(tmp_path):
    root = make(tmp_path, [])
    start = datetime.now(UTC).replace(tzinfo=None, microsecond=0) - timedelta(days=13)
    put(root, "icing/a.csv", export("A", [(9, 6, 12)], start=start))
    refresh(root)
    assert rows(root, "SELECT level FROM icing_warnings") == [("silent",)]
