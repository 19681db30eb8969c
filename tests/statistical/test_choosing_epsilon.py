"""`covey simulate --epsilon`, run in this process so that its noise can be seeded."""

import re

import pytest
from typer.testing import CliRunner

import covey
from covey import planning
from covey.cli import app
from harness import frame_of
from support import blobs


def test_simulate_compares_values_of_epsilon(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "study.toml").write_text("[method]\nk = 2\n[features]\nx0 = {}\nx1 = {}\n")
    for seed, name in enumerate("ab"):
        rows, _ = blobs([[0, 0], [10, 10]], [1500, 1000], seed=seed)
        frame_of(rows).write_csv(tmp_path / f"{name}.csv")
    command = "simulate study.toml a.csv b.csv --epsilon 0.001,4 --no-pinned --out out"
    output = CliRunner().invoke(app, command, catch_exceptions=False).stdout
    assert re.search(r"epsilon +no noise +0.001 +4\nruns with a model +1 of 1 +0 of 5 +5 of 5", output)
    assert re.search(r"\(ARI\) +1.00 +1.00", output)
    assert "0.001: too few rows" in output
    assert covey.load_model(tmp_path / "out" / "epsilon-4" / "model.json").file.noise == "own"


def test_planning_shows_the_margins_that_own_and_shared_noise_really_get(tmp_path, monkeypatch):
    def simulate(options):
        command = f"simulate study.toml a.csv b.csv c.csv d.csv e.csv {options}"
        return CliRunner().invoke(app, command, catch_exceptions=False).stdout

    def margin_in(folder):
        return covey.load_model(tmp_path / folder / "model.json").file.clusters[0].size_margin

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(planning, "RUNS", 1)
    (tmp_path / "study.toml").write_text("[method]\nk = 2\n[features]\nx0 = {}\nx1 = {}\n")
    for seed, name in enumerate("abcde"):
        frame_of(blobs([[0, 0], [10, 10]], [600, 400], seed=seed)[0]).write_csv(tmp_path / f"{name}.csv")

    assert re.search(r"assumed shared noise\. .* own noise, 2 times larger", simulate("--out shared"))
    assert re.search(r"assumed own noise\. .* shared noise, 2 times smaller", simulate("--no-pinned --out own"))
    output = simulate("--epsilon 2 --out planned")
    assert re.search(r"epsilon +no noise +2 +2\nnoise +none +own +shared\n", output)
    planned = map(float, re.search(r"margin of a size +\S+ +(\d+) +(\d+)\n", output).groups())
    assert list(planned) == pytest.approx([margin_in("own"), margin_in("shared")], rel=0.2)
    assert covey.load_model(tmp_path / "planned" / "epsilon-2" / "model.json").file.noise == "shared"
