"""The REST service, driven by hand against a real server."""

import re
import secrets
import socket
from contextlib import closing
from types import SimpleNamespace

import httpx
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

import covey
from covey.demo.local_federation import LocalFederation
from covey.site.config import Policy
from covey.site.home import Home
from covey_core.base.errors import ConfigError, CoordinatorError, StudyFailed
from covey_core.base.tokens import hash_token
from covey_core.base.version import VERSION
from covey_core.privacy.accounting import rho_for
from covey_core.wire.messages import VERSION_HEADER
from covey_core.wire.rounds import RoundRequest
from covey_server.dashboard import routes as dashboard
from covey_server.storage.schema import Base
from covey_server.storage.store import open_store
from harness import one_row_each, study_of
from support import approve_by_hand, eventually, run


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def database(request):
    """Makes a new database's URL; None is SQLite."""
    return request.getfixturevalue("postgres").new_database if request.param == "postgresql" else lambda: None


@pytest.fixture(scope="module")
def server(tmp_path_factory, database):
    folder = tmp_path_factory.mktemp("coordinator")
    (folder / "data.csv").write_text("x0\n" + "1\n" * 50)
    with LocalFederation(folder, database()) as local:
        local.start_coordinator()
        local.enrol({name: {"default": one_row_each(folder / "data.csv")} for name in "ab"}, Policy())
        tokens = {
            "analyst": local.administer("token", "first")[0],
            "admin": local.administer("token", "root", options=["--role", "admin"])[0],
            "monitor": local.administer("token", "scraper", options=["--role", "monitor"])[0],
            "invitation": local.administer("invite", "unused")[0],
            "site": local.homes["a"].secrets.token,
        }
        with httpx.Client(base_url=local.url, trust_env=False) as client:

            def call(method, path, role, **options):
                headers = {"Authorization": f"Bearer {tokens[role]}", VERSION_HEADER: VERSION}
                return client.request(method, path, headers=headers, **options)

            analyst = covey.Coordinator(local.url, tokens["analyst"])
            yield SimpleNamespace(local=local, client=client, call=call, tokens=tokens, analyst=analyst)


PEOPLE, SITE = {"analyst", "admin"}, {"site"}
ADMITTED = {
    "GET /metrics": {"admin", "monitor"},
    "GET /v1/sites": PEOPLE | SITE,
    "GET /v1/sites/details": PEOPLE,
    "POST /v1/sites": {"invitation"},
    "POST /v1/invitations": {"admin"},
    "POST /v1/tokens": {"admin"},
    "POST /v1/revocations": {"admin"},
    "POST /v1/studies": {"analyst"},
    "GET /v1/studies": PEOPLE,
    "GET /v1/studies/{study_id}": PEOPLE,
    "POST /v1/studies/{study_id}/cancel": PEOPLE,
    "GET /v1/models/{study_id}": PEOPLE | SITE,
}


def filled_in(route):
    return re.sub(r"{\w+}", "1", route.replace("{study_id}", "0" * 16))


def test_only_the_health_check_is_open_and_each_route_admits_only_its_roles(server):
    assert server.client.get("/healthz").json() == {"status": "ok"}
    spec = server.call("GET", "/v1/openapi.json", "analyst").json()
    routes = [(method.upper(), path) for path, methods in spec["paths"].items() for method in methods]
    routes.remove(("GET", "/healthz"))
    assert {f"{method} {route}" for method, route in routes if "/agent/" not in route} == ADMITTED.keys()
    for method, route in [*routes, ("GET", "/v1/openapi.json"), ("GET", "/docs")]:
        for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": server.tokens["analyst"]}):
            reply = server.client.request(method, filled_in(route), headers=headers, content=b"{")
            assert (reply.status_code, reply.headers["content-type"]) == (401, "application/problem+json"), route
    for method, route in routes:
        admitted = {role for role in server.tokens if server.call(method, filled_in(route), role).status_code != 403}
        assert admitted == ADMITTED.get(f"{method} {route}", SITE), route


def test_each_dashboard_route_needs_a_person_s_session_and_each_form_its_csrf_token(server):
    routes = [
        (method, route.path) for route in dashboard.router.routes for method in route.methods if route.path != "/login"
    ]
    assert len(routes) == 8
    for role, token in [*server.tokens.items(), ("nobody", "")]:
        with httpx.Client(base_url=server.local.url, trust_env=False) as browser:
            assert (
                browser.post("/login", data={"token": token}, headers={"Sec-Fetch-Site": "cross-site"}).status_code
                == 403
            )
            assert browser.post("/login", data={"token": token}).status_code == (303 if role in PEOPLE else 401)
            session = browser.cookies.get("covey_session", token)
            assert browser.get("/v1/sites").status_code == 401
            for method, route in routes:
                as_cookie = server.client.request(
                    method, filled_in(route), headers={"Cookie": f"covey_session={token}"}
                )
                assert (
                    as_cookie.headers["location"]
                    == server.call(method, filled_in(route), "admin").headers["location"]
                    == "/login"
                )
                reply = browser.request(method, filled_in(route), data={"csrf": "wrong"})
                if role not in PEOPLE:
                    assert reply.headers["location"] == "/login"
                else:
                    assert reply.status_code in ((403,) if method == "POST" else (200, 303, 404))
            if role in PEOPLE:
                assert server.client.get("/v1/sites", headers={"Authorization": f"Bearer {session}"}).status_code == 401


