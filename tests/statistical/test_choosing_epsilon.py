"""`covey simulate --epsilon`, run in this process so that its noise can be seeded."""

import re

from typer.testing import CliRunner

import covey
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
