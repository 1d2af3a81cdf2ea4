"""Loopback servers that answer as each service does."""

import base64
import email
import email.policy
import hmac
import json
import socketserver
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

SECRET = "s3cr3tT0ken"
SIGNING_KEY = "SECabc123"
PATHS = {
    "json": f"/hook/{SECRET}",
    "slack": f"/services/T0001/B0001/{SECRET}",
    "teams": f"/workflows/0a1b/triggers/manual/paths/invoke?api-version=2016-06-01&sig={SECRET}",
    "connector": f"/webhookb2/{SECRET}/IncomingWebhook/0a1b",
    "dingtalk": f"/robot/send?access_token={SECRET}",
    "wecom": f"/cgi-bin/webhook/send?key={SECRET}",
    "feishu": f"/open-apis/bot/v2/hook/{SECRET}",
}


def _signed(query):
    text = f"{query['timestamp'][0]}\n{SIGNING_KEY}".encode()
    return base64.b64decode(query["sign"][0]) == hmac.digest(SIGNING_KEY.encode(), text, "sha256")


def _answer(path, query, body, refusing):
    """The status and text of the answer, and whether the message was taken."""
    if path.startswith("/services/"):
        if not body.get("text") and not body.get("attachments"):
            return 400, "no_text", False
        return (403, "action_prohibited", False) if refusing else (200, "ok", True)
    if path.startswith("/workflows/"):
        # The flow runs after the answer, so a body with no card is accepted and then lost.
        return (429, "{}", False) if refusing else (202, "", "attachments" in body)
    if path.startswith("/webhookb2/"):
        busy = "Microsoft Teams endpoint returned HTTP error 429 with ContextId tcid=0"
        return (200, busy, False) if refusing else (200, "1", "attachments" in body)
    if path.endswith("/send"):
        sound = body.get("msgtype") == "text" and len(body["text"]["content"].encode()) <= 2048
        sound = sound and ("sign" not in query or _signed(query))
        code = 0 if sound and not refusing else 310000 if "robot" in path else 93000
        return 200, json.dumps({"errcode": code, "errmsg": SECRET if code else "ok"}), not code
    if path.startswith("/open-apis/"):
        sound = body.get("msg_type") == "text" and body["content"]["text"]
        code = 0 if sound and not refusing else 19024
        return 200, json.dumps({"code": code, "msg": SECRET if code else "success"}), not code
    return (500, SECRET, False) if refusing else (204, "", True)


@contextmanager
def _serving(server):
    server.taken, server.keys, server.refuses = [], [], lambda body: False
    server.busy = lambda: None  # or the status, headers and text with which to turn a message away
    server.heartbeats = 0
    server.host = f"127.0.0.1:{server.server_address[1]}"
    with server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


class _Web(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if busy := self.server.busy():
            return self._reply(*busy)
        url = urlsplit(self.path)
        status, text, taken = _answer(
            url.path, parse_qs(url.query), body, self.server.refuses(body)
        )
        if taken:
            self.server.taken.append(body)
            self.server.keys.append(self.headers["Idempotency-Key"])
        return self._reply(status, {}, text)

    def do_GET(self):
        self.server.heartbeats += 1
        self._reply(200, {}, "OK")

    def _reply(self, status, headers, text):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


class _Mail(socketserver.StreamRequestHandler):
    """As much of RFC 5321 as one message needs."""

    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            reply = b"250 ok"
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                text = b"".join(iter(self.rfile.readline, b".\r\n"))
                message = email.message_from_bytes(text, policy=email.policy.default)
                if self.server.refuses(message):
                    reply = b"554 rejected"
                else:
                    self.server.taken.append(message)
            self.wfile.write(reply + b"\r\n")


def web():
    return _serving(ThreadingHTTPServer(("127.0.0.1", 0), _Web))


def mail():
    return _serving(socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Mail))
