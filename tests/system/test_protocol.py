"""Sites of different releases, and the names that sites list, against a real coordinator."""

import json
import re
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest

import covey
from covey.demo.local_federation import LocalFederation
from covey.site import approval, datasets, reporting
from covey.site.agent import Agent
from covey.site.config import Policy
from covey.site.home import Home
from covey_core.base.errors import CoordinatorError, StudyFailed
from covey_core.base.version import VERSION
from covey_core.privacy.keys import sign_member
from covey_core.wire.capabilities import supported_unreported
from covey_core.wire.messages import VERSION_HEADER, Assignment
from covey_core.wire.reports import SiteReport
from covey_server.backups import restore
from covey_server.storage import reports
from covey_server.storage.store import open_store
from harness import frame_of, one_row_each, study_of, trusting
from relay import Relay
from support import approve_by_hand, blobs, eventually, run

K2 = {"k": 2}
VALIDATION = {"method": {"name": "validate", "model": Path(__file__).parents[1] / "stored" / "3" / "model.json"}}
MARKUP = "[bold]<b>x, y"


def write_rows(folder):
    frame = frame_of(blobs([[0, 0, 0], [9, 9, 9]], [300, 200])[0]).rename({"x2": MARKUP})
    frame.write_csv(folder / "rows.csv")
    return {"default": datasets.with_form(one_row_each(folder / "rows.csv").replace(listed=frame.columns))}


def raw_client(url, token):
    """A caller that states no version, as none did in 0.1.0."""
    return httpx.Client(base_url=url, headers={"Authorization": f"Bearer {token}"}, trust_env=False)


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def new_database(request):
    return request.getfixturevalue("postgres").new_database if request.param == "postgresql" else lambda: None


@pytest.fixture(scope="module")
def idle(tmp_path_factory, new_database):
    """Two sites whose agents do not run. Only `open` lists its names."""
    folder = tmp_path_factory.mktemp("idle")
    with LocalFederation(folder, new_database()) as local:
        local.start_coordinator()
        local.enrol({"open": write_rows(folder)}, Policy(list_columns=True))
        local.enrol({"shy": write_rows(folder)}, Policy())
        (local.token,) = local.administer("token", "lead")
        local.lead = covey.Coordinator(local.url, local.token)
        yield local


@pytest.fixture
def fed(idle):
    yield idle
    for home in idle.homes.values():
        reporting.send_current(home)


def report_without(home, prefix):
    report = reporting.report_of(home.config())
    older = report.replace(version="0.1.9", supports=[one for one in report.supports if not one.startswith(prefix)])
    reporting.send(home, older)


def details(fed):
    return {site.name: site for site in fed.lead.site_details()}


def test_a_site_lists_names_only_with_consent_and_only_people_see_them(fed):
    assert fed.lead.sites() == ["open", "shy"]
    assert details(fed)["open"].datasets["default"].columns == ["x0", "x1", MARKUP]
    assert (details(fed)["shy"].version, details(fed)["shy"].datasets) == (VERSION, None)
    assert [entry.event for entry in fed.homes["open"].ledger.audit.entries()] == ["listed"]
    assert fed.homes["shy"].ledger.audit.entries() == []
    with raw_client(fed.url, fed.homes["shy"].secrets.token) as site:
        assert site.get("/v1/sites/details").status_code == 403
        assert [list(one) for one in site.get("/v1/sites").json()] == [["name", "identity_key"]] * 2


def test_an_absent_name_is_refused_with_the_nearest_and_a_loose_spelling_is_not(fed):
    with pytest.raises(CoordinatorError, match=r"site 'open' lists no column 'x11' \(the nearest is 'x1'\), nor 1 "):
        fed.lead.submit(study_of(1, K2, describe={"x11": {}}, cohort={"age": {"min": 18}}))
    with pytest.raises(CoordinatorError, match=r"site 'open' lists no data set 'defualt' \(the nearest is 'default'"):
        fed.lead.submit(study_of(1, K2, dataset="defualt"))
    assert fed.lead.submit(study_of(1, K2, features={" X0": {}})).status().waiting_for == ["open", "shy"]
    assert fed.lead.submit(study_of(9, K2, federation={"sites": ["shy"]})).status().waiting_for == ["shy"]


