"""A loopback HTTP relay between agents and their coordinator, which records requests and can disturb them."""

import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx


class Relay:
    """`before(path, body)` and `after(path, body)` may return "drop" to lose the request or its reply."""

    def __init__(self, target):
        self.requests, self.replies = [], []
        self.before = self.after = lambda path, body: None
        self.rewrite = lambda path, reply: reply
        client, relay = httpx.Client(base_url=target, timeout=60, trust_env=False), self

        class Handler(BaseHTTPRequestHandler):
            def forward(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                relay.requests.append((self.path, self.headers["Authorization"], body))
                with suppress(httpx.TransportError, OSError):
                    if relay.before(self.path, body) == "drop":
                        return
                    reply = client.request(self.command, self.path, content=body, headers=dict(self.headers))
                    if relay.after(self.path, body) == "drop":
                        return
                    content = relay.rewrite(self.path, reply.content)
                    relay.replies.append(content)
                    self.send_response(reply.status_code)
                    self.end_headers()
                    self.wfile.write(content)

            do_GET = do_POST = forward

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()
