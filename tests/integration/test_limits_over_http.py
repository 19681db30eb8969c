"""A document past the limits is refused by name in a request and in a reply."""

import re
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest

from covey.demo.local_federation import LocalFederation
from covey.transport import Transport
from covey_core.base.errors import CoordinatorError
from covey_core.study.file import StudyFile

DEEP = "nested more than 32 levels"


def test_the_coordinator_names_the_limit_in_its_api_and_its_form(tmp_path):
    with LocalFederation(tmp_path) as local:
        local.start_coordinator()
        (token,) = local.administer("token", "analyst")
        with httpx.Client(base_url=local.url, trust_env=False) as client:
            headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
            reply = client.post("/v1/studies", content=b"[" * 100_000, headers=headers)
            assert reply.status_code == 422
            assert DEEP in reply.json()["detail"]

            page = client.post("/login", data={"token": token}, follow_redirects=True).text
            csrf = re.search(r"[0-9a-f]{64}", page)[0]
            for study, cause in (("a." * 3000 + "b = 1", "more than 8 parts"), ("a = " + "1" * 5000, "is not TOML")):
                reply = client.post("/dashboard/studies", data={"csrf": csrf, "study": study})
                assert reply.status_code == 422
                assert cause in reply.text


@pytest.mark.parametrize(("status", "cause"), [(200, DEEP), (400, "HTTP 400")])
def test_a_deeply_nested_reply_is_an_error_of_the_coordinator(status, cause):
    body = b'{"detail": ' + b"[" * 100_000

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        transport = Transport(f"http://127.0.0.1:{server.server_port}", "token")
        with closing(transport), pytest.raises(CoordinatorError, match=cause):
            transport.get("/study", StudyFile)
