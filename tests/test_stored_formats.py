"""What a released version stored must open, whole, in every later one. Add a folder per format; never edit one."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest
from sqlalchemy import select

import covey
from covey.site.home import Home
from covey_core.model import ModelFile
from covey_core.privacy.accounting import rho_for
from covey_server.credentials import authenticate
from covey_server.schema import Mark, Site, StudyRecord
from covey_server.store import open_store

STORED = Path(__file__).with_name("stored") / "1"


def database_from(name, path):
    with closing(sqlite3.connect(path)) as db:
        db.executescript((STORED / name).read_text("utf-8"))


@pytest.mark.parametrize("name", ["plsh", "index", "modes", "validation"])
def test_a_model_labels_and_reports_as_it_did(name, tmp_path):
    model = covey.load_model(STORED / f"{name}.json")
    assert model.predict(STORED / "rows.csv").tolist() == pl.read_csv(STORED / "rows.csv")[name].to_list()
    assert model.file.description.columns[-1].name == "died"
    model.write_report(tmp_path)
    assert (tmp_path / "tables" / "outcomes.csv").exists()


def test_a_coordinators_database_keeps_its_sites_credentials_and_models(tmp_path, monkeypatch):
    database_from("coordinator.sql", tmp_path / "coordinator.sqlite")
    token = Home(STORED).secrets.token
    monkeypatch.setattr("covey_server.credentials.time.time", lambda: 0)
    with closing(open_store(tmp_path)) as store, store.reading() as session:
        assert (
            authenticate(session, token).name == session.scalar(select(Site)).name == session.scalar(select(Mark)).site
        )
        finished, waiting = session.scalars(select(StudyRecord).order_by(StudyRecord.submitted))
        assert ModelFile.model_validate_json(finished.model) == covey.load_model(STORED / "plsh.json").file
        assert [participant.site for participant in waiting.awaited] == ["north"]


def test_a_ledger_keeps_its_budget_pins_and_sealed_log(tmp_path):
    database_from("ledger.sql", tmp_path / "ledger.sqlite")
    shutil.copy(STORED / "secrets.toml", tmp_path)
    ledger = Home(tmp_path).open_ledger()
    assert ledger.committed() == rho_for(2, 1e-6) * 102 / 100  # One study, and one check that held another.
    assert ledger.pins() == {"south": "ab" * 32}
    assert ledger.audit.first_edit() is None and not ledger.owes()
    assert (
        ledger.entry(ledger.audit.entries()[1].study).proposal.study
        == covey.load_model(STORED / "plsh.json").file.study
    )
