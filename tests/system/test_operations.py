"""Faults, replicas, backups, restores, edited logs and tokens that run out."""

import json
import shutil
import sqlite3
import threading
import time
from contextlib import closing
from types import SimpleNamespace

import pytest

import covey
from covey.demo.local_federation import LocalFederation
from covey.site.home import Home
from covey_core.base.errors import StudyFailed
from harness import frame_of, one_row_each, study_of, trusting
from relay import Relay
from sabotage import FAULTS, run_faults
from support import blobs, eventually, run

EXACT_STUDY, PRIVATE_STUDY = study_of(2, {"k": 2}), study_of(2, {"k": 2}, {})


def start_site(local, url=None):
    frame_of(blobs([[0, 0], [9, 9]], [900, 600])[0]).write_csv(path := local.folder / "a.csv")
    direct, local.url = local.url, url or local.url
    local.enrol({"a": {"default": one_row_each(path)}}, trusting())
    local.url = direct
    return SimpleNamespace(agent=local.start_agent("a"), home=local.homes["a"], path=path, analyst=local.analyst())


def site_command(folder, *arguments):
    done = run("covey", "site", *arguments, "--home", folder)
    return done.returncode, done.stdout + done.stderr


def test_studies_survive_one_fault_of_each_kind(tmp_path, postgres):
    struck, _ = run_faults(tmp_path, postgres, len(FAULTS), seed=1)
    assert struck.keys() == set(FAULTS)


def test_replicas_share_a_study_and_one_finishes_it_when_the_other_dies(tmp_path, postgres):
    with LocalFederation(tmp_path, postgres.new_database()) as local:
        local.start_coordinator()
        replica, url = local.start_replica()
        with closing(Relay(local.url, url)) as relay:
            site, killed = start_site(local, relay.url), threading.Event()

            def kill_after_an_answer(path, body):
                relay.targets = [url] if path.endswith("/rounds/6") else relay.targets
                if path.endswith("/rounds/6/answer"):
                    replica.kill()
                    relay.targets = [local.url]
                    killed.set()

            relay.after = kill_after_an_answer
            assert site.analyst.submit(EXACT_STUDY).wait(120).file == covey.simulate(EXACT_STUDY, [site.path]).file
            assert killed.is_set()


def test_a_coordinators_backup_restores_into_postgresql(tmp_path, postgres):
    with LocalFederation(tmp_path) as local:
        coordinator, site = local.start_coordinator(), start_site(local)
        model = (finished := site.analyst.submit(EXACT_STUDY)).wait(120)
        site.agent.terminate()
        assert site.agent.wait(30) == 0
        unfinished = site.analyst.submit(EXACT_STUDY)
        local.administer("backup", tmp_path / "backup")
        with pytest.raises(covey.CoveyError, match="not empty"):
            local.administer("restore", tmp_path / "backup")
        coordinator.terminate()
        coordinator.wait(30)
        local.environment["COVEY_SERVER_DATABASE"] = postgres.new_database()
        local.administer("restore", tmp_path / "backup")
        local.start_coordinator()
        local.start_agent("a")
        assert finished.model().file == model.file == site.analyst.submit(EXACT_STUDY).wait(120).file
        with pytest.raises(StudyFailed, match="restored from a backup"):
            unfinished.wait(30)
        lines = [
            json.loads(line)
            for log in tmp_path.glob("*.log")
            for line in log.read_text().splitlines()
            if line[0] == "{"
        ]
        assert {"covey.site.agent", "covey_server.scheduling.scheduler"} == {
            one["logger"] for one in lines if one.get("study") == finished.id
        }


@pytest.mark.parametrize("how", ["restore", "copy of the folder"])
def test_an_older_ledger_voids_open_studies_waits_and_forgets_no_spending(tmp_path, how):
    with LocalFederation(tmp_path) as local:
        local.start_coordinator()
        with closing(Relay(local.url)) as relay:
            site, older, saved = start_site(local, relay.url), tmp_path / "older", threading.Event()

            def save_mid_study(path, body):
                if path.endswith("/rounds/3") and not saved.is_set():
                    saved.set()
                    site_command(site.home.folder, "backup", tmp_path / "backup")
                    shutil.copytree(site.home.folder, tmp_path / "copy")

            relay.before = save_mid_study
            first, _ = (study for study in (site.analyst.submit(PRIVATE_STUDY) for _ in range(2)) if study.wait(120))
            eventually(lambda: not site.home.ledger.open_studies())
            spent = site.home.ledger.committed()
            site.agent.terminate()
            site.agent.wait(30)
            if how == "restore":
                local.administer("revoke", "a")
                assert site_command(older, "restore", tmp_path / "backup")[0] == 0
                assert site_command(older, "rejoin", *local.administer("invite", "a"))[0] == 0
            else:
                (tmp_path / "copy").rename(older)

            home = local.homes["a"] = Home(older)
            local.start_agent("a")
            waiting = site.analyst.submit(PRIVATE_STUDY)
            eventually(lambda: home.ledger.halted and not list(older.glob("snapshots/*")))
            assert not home.ledger.entry(first.id).open and home.ledger.entry(waiting.id) is None
            assert "waits for its operator" in site_command(older, "check")[1]
            site.analyst.study(waiting.id).cancel()
            assert site_command(older, "resume")[0] == 0
            assert home.ledger.committed() >= spent
            site.analyst.submit(PRIVATE_STUDY).wait(120)
            assert site_command(older, "audit")[1].endswith("The log is intact.\n")


def test_tokens_renew_unattended_and_an_edited_log_is_found(tmp_path):
    with LocalFederation(tmp_path) as local:
        local.environment["COVEY_SERVER_TOKEN_DAYS"] = str(16 / 86400)
        local.start_coordinator()
        del local.environment["COVEY_SERVER_TOKEN_DAYS"]
        site, joined = start_site(local), time.time()
        study = site.analyst.submit(PRIVATE_STUDY)
        study.wait(120)
        eventually(
            lambda: Home(site.home.folder).secrets.token != site.home.secrets.token and time.time() > joined + 16
        )
        site.analyst.submit(EXACT_STUDY).wait(120)
        with pytest.raises(covey.CoveyError, match="expired or revoked"):
            site.home.transport.post("/agent/token")
        site.agent.terminate()
        site.agent.wait(30)
        assert site_command(site.home.folder, "rejoin", *local.administer("invite", "a"))[0] == 0
        assert "reaches" in site_command(site.home.folder, "check")[1]

    status, output = site_command(site.home.folder, "audit")
    assert status == 0 and f"Study {study.id}: " in output and "epsilon 2 at delta 1e-06" in output
    for number, edit in enumerate(
        [
            "UPDATE audit SET detail = 'nothing' WHERE number = 3",
            "DELETE FROM audit WHERE number = 3",
            "DELETE FROM audit WHERE number > 3",
            "UPDATE studies SET spent = 0",
        ]
    ):
        folder = shutil.copytree(site.home.folder, tmp_path / f"edited-{number}")
        with closing(sqlite3.connect(folder / "ledger.sqlite")) as db, db:
            db.execute(edit)
        status, output = site_command(folder, "audit")
        assert (status, "edited" in output) == (1, True)