def test_an_admin_issues_and_revokes_tokens_and_a_monitor_reads_metrics(server):
    token = server.call("POST", "/v1/tokens", "admin", json={"name": "passing"}).json()["token"]
    study = covey.Coordinator(server.local.url, token).submit(study_of(1, {"k": 1}, {}))
    assert server.call("POST", f"/v1/studies/{study.id}/cancel", "admin").json()["state"] == "cancelled"
    assert server.call("POST", "/v1/revocations", "admin", json={"name": "passing"}).status_code == 204
    with pytest.raises(CoordinatorError, match="revoked"):
        study.status()
    with pytest.raises(CoordinatorError, match="expired"):
        covey.Coordinator(server.local.url, *server.local.administer("token", "late", options=["--days", "0"])).sites()
    metrics = server.call("GET", "/metrics", "monitor").text
    assert all(
        line in metrics for line in ('covey_studies{state="cancelled"}', 'route="revoke",status="204"', "covey_sites 2")
    )


def test_a_request_whose_body_comes_after_a_revocation_is_refused(server):
    url, body = httpx.URL(server.local.url), b'{"name": "again", "role": "admin"}'
    token = server.call("POST", "/v1/tokens", "admin", json={"name": "leaving", "role": "admin"}).json()["token"]
    head = f"POST /v1/tokens HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {token}\r\nContent-Length: {len(body)}\r\n"
    with socket.create_connection((url.host, url.port)) as connection:
        connection.sendall(f"{head}Content-Type: application/json\r\nExpect: 100-continue\r\n\r\n".encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 100")
        server.call("POST", "/v1/revocations", "admin", json={"name": "leaving"})
        connection.sendall(body)
        assert connection.recv(12) == b"HTTP/1.1 401"


def test_an_oversized_request_is_refused_before_its_body_is_read(server):
    url, token = httpx.URL(server.local.url), server.tokens["analyst"]
    with socket.create_connection((url.host, url.port)) as connection:
        head = (
            f"POST /v1/studies HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {token}\r\nContent-Length: 5000000\r\n\r\n"
        )
        connection.sendall(head.encode())
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_an_invitation_admits_one_site_and_a_cut_off_join_can_be_repeated(server, tmp_path):
    (invitation,) = server.local.administer("invite", "new")
    home = Home(tmp_path / "first")
    home.join(server.local.url, invitation, {}, Policy())
    home.config_path.unlink()
    assert home.join(server.local.url, invitation, {}, Policy()).name == "new"
    with pytest.raises(CoordinatorError, match="already been used"):
        Home(tmp_path / "second").join(server.local.url, invitation, {}, Policy())
    server.local.administer("backup", tmp_path / "backup")
    stored = (tmp_path / "backup").read_bytes()
    assert hash_token(invitation).encode() in stored
    assert not any(token.encode() in stored for token in [invitation, *server.tokens.values()])

    server.local.administer("revoke", "new")
    assert server.analyst.sites() == ["a", "b"]
    stopped = run("covey", "site", "run", "--home", home.folder)
    assert (stopped.returncode, "revoked" in stopped.stderr) == (1, True)


def test_studies_are_seen_only_by_their_analyst_and_their_sites(server):
    study = server.analyst.submit(study_of(1, {"k": 1}, {}, federation={"sites": ["b"]}))
    other = server.local.analyst("second")
    assert other.studies() == []
    for act in (other.study(study.id).status, other.study(study.id).cancel, other.study(study.id).model):
        with pytest.raises(CoordinatorError, match="no study"):
            act()
    assert server.call("GET", f"/v1/agent/studies/{study.id}", "site").status_code == 404
    with pytest.raises(TimeoutError, match="waiting for approval"):
        study.wait(0.1)


def test_bad_submissions_name_the_cause(server):
    with pytest.raises(CoordinatorError, match="no site called 'z'"):
        server.analyst.submit(study_of(1, {"k": 1}, federation={"sites": ["a", "z"]}))
    reply = server.call("POST", "/v1/studies", "analyst", json=study_of(1, {"k": -1}))
    assert (reply.status_code, "k: Input should be greater" in reply.json()["detail"]) == (422, True)
    assert server.call("POST", "/v1/studies", "analyst", content=iter([b"{}"])).status_code == 411


def test_a_site_that_never_decides_fails_the_study(server):
    study = server.analyst.submit(study_of(1, {"k": 1}, {}, federation={"approval_timeout": 0.1}))
    with pytest.raises(StudyFailed, match="site 'a' did not approve in time"):
        study.wait(30)


def test_an_approval_that_comes_too_late_keeps_no_snapshot_and_costs_only_the_sites_own_parts(server):
    study, home = server.analyst.submit(study_of(1, {"k": 1}, {})), server.local.homes["b"]
    study.cancel()
    with pytest.raises(CoordinatorError, match="no longer waits"):
        approve_by_hand(home, study.id)
    assert home.ledger.committed() == rho_for(2, 1e-6) / 50
    assert list((home.folder / "snapshots").iterdir()) == []


def test_only_the_right_answer_to_the_current_round_is_taken(server):
    study = server.analyst.submit(study_of(1, {"k": 1}, {}))
    attempt, homes = f"/agent/studies/{study.id}/attempts/1", server.local.homes
    gates = {name: home.gate for name, home in homes.items()}
    for home in homes.values():
        approve_by_hand(home, study.id)
    eventually(lambda: study.status().state == "running")
    for name, home in homes.items():
        home.transport.post(f"{attempt}/key", gates[name].offer_key(study.id, 1))
    eventually(lambda: study.status().stage == "counting rows")

    post = homes["a"].transport.post
    answer = gates["a"].answer(homes["a"].transport.get(f"{attempt}/rounds/1", RoundRequest))
    with pytest.raises(CoordinatorError, match="must have 8 bytes"):
        post(f"{attempt}/rounds/1/answer", answer + answer)
    with pytest.raises(CoordinatorError, match="not at this step"):
        post(f"{attempt}/rounds/2/answer", answer)
    post(f"{attempt}/rounds/1/answer", answer)
    post(f"{attempt}/rounds/1/answer", answer)
    with pytest.raises(CoordinatorError, match="already has another answer"):
        post(f"{attempt}/rounds/1/answer", secrets.token_bytes(8))
    assert study.status().waiting_for == ["b"]
    homes["b"].transport.post(
        f"{attempt}/rounds/1/answer", gates["b"].answer(homes["b"].transport.get(f"{attempt}/rounds/1", RoundRequest))
    )
    eventually(lambda: study.status().waiting_for != [] or study.status().error)
    with pytest.raises(CoordinatorError, match="not at this step"):
        post(f"{attempt}/rounds/1/answer", answer)


def test_a_site_that_offers_a_key_that_is_not_its_own_is_named(server):
    study, homes = server.analyst.submit(study_of(1, {"k": 1}, {})), server.local.homes
    for home in homes.values():
        approve_by_hand(home, study.id)
    eventually(lambda: study.status().state == "running")
    with pytest.raises(CoordinatorError, match="not the one it joined with"):
        homes["a"].transport.post(f"/agent/studies/{study.id}/attempts/1/key", homes["b"].gate.offer_key(study.id, 1))
    with pytest.raises(StudyFailed, match="site 'a' offered a key"):
        study.wait(30)


def test_plain_http_stays_on_this_machine(tmp_path):
    with pytest.raises(ConfigError, match="must start with https"):
        covey.Coordinator("http://coordinator.invalid", "token")
    refused = run("covey_server", "run", "--host", "0.0.0.0", "--state", tmp_path)
    assert (refused.returncode, "needs --tls-cert" in refused.stderr) == (1, True)


def test_the_migrations_build_the_schema_and_a_newer_database_is_left_alone(tmp_path, database):
    with closing(open_store(tmp_path, url := database())) as store, store.transaction() as session:
        assert compare_metadata(MigrationContext.configure(session.connection()), Base.metadata) == []
        session.execute(text("UPDATE alembic_version SET version_num = '999'"))
    with pytest.raises(ConfigError, match="newer Covey"):
        open_store(tmp_path, url)


def test_settings_set_limits_and_a_stop_is_clean(tmp_path):
    with LocalFederation(tmp_path) as local:
        local.state.mkdir()
        (local.state / "coordinator.toml").write_text("requests_per_second = 1000\nmax_open_studies = 1\n")
        local.environment["COVEY_SERVER_REQUESTS_PER_SECOND"] = "2"
        process = local.start_coordinator()
        local.enrol({"a": {}}, Policy())
        analyst = local.analyst()
        analyst.submit(study_of(1, {"k": 1}))
        with pytest.raises(CoordinatorError, match="1 open studies, the limit"):
            analyst.submit(study_of(1, {"k": 1}))
        with pytest.raises(CoordinatorError, match="more than 2 requests per second"):
            [analyst.sites() for _ in range(200)]
        assert local.analyst("other").sites() == ["a"]
        process.terminate()
        assert process.wait(30) == 0
