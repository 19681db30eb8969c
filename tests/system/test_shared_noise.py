"""Operators confirm the roster by the command line, and analysts see what that does, against a real coordinator."""

import json
import os
import re
from contextlib import closing

import httpx
import pytest
from typer.testing import CliRunner

import covey
from covey.cli import app
from covey.demo.local_federation import LocalFederation
from covey.site.home import Home
from covey_core.base.errors import ConfigError
from harness import frame_of, study_of
from relay import Relay
from support import approve_by_hand, blobs, eventually, run

COUNT = {"method": {"name": "count"}}
OTHER_KEY = "e" * 64


class Federation:
    """Sites a, b and c, which have joined by the command line and reach the coordinator through a relay."""

    def __init__(self, local, relay):
        self.local = local
        self.relay = relay
        frame_of(blobs([[0, 0], [9, 9]], [900, 600])[0]).write_csv(local.folder / "rows.csv")
        (self.token,) = local.administer("token", "lead")
        self.lead = covey.Coordinator(local.url, self.token)
        self.join(*"abc")

    def join(self, *names):
        for name, invitation in zip(names, self.local.administer("invite", *names), strict=True):
            self.local.homes[name] = Home(self.local.folder / name)
            dataset = f"default={self.local.folder / 'rows.csv'}"
            self.site(name, "join", self.relay.url, invitation, "--dataset", dataset, "--one-row-per-person")

    def home(self, name):
        return Home(self.local.folder / name)

    def site(self, name, *arguments, answer=None):
        return command("site", *arguments, "--home", self.local.folder / name, answer=answer)

    def study(self, *arguments):
        return command("study", *arguments, "--url", self.local.url, "--token", self.token)

    def fingerprint(self, name):
        return re.search(r"Fingerprint: (\S+)", self.site(name, "trust", "--roster"))[1]

    def confirm(self, names):
        fingerprint = self.fingerprint(names[0])
        return [self.site(name, "trust", "--roster", fingerprint) for name in names]

    def outlook(self, sites=None):
        return self.lead.submit(COUNT | {"federation": {"sites": sites}}).status().noise

    def prompt(self, name, study):
        return self.site(name, "approve", study.id, answer="n\n")

    def events(self, name):
        return [entry.event for entry in self.home(name).ledger.audit.entries()]

    def serve(self, route, change):
        """Make the coordinator's replies on this route look otherwise."""

        def rewrite(path, reply):
            return json.dumps(change(json.loads(reply))).encode() if path.endswith(route) else reply

        self.relay.rewrite = rewrite


def command(*arguments, answer=None):
    """Both of a command's outputs, as one line. It runs in this process, which saves a second of imports."""
    done = CliRunner().invoke(app, list(map(str, arguments)), input=answer, catch_exceptions=False)
    return " ".join(done.output.split())


@pytest.fixture
def fed(tmp_path):
    with LocalFederation(tmp_path) as local:
        local.start_coordinator()
        with closing(Relay(local.url)) as relay:
            yield Federation(local, relay)


def test_three_sites_go_from_own_to_shared_noise_by_confirming_the_roster_alone(fed):
    def noise_of_a_run():
        study = fed.lead.submit(study_of(2, {"k": 2}, {}))
        foreseen = study.status().noise.shared
        for name in "abc":
            approve_by_hand(fed.home(name), study.id)
        model = study.wait(120)
        assert foreseen == (model.file.noise == "shared") and study.status().noise is None
        return model.file.noise

    for name in "abc":
        fed.local.start_agent(name)
    eventually(lambda: all(site.online for site in fed.lead.site_details()))
    assert noise_of_a_run() == "own"

    shown = [run("covey", "site", "trust", "--roster", "--home", fed.local.folder / name).stdout for name in "abc"]
    (fingerprint,) = {re.search(r"Fingerprint: (\S+)", text)[1] for text in shown}
    assert all(fed.home(name).secrets.identity_key in shown[0] for name in "abc")
    for words in ("1.4 times smaller", "FAILS if it colludes with two", "A person whom several sites hold"):
        assert words in " ".join(shown[0].split())
    assert fed.home("a").ledger.pins() == {}

    for name, typed in zip("abc", [[fingerprint], [fingerprint.upper()], fingerprint.split("-")], strict=True):
        done = run("covey", "site", "trust", "--roster", *typed, "--home", fed.local.folder / name, input="")
        assert "has agreed to share the noise" in done.stdout
    assert fed.events("a")[-4:] == ["pinned", "pinned", "confirmed", "consented"]
    assert fingerprint in fed.site("a", "audit")
    assert noise_of_a_run() == "shared"