def test_a_study_that_a_site_cannot_run_is_refused_by_the_api_and_the_dashboard(fed):
    report_without(fed.homes["shy"], "method(name=index)")
    cause = "site 'shy' runs Covey 0.1.9, which does not support method.name = \"index\"; its operator must upgrade"
    with pytest.raises(CoordinatorError, match=re.escape(cause)):
        fed.lead.submit(study_of(1, {"name": "index"}))
    with httpx.Client(base_url=fed.url, trust_env=False, follow_redirects=True) as browser:
        page = browser.post("/login", data={"token": fed.token}).text
        assert "<td>0.1.9</td>" in page
        form = {"csrf": re.search(r'name="csrf" value="(\w+)"', page)[1]}
        reply = browser.post("/dashboard/studies", data=form | {"study": '[method]\nname="index"\n[features]\nx0={}'})
    assert (reply.status_code, "its operator must upgrade" in reply.text) == (422, True)


def test_with_min_sites_a_study_goes_on_without_an_unfit_site(fed):
    report_without(fed.homes["shy"], "query=buckets")
    with pytest.raises(CoordinatorError, match=r"site 'shy' .* the query 'buckets'"):
        fed.lead.submit(study_of(1, K2, federation={"min_sites": 2}))
    study = fed.lead.submit(study_of(1, K2, federation={"min_sites": 1}))
    assert (study.status().waiting_for, "site 'shy'" in study.status().refusals) == (["open"], True)
    assert study.id not in [proposal.id for proposal in approval.pending_proposals(fed.homes["shy"])]
    with raw_client(fed.url, fed.token) as older:
        assert "refusals" not in older.get(f"/v1/studies/{study.id}").json()
        assert "refusals" not in older.get("/v1/studies").json()[-1]
    fed.homes["open"].transport.post(f"/agent/studies/{study.id}/approval")
    assert eventually(lambda: study.status().state == "running")


def test_an_agent_that_goes_back_to_the_last_release_is_found_out(fed):
    waiting = fed.lead.submit(VALIDATION)
    with raw_client(fed.url, fed.homes["open"].secrets.token) as older:
        assert list(older.get("/v1/agent/tasks").json()) == ["tasks", "cursor", "mark", "renew_token"]
        assert "upgrade" in older.get(f"/v1/agent/studies/{waiting.id}").json()["detail"]
    cause = "site 'open' runs Covey before 0.2.0, which does not support a model in format 3"
    with pytest.raises(StudyFailed, match=cause):
        waiting.wait(30)
    with pytest.raises(CoordinatorError, match=cause):
        fed.lead.submit(VALIDATION)
    assert (details(fed)["open"].version, details(fed)["open"].datasets) == (None, None)
    with pytest.raises(CoordinatorError, match=r"before 0.2.0, which does not support the query .* must upgrade"):
        fed.lead.submit(study_of(2, K2))


@pytest.mark.parametrize("step", ["review", "key"])
def test_an_agent_that_lacks_a_query_is_refused_before_any_round_even_after_submission(fed, step):
    home = fed.homes["shy"]
    study = fed.lead.submit(study_of(2, K2, {}, federation={"sites": ["shy"]}))
    route = f"/v1/agent/studies/{study.id}"
    if step == "key":
        home.transport.post(f"/agent/studies/{study.id}/approval")
        eventually(lambda: study.status().state == "running")
    report_without(home, "query=band_scores")
    assert approval.fetch_proposal(home, study.id).id == study.id  # This caller is not the release that reported.
    member = sign_member("shy", home.secrets.identity_secret, bytes(32), "0" * 64, 1)
    with raw_client(fed.url, home.secrets.token) as older:
        older.headers[VERSION_HEADER] = "0.1.9"
        if step == "key":
            reply = older.post(f"{route}/attempts/1/key", json={"member": member.model_dump(), "pins": {}})
        else:
            reply = older.get(route)
        cause = "site 'shy' runs Covey 0.1.9, which does not support the query 'band_scores'; its operator must upgrade"
        assert (reply.status_code, reply.json()["detail"]) == (404, cause)
    with pytest.raises(StudyFailed, match=cause):
        study.wait(30)


