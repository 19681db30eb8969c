"""What an operator states, is shown and approves, at a site that has joined a real coordinator."""

import itertools
import json
import re
import shutil
import subprocess
import sys

import polars as pl
import pytest

import covey
from covey.demo.local_federation import LocalFederation
from covey.site import approval
from covey.site.datasets import NotReady
from covey.site.home import Home
from covey.site.snapshots import Draft
from covey_core.base.errors import Refusal, StudyFailed
from covey_core.privacy.accounting import rho_for
from covey_core.report.page import Report
from harness import EXACT, frame_of, study_of
from support import approve_by_hand, blobs, eventually, run

K2 = {"k": 2}
ONE_STUDY = rho_for(2, 1e-6)
NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    with LocalFederation(tmp_path_factory.mktemp("approval")) as federation:
        federation.start_coordinator()
        federation.lead = federation.analyst()
        names = [f"site{number}" for number in range(40)]
        federation.invitations = dict(zip(names, federation.administer("invite", *names), strict=True))
        yield federation


def patients(n_people=1_000, rows_each=2):
    rows = blobs([[0, 0], [9, 9]], [n_people * rows_each // 2] * 2)[0].round(3)
    return frame_of(rows).with_columns(mrn=pl.Series([f"M{n // rows_each}" for n in range(len(rows))]))


class Site:
    """A site that has joined by the command line, and whose policy allows a study of it alone."""

    def __init__(self, local, folder, *unit, frame=None):
        self.local, self.name, self.path = local, f"site{next(NUMBERS)}", folder / "patients.csv"
        (patients() if frame is None else frame).write_csv(self.path)
        self.home = local.homes[self.name] = Home(folder / "site")
        arguments = local.url, local.invitations[self.name], "--dataset", f"default={self.path}"
        self.joined = self.command("join", *arguments, *unit or ("--person", "mrn"))
        assert self.joined.returncode == 0, self.joined.stderr
        self.set_policy(site_shares=True)

    def command(self, *arguments, **options):
        return run("covey", "site", *arguments, "--home", self.home.folder, **options)

    def edit(self, old, new):
        text = self.home.config_path.read_text()
        assert old in text
        self.home.config_path.write_text(text.replace(old, new, 1))

    def add(self, text):
        self.home.config_path.write_text(f"{self.home.config_path.read_text()}\n{text}\n")

    def set_policy(self, **settings):
        for key, value in settings.items():
            self.edit(re.search(rf"(?m)^{key} = (\[[^]]*]|.*)", self.home.config_path.read_text())[0], "")
            self.edit("[policy]", f"[policy]\n{key} = {json.dumps(value)}")

    def submit(self, privacy=None, **settings):
        return self.local.lead.submit(study_of(2, K2, privacy or {}, federation={"sites": [self.name]}, **settings))

    def review(self, study):
        """As its agent does."""
        return approval.approve_unasked(self.home, approval.fetch_proposal(self.home, study.id))

    def snapshots(self):
        return [path.name for path in self.home.folder.glob("snapshots/*")]


@pytest.fixture
def site(local, tmp_path):
    joined = Site(local, tmp_path)
    yield joined
    if agent := local.processes.pop(f"the agent of {joined.name}", None):
        agent.kill()
        agent.communicate()
    for study in local.lead.studies():
        if study.state in ("approval", "running"):
            local.lead.study(study.id).cancel()


def test_the_prompt_and_the_report_say_what_a_person_is(site):
    assert "Column 'mrn' says whose row it is." in site.joined.stdout
    study = site.submit()
    prompt = site.command("approve", study.id, input="y\n").stdout
    assert "2,000 rows of 1,000 people" in " ".join(prompt.split())
    assert "is all rows with the same 'mrn', of which only one counts" in prompt
    site.local.start_agent(site.name)
    model = study.wait(120)
    assert model.file.units == {site.name: "person"} and model.sizes.sum() < 1_300
    assert "a column said whose row it was" in Report(model.file).page()
    assert "each person was taken to have one row" in Report(covey.simulate(study_of(2, K2), [site.path]).file).page()


def test_a_data_set_that_does_not_say_what_a_person_is_gets_no_study(site):
    site.set_policy(auto_approve=True)
    site.edit('person = "mrn"', "")
    study = site.submit()
    with pytest.raises(NotReady):
        site.review(study)
    for arguments in (["run"], ["check"], ["approve", study.id]):
        done = site.command(*arguments, input="y\n")
        assert (done.returncode, 'add person = "COLUMN", or one_row_per_person = true' in done.stderr) == (1, True)
    site.edit("[datasets.default]", "[datasets.default]\none_row_per_person = true")
    assert "nobody has two" in site.command("approve", study.id, input="y\n").stdout
    assert site.home.ledger.entry(study.id).unit == "row"


def test_the_prompt_is_one_screen_with_all_terms_and_nothing_about_one_patient(site):
    site.set_policy(levels=["private", "exact"])
    features = {"x0": {"range": [-20, 20], "missing": [97]}, "x1": {"levels": ["low", "high"]}}
    study = site.submit(features=features, cohort={"x0": {"min": 40}})

    def prompt_with(last_row):
        patients().write_csv(site.path)
        site.path.write_text(f"{site.path.read_text()}{last_row},0,M-last\n")
        return site.command("approve", study.id, input="n\n").stdout

    prompt = prompt_with(0)
    assert prompt == prompt_with(41.5) == prompt_with("not a number")
    assert len(prompt.splitlines()) <= 24 and max(map(len, prompt.splitlines())) <= 100
    for words in (
        "x0 (-20 to 20, missing if 97); x1 (levels low | high)",
        "x0 is at least 40",
        "MANY CELLS are unreadable or out of range in x1 method",
        "own: this site adds all",
        "epsilon 0 of 10 is used, and 2 with this study; that leaves 16 more like it",
        "THIS SITE'S ALONE",
    ):
        assert words in " ".join(prompt.split())
    assert site.snapshots() == [] and site.home.ledger.committed() == 0
    assert "The coordinator can read every row" in site.command("approve", site.submit(EXACT).id, input="n\n").stdout


def test_approval_is_of_the_rows_that_were_shown(site):
    site.set_policy(levels=["exact"])
    study = site.submit(EXACT)
    command = [sys.executable, "-u", "-m", "covey", "site", "approve", study.id, "--home", site.home.folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as asking:
        while not asking.stdout.readline().startswith("  hash"):
            assert asking.poll() is None
        patients(450).write_csv(site.path)
        asking.communicate("y\n")
    site.local.start_agent(site.name)
    assert study.wait(120).sizes.sum() == 1_000


@pytest.mark.parametrize("fault", ["1,2,M9,too many\n3,4,M10\n", '1,2,"M9\n', "1,"])
def test_a_faulty_file_makes_every_study_wait_for_the_operator(site, fault):
    site.set_policy(auto_approve=True)
    whole = site.path.read_text()
    site.path.write_text(whole + fault)
    studies = [site.submit(), site.submit(features={"x1": {"levels": ["1", "2"]}})]
    for study in studies:
        with pytest.raises(NotReady, match="covey site check"):
            site.review(study)
    assert "line 2002" in site.command("check").stderr.replace("2,002", "2002")
    site.path.write_text(whole)
    with pytest.raises(NotReady):
        site.review(studies[0])
    assert site.snapshots() == [] and site.home.ledger.committed() == ONE_STUDY / 50  # For the one reading.
    assert site.command("check").returncode == 0
    assert site.review(studies[0]) is None
    assert site.home.ledger.committed() == ONE_STUDY and not site.home.ledger.owes()


def test_a_reading_that_keeps_failing_is_paid_for_and_then_left_to_the_operator(site, monkeypatch):
    def full_disk(*_):
        raise OSError("No space left on device")

    site.set_policy(auto_approve=True)
    study = site.submit()
    monkeypatch.setattr(Draft, "fill", full_disk)
    monkeypatch.setattr(approval, "_MAX_READINGS", 2)
    for _ in range(2):
        with pytest.raises(OSError, match="No space"):
            site.review(study)
    assert "could not be stored" in site.review(study)
    assert site.home.ledger.committed() == ONE_STUDY / 50
    assert "the policy HELD this study" in site.command("approve", study.id, input="y\n").stdout
    assert site.home.ledger.committed() == ONE_STUDY


def test_an_agent_sends_no_refusal_for_a_faulty_file_and_goes_on_after_the_check(site):
    site.set_policy(auto_approve=True)
    whole = site.path.read_text()
    site.path.write_text(whole + "1,")
    site.local.start_agent(site.name)
    study = site.submit()
    eventually(site.home.ledger.faulty_datasets)
    assert study.status().waiting_for == [site.name]
    site.path.write_text(whole)
    site.command("check")
    site.submit()  # News for the agent, which would otherwise look again within half a minute.
    assert study.wait(120).sites == [site.name]
    assert "refused" not in [entry.event for entry in site.home.ledger.audit.entries()]


def test_a_guess_at_a_patients_row_gets_the_same_refusal_right_or_wrong(site):
    site.set_policy(auto_approve=True)
    site.path.write_text("Ann,positive,M1\nBob,negative,M2\n")  # An export that has lost its header.
    for guess in ("Ann", "Zoe"):
        with pytest.raises(Refusal) as refusal:
            site.review(site.submit(features={guess: {}}))
        assert (refusal.value.code, refusal.value.columns) == ("missing_column", [guess])


def test_the_form_is_stored_beside_the_operators_own_lines(site):
    site.path.with_name("b.csv").write_text("Ward 7\n" + patients().write_csv(separator=";", decimal_comma=True))
    site.add('# Asked for by the ward.\n[datasets.second]\npath = "../b.csv"  # Monthly.\nperson = "mrn"')
    site.set_policy(auto_approve=True)
    study = site.submit(dataset="second")
    with pytest.raises(NotReady, match="not settled"):
        site.review(study)
    assert "Data set 'second'" in site.command("check").stdout
    text = site.home.config_path.read_text()
    assert '# Asked for by the ward.\n[datasets.second]\npath = "../b.csv"  # Monthly.' in text
    assert site.home.config().datasets["second"].form.separator == ";"
    assert site.review(study) is None


def test_the_budget_is_the_sites_whatever_a_data_set_is_called(site):
    site.set_policy(auto_approve=True, lifetime_epsilon=2.5)
    assert site.review(site.submit()) is None
    shutil.copy(site.path, site.path.with_name("february.csv"))
    site.add('[datasets.copy]\npath = "../february.csv"\nperson = "mrn"')
    with pytest.raises(Refusal, match="too little"):
        site.review(site.submit(dataset="copy"))

    site.edit("[datasets.default]", '[datasets.default]\npopulation = "adults"')
    site.edit("[datasets.copy]", '[datasets.copy]\npopulation = "children"')
    assert site.command("check").stdout.count("epsilon 0 of 2.5") == 1
    assert site.review(site.submit(dataset="copy")) is None

    # A rename and a refresh together leave nothing by which to tell whose spending it was, so it is everyone's.
    text = site.home.config_path.read_text()
    site.home.config_path.write_text(text.replace("copy", "march").replace("february", "march").replace("child", "x"))
    config = site.home.config()
    assert site.home.ledger.committed(config.account("march")) == ONE_STUDY
    assert site.home.ledger.committed(config.account("default")) == 2 * ONE_STUDY


def test_what_is_approved_unasked(site):
    site.set_policy(auto_approve=True, levels=["private", "exact"])
    large, exact = site.submit({"epsilon": 2.01}), site.submit(EXACT)
    assert "auto_approve_epsilon" in site.review(large)
    assert "auto_approve_exact" in site.review(exact)
    assert site.home.ledger.open_studies() == []
    site.set_policy(auto_approve_epsilon=3, auto_approve_exact=True)
    assert site.review(large) is site.review(exact) is None


def test_the_only_site_of_a_federation_is_asked_before_its_own_figures_are_published(site):
    site.set_policy(auto_approve=True, site_shares=False)
    named = approval.fetch_proposal(site.home, site.submit().id)
    with pytest.raises(Refusal, match="this site alone"):
        approval.approve_unasked(site.home, named)
    everyone = named.replace(study=named.study.replace(federation={}))
    assert "this site's alone" in approval.approve_unasked(site.home, everyone)


def test_a_failure_on_the_rows_costs_the_whole_study(site):
    approve_by_hand(site.home, (study := site.submit()).id)
    (site.home.folder / "snapshots" / study.id / "rows").write_bytes(b"cut off")
    site.local.start_agent(site.name)
    with pytest.raises(StudyFailed, match="its agent hit an error"):
        study.wait(120)
    assert site.home.ledger.committed() == ONE_STUDY and not site.home.ledger.owes()


def test_a_revoked_site_deletes_its_snapshots_and_can_come_back_with_a_new_key_and_its_spending(site):
    site.set_policy(auto_approve=True)
    agent = site.local.start_agent(site.name)
    (finished := site.submit()).wait(120)
    eventually(lambda: not site.snapshots())
    site.set_policy(auto_approve=False)
    agent.kill()
    approve_by_hand(site.home, site.submit().id)
    old_key = site.home.secrets.identity_key
    site.local.administer("revoke", site.name)
    assert site.snapshots()
    assert "revoked" in site.command("run").stderr
    assert site.snapshots() == site.home.ledger.open_studies() == []

    spent = site.home.ledger.committed()
    assert site.command("rejoin", "--new-key", *site.local.administer("invite", site.name)).returncode == 0
    again = Home(site.home.folder)
    assert again.secrets.identity_key != old_key and again.ledger.committed() == spent > ONE_STUDY
    assert site.command("audit").stdout.endswith("The log is intact.\n")
    for path in (f"/models/{finished.id}", f"/agent/studies/{finished.id}"):
        with pytest.raises(covey.CoveyError, match="no study"):
            again.transport.get(path, dict)


def test_a_revoked_analysts_name_inherits_nothing(site):
    site.set_policy(auto_approve=True)
    site.local.start_agent(site.name)
    first = site.local.analyst("visitor")
    (finished := first.submit(study_of(2, K2, {}, federation={"sites": [site.name]}))).wait(120)
    waiting = first.submit(study_of(2, K2, {"epsilon": 3}, federation={"sites": [site.name]}))
    site.local.administer("revoke", "visitor")
    second = site.local.analyst("visitor")
    assert second.studies() == []
    with pytest.raises(covey.CoveyError, match="no study"):
        second.study(finished.id).model()
    admin = covey.Coordinator(site.local.url, *site.local.administer("token", "root", options=["--role", "admin"]))
    assert admin.study(finished.id).model().sites == [site.name]
    assert admin.study(waiting.id).status().state == "cancelled"
