"""A coordinator on loopback that leads one real agent through studies of its own making, and watches the clock."""

import json
import queue
import secrets
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from covey_core.privacy.roster import KeyOffer, make_roster
from covey_core.wire.messages import Assignment, Assignments, Proposal, SiteInfo
from covey_core.wire.rounds import RoundRequest

SITE = "target"
_PATIENCE = 600


@dataclass(frozen=True)
class Reply:
    kind: str  # The last part of the path: "approval", "key", "answer", "done" or "refusal".
    body: bytes
    seconds: float  # Since the agent was handed what it had to work on.


class DishonestCoordinator:
    def __init__(self):
        self._tasks, self._replies = queue.Queue(), queue.Queue()
        self._document = b""
        self._handed_over = 0.0
        coordinator = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_GET(self):
                if "/tasks" in self.path:
                    self.send(coordinator._next_task())
                    return
                self.send(coordinator._document)
                coordinator._handed_over = time.perf_counter()

            def do_POST(self):
                seconds = time.perf_counter() - coordinator._handed_over
                body = self.rfile.read(int(self.headers["Content-Length"]))
                if self.path.endswith("/sites"):
                    site = SiteInfo(name=SITE, identity_key=json.loads(body)["identity_key"])
                    self.send(site.model_dump_json().encode())
                    return
                self.send(b"")
                coordinator._replies.put(Reply(self.path.rpartition("/")[2], body, seconds))

            def send(self, content):
                self.send_response(200)
                self.send_header("Content-Length", len(content))
                self.end_headers()
                self.wfile.write(content)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: None  # An agent that is stopped leaves its last poll open.
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def _next_task(self):
        try:
            tasks = [self._tasks.get(timeout=20)]
        except queue.Empty:
            tasks = []
        return Assignments(tasks=tasks, cursor="any").model_dump_json().encode()

    def _order(self, proposal, step, document=None):
        self._document = (document or proposal).model_dump_json().encode()
        self._tasks.put(Assignment(study=proposal.id, step=step))
        return self._replies.get(timeout=_PATIENCE)

    def probe(self, study, queries=None):
        """The reply to a study's only round or, without queries, to its proposal."""
        proposal = Proposal(id=secrets.token_hex(8), analyst="prober", sites=[SITE], study=study)
        reply = self._order(proposal, "review")
        if queries and reply.kind == "approval":
            offer = KeyOffer.model_validate_json(self._order(proposal, "key").body)
            request = RoundRequest(study=proposal.id, attempt=1, number=1, roster=make_roster([offer]), queries=queries)
            reply = self._order(proposal, "answer", request)
        self._order(proposal, "close")
        return reply