def test_a_site_that_has_joined_and_not_yet_reported_is_not_taken_for_the_first_release(fed, tmp_path):
    Home(tmp_path).join(fed.url, *fed.administer("invite", "fresh"), {}, Policy())
    assert details(fed)["fresh"].version == VERSION
    assert fed.lead.submit(study_of(2, K2)).status().waiting_for == ["fresh", "open", "shy"]
    fed.administer("revoke", "fresh")


def test_a_later_agents_report_is_taken_and_not_asked_for_again(fed):
    class LaterReport(SiteReport):
        later: int = 1

    home = fed.homes["shy"]
    report = LaterReport(version="9.0", supports=["later"])
    assert home.transport.get("/agent/tasks", dict, report=report.digest)["send_report"]
    reporting.send(home, report)
    assert "send_report" not in home.transport.get("/agent/tasks", dict, report=report.digest)


def test_a_backup_keeps_reports_and_a_revocation_deletes_one(fed, tmp_path, new_database):
    (invitation,) = fed.administer("invite", "brief")
    arguments = "--dataset", f"secret-name={fed.folder / 'rows.csv'}", "--one-row-per-person", "--list-columns"
    joined = run("covey", "site", "join", fed.url, invitation, *arguments, "--home", tmp_path / "site", input="")
    assert "has these column names: 'x0', 'x1'" in joined.stdout
    for answer, n_listed in {"n\n": 0, "y\n": 3, "": 3}.items():
        checked = run("covey", "site", "check", "--home", tmp_path / "site", input=answer)
        assert f"Analysts see data set 'secret-name' and {n_listed} of its column names" in checked.stdout
        assert len(details(fed)["brief"].datasets["secret-name"].columns) == n_listed
    shown = run("covey", "study", "sites", "--url", fed.url, "--token", fed.token).stdout
    assert re.search(rf"brief +\w+ +{VERSION} +secret-name +x0, x1, '{re.escape(MARKUP)}'", shown)
    assert re.search(r"shy .* \(not listed\)", shown)

    fed.administer("backup", tmp_path / "before")
    with closing(open_store(tmp_path / "restored", new_database())) as store:
        restore(store, tmp_path / "before")
        with store.reading() as session:
            assert reports.details(session)[0].datasets == details(fed)["brief"].datasets
    fed.administer("revoke", "brief")
    fed.administer("backup", tmp_path / "after")
    assert b"secret-name" in (tmp_path / "before").read_bytes()
    assert b"secret-name" not in (tmp_path / "after").read_bytes()


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    """One agent, behind a relay that can make the coordinator look like a later release."""
    folder = tmp_path_factory.mktemp("running")
    with LocalFederation(folder) as local:
        local.start_coordinator()
        direct_url = local.url
        with closing(Relay(direct_url)) as relay:
            local.url = relay.url
            local.enrol({"a": write_rows(folder)}, trusting())
            local.url = direct_url
            local.start_agent("a")
            (token,) = local.administer("token", "lead")
            lead = covey.Coordinator(local.url, token)
            yield SimpleNamespace(local=local, home=local.homes["a"], relay=relay, lead=lead, token=token)


@pytest.fixture
def live(running):
    yield running
    running.relay.rewrite = lambda path, reply: reply


def rewrite_json(live, route, change):
    def rewrite(path, reply):
        if not re.search(route, path) or "detail" in (content := json.loads(reply)):
            return reply
        change(content)
        return json.dumps(content).encode()

    live.relay.rewrite = rewrite


def has_sent(live, study, ending):
    return any(path.endswith(f"{study.id}/{ending}") for path, _, _ in live.relay.requests)


