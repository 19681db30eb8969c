"""The REST service, driven by hand against a real server."""

import re
import secrets
import sqlite3
from types import SimpleNamespace

import httpx
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import covey
from covey.local_federation import LocalFederation
from covey.site import approval
from covey.site.config import Policy
from covey.site.gate import Gate
from covey.site.home import Home
from covey.tables.dataset import Dataset
from covey_core.errors import ConfigError, CoordinatorError, StudyFailed
from covey_core.rounds import RoundRequest
from covey_server.schema import Base
from covey_server.store import Store
from harness import study_of
from support import eventually, run


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("coordinator")
    (folder / "data.csv").write_text("x0\n" + "1\n" * 50)
    with LocalFederation(folder) as local:
        local.start_coordinator()
        local.enrol({name: {"default": Dataset(path=folder / "data.csv")} for name in "ab"}, Policy())
        tokens = {
            "analyst": local.administer("token", "first")[0],
            "invitation": local.administer("invite", "unused")[0],
            "site": local.homes["a"].secrets.token,
        }
        with httpx.Client(base_url=local.url, trust_env=False) as client:

            def call(method, path, role, **options):
                return client.request(method, path, headers={"Authorization": f"Bearer {tokens[role]}"}, **options)

            analyst = covey.Coordinator(local.url, tokens["analyst"])
            yield SimpleNamespace(local=local, client=client, call=call, tokens=tokens, analyst=analyst)


def approve(home, study_id):
    proposal = approval.fetch_proposal(home, study_id)
    approval.approve(home, proposal, approval.read_data(home, proposal.study), "test")


def test_only_the_health_check_is_open_and_each_route_admits_only_its_roles(server):
    assert server.client.get("/healthz").json() == {"status": "ok"}
    spec = server.call("GET", "/v1/openapi.json", "analyst").json()
    routes = [(method.upper(), path) for path, methods in spec["paths"].items() for method in methods]
    routes.remove(("GET", "/healthz"))
    assert len(routes) > 10
    for method, route in [*routes, ("GET", "/v1/openapi.json"), ("GET", "/docs"), ("GET", "/")]:
        path = re.sub(r"{\w+}", "1", route.replace("{study_id}", "0" * 16))
        for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": server.tokens["analyst"]}):
            reply = server.client.request(method, path, headers=headers, content=b"{")
            assert (reply.status_code, reply.headers["content-type"]) == (401, "application/problem+json"), route
        if (method, route) in routes:
            admitted = {role for role in server.tokens if server.call(method, path, role).status_code != 403}
            expected = {"site"} if "/agent/" in route else {"analyst"}
            if route.startswith(("/v1/sites", "/v1/models")):
                expected = {"analyst", "site"} if method == "GET" else {"invitation"}
            assert admitted == expected, route


def test_an_invitation_admits_one_site_and_a_cut_off_join_can_be_repeated(server, tmp_path):
    (invitation,) = server.local.administer("invite", "new")
    home = Home(tmp_path / "first")
    home.join(server.local.url, invitation, {}, Policy())
    home.config_path.unlink()
    assert home.join(server.local.url, invitation, {}, Policy()).name == "new"
    with pytest.raises(CoordinatorError, match="already been used"):
        Home(tmp_path / "second").join(server.local.url, invitation, {}, Policy())
    stored = b"".join(path.read_bytes() for path in server.local.state.iterdir())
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


def test_an_approval_that_comes_too_late_keeps_no_budget_and_no_snapshot(server):
    study, home = server.analyst.submit(study_of(1, {"k": 1}, {})), server.local.homes["b"]
    study.cancel()
    with pytest.raises(CoordinatorError, match="no longer waits"):
        approve(home, study.id)
    assert home.ledger.committed("default") == 0
    assert list((home.folder / "snapshots").iterdir()) == []


def test_only_the_right_answer_to_the_current_round_is_taken(server):
    study = server.analyst.submit(study_of(1, {"k": 1}, {}))
    attempt, homes = f"/agent/studies/{study.id}/attempts/1", server.local.homes
    gates = {
        name: Gate(name, h.secrets.identity_secret, h.ledger, h.snapshots.counted_rows) for name, h in homes.items()
    }
    for home in homes.values():
        approve(home, study.id)
    eventually(lambda: study.status().state == "running")
    with pytest.raises(CoordinatorError, match="not signed by this site"):
        homes["a"].transport.post(f"{attempt}/key", gates["b"].offer_key(study.id, 1))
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


def test_plain_http_stays_on_this_machine(tmp_path):
    with pytest.raises(ConfigError, match="must start with https"):
        covey.Coordinator("http://coordinator.invalid", "token")
    refused = run("covey_server", "run", "--host", "0.0.0.0", "--state", tmp_path)
    assert (refused.returncode, "needs --tls-cert" in refused.stderr) == (1, True)


def test_the_migrations_build_the_schema_and_a_newer_database_is_left_alone(tmp_path):
    with Store(tmp_path).transaction() as session:
        assert compare_metadata(MigrationContext.configure(session.connection()), Base.metadata) == []
    with sqlite3.connect(tmp_path / "coordinator.sqlite") as db:
        db.execute("UPDATE alembic_version SET version_num = '999'")
    with pytest.raises(ConfigError, match="newer Covey"):
        Store(tmp_path)