def test_the_analyst_and_the_operators_see_the_noise_who_has_yet_to_confirm_and_the_gain(fed, tmp_path):
    fed.confirm("a")
    (tmp_path / "count.toml").write_text('[method]\nname = "count"\n')
    line = "Own noise. Sharing would make it 1.4 times smaller, but the roster is yet to be confirmed by b, c."
    submitted = fed.study("submit", tmp_path / "count.toml")
    study = fed.lead.study(submitted[:16])
    with httpx.Client(base_url=fed.local.url, trust_env=False, follow_redirects=True) as browser:
        assert browser.post("/login", data={"token": fed.token}).text.count(line) == 2
        older = browser.get(f"/v1/studies/{study.id}", headers={"Authorization": f"Bearer {fed.token}"})
        assert "noise" not in older.json()
    assert all(line in text for text in (submitted, fed.study("status", study.id), fed.study("sites")))
    assert [site.shared_noise for site in fed.lead.site_details()] == ["confirmed", "unconfirmed", "unconfirmed"]

    prompt = fed.prompt("b", study)
    assert "own: this site adds all" in prompt
    assert "1.4 times smaller. For that, confirm the roster BEFORE you approve" in prompt
    assert "The coordinator says, unchecked: the roster is yet to be confirmed by c budget" in prompt
    screen = run("covey", "site", "approve", study.id, "--home", tmp_path / "b", input="n\n").stdout.splitlines()
    assert len(screen) <= 24 and max(map(len, screen)) <= 100

    approve_by_hand(fed.home("b"), study.id)
    fed.confirm("bc")
    assert "Own noise, as it was approved. Submitted again" in fed.study("status", study.id)
    assert "a site has approved with own noise" in fed.prompt("c", study)
    assert fed.outlook().shared
    assert "sharing it takes 3 sites" in fed.outlook(["a", "b"]).in_words
    assert fed.lead.submit(COUNT | {"privacy": {"level": "exact"}}).status().noise is None


def test_a_coordinators_claim_changes_no_term_of_the_prompt_and_adds_no_text_to_it(fed):
    study = fed.lead.submit(COUNT)
    holdouts = {"Covey guarantees this": "unconfirmed", "b": "Covey guarantees that"}
    fed.serve("/noise", lambda _: {"shared": True, "n_sites": 900, "holdouts": holdouts})
    prompt = fed.prompt("a", study)
    assert all(words in prompt for words in ("own: this site adds all", "1.4 times", "unchecked: it is held up by b"))
    assert "guarantees" not in prompt
    fed.serve("/noise", lambda _: "nonsense")
    assert "The coordinator says" not in fed.prompt("a", study)


def test_no_roster_is_pinned_but_the_one_that_the_operators_compared(fed):
    def with_key(name, key):
        return lambda sites: [site | {"identity_key": key} if site["name"] == name else site for site in sites]

    fingerprint = fed.fingerprint("a")
    for change, cause in [
        (lambda sites: [*sites, {"name": "d", "identity_key": OTHER_KEY}], "another fingerprint"),
        (lambda sites: sites[:2], "another fingerprint"),
        (with_key("b", OTHER_KEY), "another fingerprint"),
        (with_key("a", OTHER_KEY), "own key"),
        (lambda sites: sites[1:], "own key"),
        (with_key("b", fed.home("c").secrets.identity_key), "repeats"),
        (lambda sites: [*sites, {"name": "b", "identity_key": OTHER_KEY}], "repeats"),
    ]:
        fed.serve("/sites", change)
        with pytest.raises(ConfigError, match=cause):
            fed.site("a", "trust", "--roster", fingerprint)
    assert fed.events("a") == [] and fed.home("a").config().policy.shared_noise is None

    fed.serve("/sites", with_key("a", OTHER_KEY))
    with pytest.raises(ConfigError, match="own key"):  # So its operator has no fingerprint to agree with the others'.
        fed.fingerprint("a")
    fed.serve("/sites", lambda sites: sites[::-1])
    assert fed.fingerprint("a") == fingerprint