@pytest.mark.parametrize(
    ("route", "change"),
    [
        (r"studies/\w+$", lambda proposal: proposal["study"]["privacy"].update(later=1)),
        (r"rounds/1$", lambda request: request["queries"][0]["statistic"].update(kind="later")),
        (r"/tasks", lambda news: [task.update(step="later") for task in news["tasks"] if task["step"] == "key"]),
    ],
    ids=["proposal", "round", "step"],
)
def test_an_agent_that_cannot_read_a_message_refuses_with_upgrade_and_releases_nothing(live, route, change):
    rewrite_json(live, route, change)
    study = live.lead.submit(study_of(2, K2))
    with pytest.raises(StudyFailed, match=r"site 'a' refused: .* must upgrade"):
        study.wait(120)
    assert not has_sent(live, study, "attempts/1/rounds/1/answer")
    assert eventually(lambda: not list((live.home.folder / "snapshots").glob("*")))


def test_a_page_that_is_not_json_is_passing_trouble_and_later_descriptive_keys_stop_no_labels(live):
    pages = [b"<html>Gateway</html>"]

    def rewrite(path, reply):
        if path.endswith("/rounds/1") and pages:
            return pages.pop()
        if "/models/" in path or "/tasks" in path:
            return json.dumps(json.loads(reply) | {"later": 1}).encode()
        return reply

    live.relay.rewrite = rewrite
    study = live.lead.submit(study_of(2, K2))
    model = study.wait(120)
    eventually((live.home.results(study.id) / "labels.csv").exists)
    assert not pages and model.file.made_by == VERSION

    with raw_client(live.local.url, live.token) as older:
        served = older.get(f"/v1/models/{study.id}").json()
    assert served["version"] == 2 and "made_by" not in served
    assert supported_unreported().pruned(served, "covey-model") == served
    with raw_client(live.local.url, live.home.secrets.token) as older:  # It could not run the study, but can read it.
        assert older.get(f"/v1/agent/studies/{study.id}").status_code == 200
        assert older.get(f"/v1/models/{study.id}").json() == served


def test_a_result_whose_rule_cannot_be_read_labels_nothing_and_the_analyst_hears(live):
    rewrite_json(live, "/models/", lambda model: model["rule"].update(later=1))
    study = live.lead.submit(study_of(2, K2))
    study.wait(120)
    eventually(lambda: has_sent(live, study, "done"))
    assert "upgrade" in study.status().refusals
    assert not live.home.results(study.id).exists() and not live.home.ledger.entry(study.id).open


def test_a_running_agent_reports_an_edit_and_survives_a_broken_one(live):
    def listed_after(text):
        live.home.config_path.write_text(text)
        study = live.lead.submit(study_of(1, K2, dataset="default", report={"share": 0}))
        study.cancel()  # A task ends the agent's long poll.
        eventually(lambda: has_sent(live, study, "done"))
        return lambda: live.lead.site_details()[0].datasets

    settings = live.home.config_path.read_text()
    assert listed_after("[broken")() is None
    assert eventually(listed_after(settings + "list_columns = true\n"))["default"].complete
    misspelt = listed_after(settings + "list_columns = False\n")
    assert eventually(lambda: misspelt() is None)
    assert eventually(listed_after(settings + "list_columns = true\n"))
    withdrawn = listed_after(settings)
    assert eventually(lambda: withdrawn() is None)


def test_a_study_that_a_later_release_approved_is_refused_and_closed_after_a_downgrade(tmp_path):
    with LocalFederation(tmp_path) as local:
        local.start_coordinator()
        local.enrol({"a": write_rows(tmp_path)}, Policy())
        study = local.analyst().submit(study_of(2, K2, {}))
        home = Home(local.homes["a"].folder)
        approve_by_hand(home, study.id)
        home.ledger._db.execute("""UPDATE studies SET proposal = replace(proposal, '"seed"', '"later":1,"seed"')""")
        eventually(lambda: study.status().state == "running")
        Agent(home)._do_or_refuse(Assignment(study=study.id, step="key"))
        with pytest.raises(StudyFailed, match="must upgrade"):
            study.wait(30)
        assert home.ledger.open_studies() == [] and not home.ledger.owes()
