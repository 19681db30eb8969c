"""A count through a real coordinator and agents, as an analyst and an operator meet it."""

import json
from types import SimpleNamespace

import httpx
import numpy as np
import polars as pl
import pytest
import tomli_w

import covey
from covey.demo.local_federation import LocalFederation
from covey.site import approval, prompt
from covey.tables.dataset import Dataset
from covey_core.privacy.accounting import rho_for
from harness import trusting
from support import eventually, run

STUDY = {
    "method": {"name": "count"},
    "cohort": {"age": {"min": 50}, "ward": {"levels": ["icu"]}},
    "features": {"lactate": {}},
}


@pytest.fixture(scope="module")
def federation(tmp_path_factory):
    folder = tmp_path_factory.mktemp("count")
    rng = np.random.default_rng(0)
    n_rows = 4_000
    paths = {name: folder / f"{name}.csv" for name in ("north", "south")}
    for path in paths.values():
        columns = {
            "who": rng.integers(3_000, size=n_rows),
            "age": rng.integers(18, 90, n_rows),
            "ward": rng.choice(["icu", "general"], n_rows),
            "lactate": rng.choice([1.5, 2.5, np.nan], n_rows),
        }
        pl.DataFrame(columns, nan_to_null=True).write_csv(path)
    with LocalFederation(folder) as local:
        local.start_coordinator()
        local.enrol({name: {"default": Dataset(path=path, person="who")} for name, path in paths.items()}, trusting())
        for name in paths:
            local.start_agent(name)
        (token,) = local.administer("token", "lead")
        analyst = covey.Coordinator(local.url, token)
        yield SimpleNamespace(local=local, paths=list(paths.values()), token=token, analyst=analyst)


def test_an_exact_count_is_the_simulated_one_and_leaves_no_labels(federation):
    settings = STUDY | {"privacy": {"level": "exact"}, "report": {"site_shares": True}}
    study = federation.analyst.submit(settings)
    result = study.wait(120)
    assert result.file == covey.simulate(settings, federation.paths, person="who").file

    home = federation.local.homes["north"]
    eventually(lambda: not home.ledger.entry(study.id).open)
    assert [path.name for path in home.results(study.id).iterdir()] == ["result.json"]
    assert covey.load_result(home.results(study.id) / "result.json").file == result.file


def test_a_default_count_takes_one_round_and_its_small_budget(federation, tmp_path):
    home = federation.local.homes["north"]
    before = home.ledger.committed()
    (tmp_path / "count.toml").write_text(tomli_w.dumps(STUDY))
    connection = "--url", federation.local.url, "--token", federation.token
    done = run("covey", "study", "submit", "count.toml", "--out", "result.json", *connection, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "age is at least 50" in done.stdout
    assert json.loads((tmp_path / "result.json").read_text())["format"] == "covey-result"

    study_id = done.stdout.split()[0]
    eventually(lambda: not home.ledger.entry(study_id).open)
    assert home.ledger.entry(study_id).round == 1
    assert 0.99 < (home.ledger.committed() - before) / rho_for(0.25, 1e-6) <= 1
    assert run("covey", "report", "result.json", "--out", "report", cwd=tmp_path).returncode == 0
    assert (tmp_path / "report" / "tables" / "flow.csv").exists()

    with httpx.Client(base_url=federation.local.url, trust_env=False) as browser:
        browser.post("/login", data={"token": federation.token})
        assert "How complete" in browser.get(f"/dashboard/studies/{study_id}/report").text
        assert b"result.json" in browser.get(f"/dashboard/studies/{study_id}/results.zip").content


def test_the_operator_is_told_that_people_outside_the_cohort_are_counted(federation):
    study = federation.analyst.submit(STUDY | {"privacy": {"epsilon": 2.5}})  # Too much to be approved by policy.
    home = federation.local.homes["north"]
    with approval.reviewing(home, home.config(), approval.fetch_proposal(home, study.id)) as review:
        text = prompt.describe(home.config(), home.ledger, review.proposal, review.terms, review.draft.reading)
    study.cancel()
    words = " ".join(text.split())
    assert "People OUTSIDE it are counted too" in words
    assert "only by the conditions, levels and missing codes above" in words
