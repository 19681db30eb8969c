"""A real coordinator and three real agents, talking through a relay."""

import base64
import json
import re
import secrets
import sqlite3
import stat
import threading
from contextlib import closing
from itertools import count
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

import covey
from covey.demo.local_federation import LocalFederation
from covey.site import approval
from covey.site.home import Home
from covey.tables.dataset import Dataset
from covey_core.base.errors import StudyFailed
from covey_core.fitting.profiles import level_grid
from covey_core.privacy.accounting import rho_for
from covey_core.queries.statistics import Histograms, Magnitudes
from harness import EXACT, frame_of, study_of, trusting
from relay import Relay
from support import approve_by_hand, blobs, eventually, run

SITES = ("a", "b", "c")
PLANTED = [7.318264, -3.905172]
K2 = {"k": 2}


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("federation")
    files = {name: folder / f"{name}.csv" for name in SITES}
    for seed, path in enumerate(files.values()):
        rows = np.vstack([blobs([[0, 0], [10, 10]], [900, 600], seed=seed)[0], *[PLANTED] * (seed == 0)])
        people = [f"patient-{number}-Zq7-Xw9k" for number in range(len(rows))]
        frame_of(rows).with_columns(who=pl.Series(people)).write_csv(path)
    with LocalFederation(folder) as federation:
        federation.start_coordinator()
        direct_url, relay = federation.url, Relay(federation.url)
        federation.url = relay.url
        policy = trusting(lifetime_epsilon=100, site_shares=False, shared_noise=True)
        federation.enrol({name: {"default": Dataset(path=files[name], person="who")} for name in SITES}, policy)
        federation.url = direct_url
        agents = {name: federation.start_agent(name) for name in SITES}
        yield SimpleNamespace(local=federation, relay=relay, files=files, agents=agents, analyst=federation.analyst())
        relay.close()


@pytest.fixture
def fed(running):
    yield running
    running.relay.before = running.relay.after = lambda path, body: None
    running.relay.rewrite = lambda path, reply: reply
    running.relay.rewrite_request = lambda path, token, body: body
    for name, agent in running.agents.items():
        if agent.poll() is not None:
            running.agents[name] = running.local.start_agent(name)


def labels_of(fed, site, study):
    path = fed.local.homes[site].results(study.id) / "labels.csv"
    eventually(path.exists)
    return pl.read_csv(path)["cluster"].to_numpy()


def hold_at_round(fed, number):
    """Returns two events: the first is set when an agent asks for that round, which then waits for the second."""
    reached, resume = threading.Event(), threading.Event()

    def hold(path, body):
        if path.endswith(f"/attempts/1/rounds/{number}"):
            reached.set()
            resume.wait(60)

    fed.relay.before = hold
    return reached, resume


def stop(process):
    process.kill()
    process.wait()


