"""What a released version stored must open, whole, in every later one. Add a folder per format; never edit one."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest
from sqlalchemy import select

import covey
from covey.site import datasets
from covey.site.home import Home
from covey_core.base.errors import ConfigError
from covey_core.privacy.accounting import rho_for
from covey_core.study.results import result_from_json
from covey_server.auth.credentials import authenticate
from covey_server.storage import reports
from covey_server.storage.schema import CheckpointRecord, Site, StudyRecord
from covey_server.storage.store import open_store

STORED = Path(__file__).parents[1] / "stored" / "1"


def database_from(name, path, folder=STORED):
    path.parent.mkdir(exist_ok=True)
    with closing(sqlite3.connect(path)) as db:
        db.executescript((folder / name).read_text("utf-8"))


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
    monkeypatch.setattr("covey_server.auth.credentials.time.time", lambda: 0)
    with closing(open_store(tmp_path)) as store, store.reading() as session:
        assert (
            authenticate(session, token).name
            == session.scalar(select(Site)).name
            == session.scalar(select(CheckpointRecord)).site
        )
        finished, waiting = session.scalars(select(StudyRecord).order_by(StudyRecord.submitted))
        assert result_from_json(finished.model, "the database") == covey.load_model(STORED / "plsh.json").file
        assert [participant.site for participant in waiting.awaited] == ["north"]


def test_a_name_that_was_revoked_in_the_first_format_inherits_nothing(tmp_path):
    def revoked_after(statement):
        database_from("coordinator.sql", path := tmp_path / str(len(statement)) / "coordinator.sqlite")
        with closing(sqlite3.connect(path)) as db:
            db.executescript(statement)
        with closing(open_store(path.parent)) as store, store.reading() as session:
            study = session.scalars(select(StudyRecord)).first()
            return study.revoked, study.participants[0].revoked

    assert revoked_after("") == (False, False)
    assert revoked_after("DELETE FROM credentials WHERE role = 'analyst'") == (True, False)
    assert revoked_after("DELETE FROM sites") == (False, True)


def test_a_sites_folder_needs_one_line_and_its_spending_counts_against_every_data_set(tmp_path):
    database_from("ledger.sql", tmp_path / "ledger.sqlite")
    for name in ("secrets.toml", "site.toml", "rows.csv"):
        shutil.copy(STORED / name, tmp_path)
    home = Home(tmp_path)
    with pytest.raises(ConfigError, match="one_row_per_person = true"):
        datasets.settle(home, "default")
    text = home.config_path.read_text().replace("[datasets.default]", "[datasets.renamed]\none_row_per_person = true")
    home.config_path.write_text(text)
    datasets.require_ready(home, "renamed", datasets.settle(home, "renamed"))
    assert home.ledger.committed(home.config().account("renamed")) == rho_for(2, 1e-6) * 102 / 100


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


def test_the_second_format_keeps_units_forms_populations_and_revocations(tmp_path):
    folder = STORED.with_name("2")
    model = covey.load_model(folder / "model.json")
    assert model.file.units == {"north": "person"}
    assert model.predict(pl.DataFrame({"x0": [0, 9], "x1": [0, 9]})).tolist() == [0, 1]

    database_from("coordinator.sql", tmp_path / "coordinator.sqlite", folder)
    with closing(open_store(tmp_path)) as store, store.reading() as session:
        study = session.scalars(select(StudyRecord)).one()
        assert [(site.version, site.datasets) for site in reports.details(session)] == [(None, None)]
        assert study.revoked and result_from_json(study.model, "the database") == model.file

    database_from("ledger.sql", tmp_path / "ledger.sqlite", folder)
    for name in ("secrets.toml", "site.toml"):
        shutil.copy(folder / name, tmp_path)
    home = Home(tmp_path)
    assert not home.config().policy.list_columns
    assert home.config().datasets["default"].settled_form.columns == ["who", "x0", "x1"]
    assert home.ledger.committed(home.config().account("default")) == pytest.approx(rho_for(2, 1e-6), rel=1e-4)
    assert home.ledger.entry(study.id).unit == "person"
    assert home.ledger.audit.first_edit() is None and not home.ledger.owes()


def test_the_third_format_keeps_who_made_a_model_and_what_sites_reported(tmp_path):
    folder = STORED.with_name("3")
    model = covey.load_model(folder / "model.json")
    assert model.file.made_by == "0.2.0"
    assert model.predict(pl.DataFrame({"x0": [0, 9], "x1": [0, 9]})).tolist() == [0, 1]

    database_from("coordinator.sql", tmp_path / "coordinator.sqlite", folder)
    with closing(open_store(tmp_path)) as store, store.reading() as session:
        assert result_from_json(session.scalars(select(StudyRecord)).one().model, "the database") == model.file
        (site,) = reports.details(session)
    assert (site.name, site.version, site.datasets["default"].columns) == ("north", "0.2.0", ["x0", "x1"])


def test_the_fourth_format_keeps_who_shares_the_noise_and_a_models_other_ks(tmp_path):
    folder = STORED.with_name("4")
    model = covey.load_model(folder / "model.json")
    assert model.reproducibility.tolist() == [1, 1]
    assert model.predict(pl.DataFrame({"x0": [0, 9], "x1": [0, 9]})).tolist() == [0, 1]
    assert len(model.with_k(3).sizes) == 3

    database_from("coordinator.sql", tmp_path / "coordinator.sqlite", folder)
    with closing(open_store(tmp_path)) as store, store.reading() as session:
        study = session.scalars(select(StudyRecord)).one()
        assert study.shared_noise
        assert result_from_json(study.model, "the database") == model.file
        assert [site.shared_noise for site in reports.details(session)] == ["confirmed"] * 3


def test_a_validation_keeps_its_verdict(tmp_path):
    validation = covey.load_model(STORED.with_name("4") / "validation.json")
    assert validation.replicated is True
    validation.write_report(tmp_path)
    assert "Structure" in (tmp_path / "report.html").read_text("utf-8")


def test_a_count_opens_and_reports_as_it_did():
    result = covey.load_result(STORED.with_name("3") / "count.json")
    assert result.tables["flow"].rows() == [("All patients", "", "200"), ("age is at least 50", "100", "100")]
    assert result.completeness["lactate"].missing.value == 50