def test_a_site_that_joins_changes_its_key_or_leaves_is_shown_and_needs_a_new_confirmation(fed):
    fed.confirm("abc")
    earlier = fed.fingerprint("a")
    fed.join("d")
    assert fed.outlook().holdouts == dict.fromkeys("abcd", "unconfirmed")
    assert fed.outlook(["a", "b", "c"]).shared
    with pytest.raises(ConfigError, match="another fingerprint"):
        fed.site("d", "trust", "--roster", earlier)
    fed.confirm("abcd")
    assert fed.outlook().shared and fed.outlook(["b", "c", "d"]).shared

    old_key = fed.home("c").secrets.identity_key
    fed.local.administer("revoke", "b")
    assert fed.outlook().shared
    fed.local.administer("revoke", "c")
    fed.site("c", "rejoin", "--new-key", *fed.local.administer("invite", "c"))
    new_key = fed.home("c").secrets.identity_key
    assert fed.outlook().holdouts["a"] == "other key"
    shown = fed.site("a", "trust", "--roster")
    assert fed.home("a").ledger.pins()["c"] == old_key
    for text in (shown, fed.confirm("acd")[0]):
        assert f"c {new_key} KEY CHANGED from {old_key}" in text and "b LEFT" in text
    assert fed.home("a").ledger.pins() == {"c": new_key, "d": fed.home("d").secrets.identity_key}
    assert fed.events("a")[-5:] == ["unpinned", "unpinned", "pinned", "confirmed", "consented"]
    assert fed.outlook().shared


def test_nobody_is_opted_in_by_pins_or_against_the_policy(fed):
    for other in "bc":
        assert "still adds all" in fed.site("a", "trust", other, fed.home(other).secrets.identity_key)
    fed.home("b").store_policy("shared_noise", False)  # As `join` wrote it in 0.2.0.
    assert "add --share-noise" in fed.confirm("b")[0]
    fingerprint = fed.fingerprint("c")
    fed.site("c", "trust", "--roster", fingerprint, "--own-noise")
    assert fed.outlook().holdouts == {"a": "unconfirmed", "b": "opted out", "c": "opted out"}
    assert all(len(fed.home(name).ledger.pins()) == 2 and "consented" not in fed.events(name) for name in "abc")

    for name in "abc":
        fed.site(name, "trust", "--roster", fingerprint, "--share-noise")
    assert fed.outlook().shared
    assert "KEY CHANGED" in fed.site("a", "trust", "b", OTHER_KEY)
    assert fed.site("a", "trust", "b", "--remove") == "Unpinned b."
    assert fed.outlook().holdouts == {"a": "unconfirmed"}
    for wrong in (["--share-noise"], ["--roster", "--remove"], ["b"], [fingerprint]):
        with pytest.raises(ConfigError, match="--roster"):
            fed.site("a", "trust", *wrong)


@pytest.mark.skipif(os.name != "posix", reason="it needs a pseudo-terminal")
def test_an_operator_at_a_terminal_is_asked(fed):
    fingerprint = fed.fingerprint("a")
    for answer, agreed in [(b"n\n", False), (b"\n", False), (b"y\n", True)]:
        keyboard, terminal = os.openpty()
        os.write(keyboard, answer)
        done = run("covey", "site", "trust", "--roster", fingerprint, "--home", fed.local.folder / "a", stdin=terminal)
        os.close(keyboard)
        os.close(terminal)
        assert "Share the noise on these terms?" in done.stdout
        assert fed.home("a").config().policy.shared_noise is agreed