def table_dump(fed):
    with closing(sqlite3.connect(fed.local.state / "coordinator.sqlite")) as db:
        tables = [name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        return {table: db.execute(f"SELECT * FROM {table}").fetchall() for table in tables}


def traces_of_planted(content):
    """Looks for the values as text, and as floats both in raw bytes and inside base64."""
    chunks = [content, *map(base64.b64decode, re.findall(rb'"data":"([^"]*)"', content))]
    # Random bytes would hold a shorter form now and then, and a timestamp may end in a value's digits.
    raw_forms = [*(np.float64(value).tobytes() for value in PLANTED), np.float32(PLANTED).tobytes(), b"-Zq7-Xw9k"]
    patterns = [re.escape(form) for form in raw_forms]
    patterns += [rb"(?<!\d)" + re.escape(f"{abs(value)}".encode()[:7]) for value in PLANTED]
    return [pattern for pattern in patterns for chunk in chunks if re.search(pattern, chunk)]


@pytest.mark.parametrize("method", [K2, {"name": "index"}])
def test_no_value_of_a_planted_patient_leaves_the_site(fed, method):
    dumps = []
    fed.relay.after = lambda path, body: dumps.append(table_dump(fed)) if path.endswith("/answer") else None
    study = fed.analyst.submit(study_of(2, method, {}))
    model = study.wait(120)
    assert (model.sites, model.file.noise) == (list(SITES), "shared")
    # Not the centres, since noise misleads the search for a column's range once in about a thousand studies.
    assert model.sizes[:2] == pytest.approx([2700, 1800], abs=400)
    assert (labels_of(fed, "a", study) == model.predict(fed.files["a"])).all()

    assert traces_of_planted(fed.files["a"].read_bytes())
    assert any(row[-1] for dump in dumps for row in dump["rounds"])
    cells = {cell for dump in dumps for rows in dump.values() for row in rows for cell in row}
    seen = [cell if isinstance(cell, bytes) else str(cell).encode() for cell in cells]
    seen += [path.encode() + body for path, _, body in fed.relay.requests] + fed.relay.replies
    seen += [path.read_bytes() for path in [*fed.local.folder.glob("*.log"), *fed.local.state.iterdir()]]
    assert [trace for content in seen for trace in traces_of_planted(content)] == []

    answers = [body for path, _, body in fed.relay.requests if study.id in path and path.endswith("/answer")]
    assert np.median(abs(np.frombuffer(b"".join(answers), "<i8").astype(float))) > 2**61


def test_the_end_of_a_study_deletes_totals_and_snapshots_and_leaves_owner_only_files(fed):
    study = fed.analyst.submit(study_of(2, K2))
    study.wait(120)
    home = fed.local.homes["a"]
    labels_of(fed, "a", study)
    eventually(lambda: not list((home.folder / "snapshots").iterdir()))
    dump = table_dump(fed)
    assert dump["rounds"] == []
    assert not any(isinstance(cell, bytes) for row in dump["participants"] for cell in row)
    for path in [home.folder, *home.folder.rglob("*"), fed.local.state, *fed.local.state.iterdir()]:
        if path.suffix != ".lock" and path.name != "results":
            assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path


def test_http_and_simulation_give_the_same_exact_model(fed):
    for method in (K2, {"name": "index"}):
        simulated = covey.simulate(study_of(2, method), list(fed.files.values()), person="who")
        assert fed.analyst.submit(study_of(2, method)).wait(120).file == simulated.file


def test_a_lost_answer_is_sent_again_byte_for_byte_and_charged_once(fed):
    lost = set()

    def lose_first(path, body):
        if path.endswith("/answer") and (path, body) not in lost:
            lost.add((path, body))
            return "drop"
        return None

    fed.relay.before = lose_first
    fed.relay.after = lambda path, body: "drop" if path.endswith(("/approval", "/key", "/3/answer")) else None
    study = fed.analyst.submit(study_of(2, K2, {}))
    study.wait(120)
    token = fed.local.homes["a"].secrets.token
    sent = [(p, body) for p, who, body in fed.relay.requests if study.id in p and p.endswith("answer") and token in who]
    ledger = fed.local.homes["a"].ledger
    logged = [entry for entry in ledger.audit.entries() if (entry.study, entry.event) == (study.id, "sent")]
    assert len(sent) == 2 * len(set(sent)) == 2 * len({path for path, _ in sent}) == 2 * len(logged)
    assert ledger.entry(study.id).spent <= 1_000_000


def test_a_study_outlives_a_killed_coordinator_a_killed_agent_and_edited_data(fed):
    undisturbed = covey.simulate(study_of(2, {"k": 3}), list(fed.files.values()), person="who")
    reached, resume = hold_at_round(fed, 8)
    study = fed.analyst.submit(study_of(2, {"k": 3}))
    assert reached.wait(60)
    stop(fed.local.processes["the coordinator"])
    stop(fed.agents["b"])
    original = fed.files["b"].read_bytes()
    try:
        fed.files["b"].write_text("x0,x1,who\n1,1,a\n")
        resume.set()
        fed.local.start_coordinator()
        fed.agents["b"] = fed.local.start_agent("b")
        assert study.wait(120).file == undisturbed.file
        assert len(labels_of(fed, "b", study)) == 1500
    finally:
        fed.files["b"].write_bytes(original)


def test_a_replay_that_asks_something_else_starts_afresh_within_the_budget(fed):
    reached, resume = hold_at_round(fed, 3)
    study = fed.analyst.submit(study_of(2, K2, {}))
    assert reached.wait(60)
    stop(fed.local.processes["the coordinator"])
    with closing(sqlite3.connect(fed.local.state / "coordinator.sqlite")) as db, db:
        db.execute("UPDATE rounds SET request = replace(request, '\"cost\":', '\"cost\":1') WHERE number = 1")
    resume.set()
    fed.local.start_coordinator()
    assert study.wait(120).sites == list(SITES)
    assert fed.local.homes["a"].ledger.entry(study.id).attempt == 2


@pytest.mark.parametrize("privacy", [{}, EXACT])
def test_a_site_that_stays_away(fed, privacy):
    fed.analyst.submit(study_of(2, K2, privacy)).wait(120)  # So that no agent is still compiling.
    reached, resume = hold_at_round(fed, 2)
    study = fed.analyst.submit(study_of(2, K2, privacy, federation={"round_timeout": 5}))
    assert reached.wait(60)
    stop(fed.agents["c"])
    resume.set()
    eventually(lambda: study.status().waiting_for == ["c"])
    if privacy == EXACT:
        with pytest.raises(StudyFailed, match="site 'c' did not answer in time; an exact study"):
            study.wait(120)
        return
    model = study.wait(120)
    assert (model.sites, model.file.noise) == (["a", "b"], "own")
    entry = fed.local.homes["a"].ledger.entry(study.id)
    assert entry.attempt == 2 and 990_000 < entry.spent <= 1_000_000


@pytest.mark.parametrize(
    ("study", "cause"),
    [
        (study_of(3, K2, {}), "its data has no column 'x2'"),
        (study_of(2, K2, {}, report={"site_shares": True}), "does not allow its share"),
        (study_of(2, K2, {}, cohort={"WHO": {"not_levels": ["x"]}}), "does not allow column 'WHO'"),
        (study_of(2, K2, {}, dataset="other"), "no data set of that name"),
        (study_of(2, K2, {"epsilon": 101}), "too little of its privacy budget"),
        (study_of(2, K2, {}, federation={"sites": ["a"]}), "nor a study of it alone"),
        (study_of(2, K2, {}, federation={"min_sites": 1}), "nor a study of it alone"),
        (study_of(2, {"k": 2, "representatives": "rows"}), "does not allow sampled rows"),
    ],
)
def test_a_refusal_reaches_the_analyst_and_costs_nothing(fed, study, cause):
    ledger = fed.local.homes["a"].ledger
    eventually(lambda: not list((fed.local.homes["a"].folder / "snapshots").glob("*")))
    before = ledger.committed()
    with pytest.raises(StudyFailed, match=cause):
        fed.analyst.submit(study).wait(120)
    assert ledger.committed() == before


@pytest.mark.parametrize("feature", [{"levels": ["no such", "level"]}, {"range": [100, 200]}])
def test_a_study_that_would_misread_waits_for_the_operator_and_that_decision_is_paid_for_once(fed, feature):
    homes = fed.local.homes.values()
    eventually(lambda: not any(home.ledger.open_studies() for home in homes))
    before = [home.ledger.committed() for home in homes]
    study = fed.analyst.submit(study_of(2, K2, {}, features={"x0": {}, "x1": feature}))
    eventually(lambda: all(home.ledger.was_held(study.id) for home in homes))
    assert study.status().waiting_for == list(SITES)
    rho = rho_for(2, 1e-6)
    assert [home.ledger.committed() - rho / 50 for home in homes] == before
    for home in homes:
        assert "misread" in approval.approve_unasked(home, approval.fetch_proposal(home, study.id))
        approve_by_hand(home, study.id)
    study.wait(120)
    assert all(home.ledger.committed() - rho <= spent for home, spent in zip(homes, before, strict=True))
    assert not any(home.ledger.owes() for home in homes)


def test_a_changed_key_or_a_wrong_pin_drops_the_right_site(fed):
    homes, true_key = fed.local.homes, fed.local.homes["c"].secrets.identity_key
    try:
        homes["a"].ledger.pin("c", "1" * 64)
        assert fed.analyst.submit(study_of(2, K2, {})).wait(120).sites == ["b", "c"]
        homes["b"].ledger.pin("c", "1" * 64)
        assert fed.analyst.submit(study_of(2, K2, {})).wait(120).sites == ["a", "b"]
        with pytest.raises(StudyFailed, match="the key of site 'c' is not the one that 'a' has pinned; an exact"):
            fed.analyst.submit(study_of(2, K2)).wait(120)
    finally:
        for name in "ab":
            homes[name].ledger.pin("c", true_key)


def test_a_site_that_signs_a_weak_key_is_dropped_and_the_others_go_on(fed):
    home = fed.local.homes["c"]

    def weaken(path, token, body):
        if not (path.endswith("/key") and home.secrets.token in token):
            return body
        offer, digest = json.loads(body), Home(home.folder).ledger.entry(path.split("/")[4]).proposal.digest
        statement = json.dumps(["covey mask key", "c", "0" * 64, digest, 1]).encode()
        signature = Ed25519PrivateKey.from_private_bytes(home.secrets.identity_secret).sign(statement)
        offer["member"] |= {"mask_key": "0" * 64, "signature": signature.hex()}
        return json.dumps(offer, separators=(",", ":")).encode()

    fed.relay.rewrite_request = weaken
    assert fed.analyst.submit(study_of(2, K2, {})).wait(120).sites == ["a", "b"]


def swap_a_key(request):
    request["roster"]["members"][1]["mask_key"] = "9" * 64


def read_another_column(request):
    request["queries"][0]["statistic"] = Magnitudes(columns=[2]).model_dump(mode="json")


def ask_too_much(request):
    request["queries"][0]["statistic"] = Histograms(grid=level_grid([0, 1], 16)).model_dump(mode="json")
    request["queries"] *= 10


@pytest.mark.parametrize(
    "lie",
    [
        swap_a_key,
        read_another_column,
        ask_too_much,
        lambda request: request["queries"][0].update(cost=1_000_000),
        lambda request: request.update(number=1),
        lambda request: request["roster"].update(members=request["roster"]["members"][:2]),
    ],
    ids=["key", "column", "size", "budget", "repeated round", "roster"],
)
def test_agents_release_nothing_to_a_coordinator_that_lies(fed, lie):
    def rewrite(path, reply):
        if path.endswith("/rounds/2") and "queries" in (request := json.loads(reply)):
            lie(request)
            return json.dumps(request).encode()
        return reply

    fed.relay.rewrite = rewrite
    study = fed.analyst.submit(study_of(2, K2, {}))
    with pytest.raises(StudyFailed, match="refused"):
        study.wait(120)
    assert {path for path, _, _ in fed.relay.requests if study.id in path and path.endswith("/answer")} == {
        f"/v1/agent/studies/{study.id}/attempts/1/rounds/1/answer"
    }
    assert max(home.ledger.entry(study.id).spent for home in fed.local.homes.values()) <= 30_000


def test_different_queries_to_different_sites_leave_the_masks_on(fed):
    extra = count(1)

    def rewrite(path, reply):
        if path.endswith("/rounds/1") and "queries" in (request := json.loads(reply)):
            request["queries"][0]["cost"] += next(extra)
            return json.dumps(request).encode()
        return reply

    fed.relay.rewrite = rewrite
    with pytest.raises(StudyFailed, match="do not add up"):
        fed.analyst.submit(study_of(2, K2, {})).wait(120)


def test_a_garbled_answer_fails_its_own_study_and_no_other(fed):
    victim = []
    fed.relay.rewrite_request = lambda path, token, body: (
        (secrets.token_bytes(len(body)) if victim[0].id in path and path.endswith("/1/answer") else body)
        if victim
        else body
    )
    _, resume = hold_at_round(fed, 1)
    victim.append(fed.analyst.submit(study_of(2, K2)))
    other = fed.analyst.submit(study_of(2, K2))
    resume.set()
    with pytest.raises(StudyFailed, match="do not add up"):
        victim[0].wait(120)
    assert other.wait(120).file == covey.simulate(study_of(2, K2), list(fed.files.values()), person="who").file


def test_one_agent_holds_a_ledger_and_one_coordinator_a_database(fed):
    fed.analyst.submit(study_of(2, K2)).wait(120)
    second = run("covey", "site", "run", "--home", fed.local.homes["a"].folder)
    assert (second.returncode, "another agent is running" in second.stderr) == (1, True)
    second = run("covey_server", "run", "--port", 0, "--state", fed.local.state)
    assert (second.returncode, "another coordinator is running" in second.stderr) == (1, True)
