"""A loopback HTTP relay between agents and their coordinator, which records requests and can disturb them."""

import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx


class Relay:
    """`before(path, body)` and `after(path, body)` may return "drop" or "cut" for the request or its reply.

    `before` may also return "double". Requests go to the `targets` in turn.
    """

    def __init__(self, *targets):
        self.targets, self.requests, self.replies = list(targets), [], []
        self.before = self.after = lambda path, body: None
        self.rewrite = lambda path, reply: reply
        self.rewrite_request = lambda path, token, body: body
        client, relay = httpx.Client(timeout=60, trust_env=False), self

        class Handler(BaseHTTPRequestHandler):
            def forward(self):
                body = self.rfile.read(size := int(self.headers.get("Content-Length", 0)))
                if len(body) < size:
                    return
                relay.requests.append((self.path, self.headers["Authorization"], body))
                target = relay.targets[len(relay.requests) % len(relay.targets)]
                body = relay.rewrite_request(self.path, self.headers["Authorization"], body)
                with suppress(httpx.TransportError, OSError):
                    if (fate := relay.before(self.path, body)) == "cut":
                        self.send_half(httpx.URL(target), body)
                    if fate in ("drop", "cut"):
                        return
                    for _ in range(1 + (fate == "double")):
                        reply = client.request(
                            self.command, target + self.path, content=body, headers=dict(self.headers)
                        )
                    if (fate := relay.after(self.path, body)) != "drop":
                        self.reply(reply.status_code, relay.rewrite(self.path, reply.content), fate == "cut")

            def send_half(self, url, body):
                whole = (
                    f"{self.requestline}\r\n{self.headers}".replace("\r\n", "\n").replace("\n", "\r\n").encode() + body
                )
                with socket.create_connection((url.host, url.port)) as connection:
                    connection.sendall(whole[: -max(1, len(body) // 2)])

            def reply(self, status, content, cut):
                relay.replies.append(content)
                self.send_response(status)
                self.send_header("Content-Length", len(content))
                self.end_headers()
                self.wfile.write(content[: len(content) // 2] if cut else content)

            do_GET = do_POST = forward

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()
