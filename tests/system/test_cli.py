"""The commands, as a user types them."""

import datetime
import ipaddress
import os
import re
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

import covey
from harness import frame_of
from support import blobs, eventually, run

# With declared ranges and clusters so far apart, no assertion below depends on the noise.
STUDY = """
name = "[bold]two[/]"
dataset = "ward"
[method]
k = 2
[features]
x0 = { range = [-6, 16] }
x1 = { range = [-6, 16] }
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "study.toml").write_text(STUDY)
    for seed, name in enumerate("ab"):
        frame_of(blobs([[0, 0], [10, 10]], [1500, 1000], seed=seed)[0]).write_csv(tmp_path / f"{name}.csv")
    return tmp_path


def succeed(module, *arguments, **options):
    done = run(module, *arguments, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_plain_demo_says_that_it_is_synthetic_and_leaves_nothing_behind(tmp_path):
    output = succeed("covey", "demo", cwd=tmp_path, env=os.environ | {"TMPDIR": str(tmp_path)})
    assert all(words in output for words in ("synthetic", "3 cluster(s) from 3 site(s)", "charged no real ledger"))
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("command", ["demo", "simulate"])
def test_a_study_on_files_writes_a_model_and_labels_that_predict_repeats(folder, command):
    (folder / "other").mkdir()
    pl.read_csv(folder / "b.csv").write_parquet(folder / "other" / "b.parquet")
    output = succeed("covey", command, "study.toml", "a.csv", "b.csv", "other/b.parquet", "--out", "out", cwd=folder)
    assert "[bold]two[/]: 2 cluster(s) from 3 site(s)" in output
    labels = folder / "out" / "labels"
    assert {path.name for path in labels.iterdir()} == {"a.csv", f"{folder.name}-b.csv", "other-b.csv"}
    assert (labels / "a.csv").read_text() == "cluster\n" + "0\n" * 1500 + "1\n" * 1000
    predicted = pl.read_csv(succeed("covey", "predict", "out/model.json", "a.csv", "--id", "x0", cwd=folder).encode())
    assert predicted.columns == ["x0", "cluster", "distance", "margin"]
    assert predicted["cluster"].equals(pl.read_csv(labels / "a.csv")["cluster"])
    assert predicted["x0"].equals(pl.read_csv(folder / "a.csv")["x0"])
    assert "[bold]two[/]" in (folder / "out" / "report.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("simulate absent.toml a.csv", "cannot read absent.toml"),
        ("simulate a.csv b.csv", "a.csv is not TOML"),
        ("demo study.toml a.csv empty.csv --out out", "empty.csv is empty"),
        ("demo study.toml a.csv narrow.csv", "narrow.csv has no column 'x1'"),
        ("demo study.toml", "one table per site"),
        ("simulate study.toml a.csv a.csv", "two tables would both be site"),
        ("simulate study.toml labels/a.csv --out .", "would overwrite"),
        ("simulate study.toml a.csv --out b.csv", "b.csv"),
        ("predict study.toml a.csv", "study.toml is not JSON"),
        ("predict future.json a.csv", "newer Covey"),
        ("simulate study.toml a.csv --epsilon 1;2", "numbers with commas"),
        ("simulate study.toml a.csv --epsilon 0", "epsilon: Input should be greater"),
        ("site join {closed} covey_0 --dataset d=a.csv", "give --person COLUMN, or --one-row-per-person"),
        ("site join {closed} covey_0 --dataset d=a.csv --person x0 --one-row-per-person", "not both"),
        ("site join {closed} covey_0 --dataset d=a.csv --person mrn", "no column 'mrn'"),
        ("site join {closed} covey_0 --dataset d=empty.csv --one-row-per-person", "empty.csv is empty"),
        ("site run", "run `covey site join`"),
        ("site join {closed} covey_0", "cannot reach the coordinator"),
        ("study submit study.toml --url {closed} --token covey_0", "cannot reach the coordinator"),
    ],
)
def test_bad_input_gets_one_line_that_names_the_cause(folder, arguments, cause):
    (folder / "empty.csv").touch()
    (folder / "narrow.csv").write_text("x0\n1\n")
    (folder / "future.json").write_text('{"format": "covey-model", "version": 99}')
    before = {path: path.read_bytes() for path in folder.iterdir()}
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        closed = f"http://127.0.0.1:{not_listening.getsockname()[1]}"
        done = run("covey", *arguments.format(closed=closed).split(), cwd=folder)
    assert done.returncode == 1
    assert re.fullmatch(r"error: .*\n", done.stderr)
    assert cause in done.stderr
    assert {path: path.read_bytes() for path in before} == before


def test_the_tutorial_runs_as_written(tmp_path):
    text = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text("utf-8").partition("## Run it for real")[0]
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}"}
    for name, language, content in re.findall(r"(?:`([\w.]+)`:\n\n)?```(\w+)\n(.*?)```", text, re.DOTALL):
        if language == "toml":
            (tmp_path / name).write_text(content, "utf-8")
        else:
            subprocess.run(["sh", "-ec", content], cwd=tmp_path, env=environment, check=True, stdout=subprocess.DEVNULL)
    assert "died = yes" in (tmp_path / "result" / "report.html").read_text("utf-8")
    assert covey.load_model(tmp_path / "validation" / "model.json").file.validation


def write_certificate(path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "test")])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + datetime.timedelta(1))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False)
        .sign(key, hashes.SHA256())
    )
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    path.write_bytes(certificate.public_bytes(pem) + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain))


def test_operators_and_an_analyst_run_a_study_by_hand_over_tls(folder):
    write_certificate(folder / "tls.pem")
    options = {"cwd": folder, "env": os.environ | {"COVEY_CA_BUNDLE": "tls.pem"}}

    def covey_(line, **more):
        return succeed("covey", *line.split(), **options, **more)

    with ExitStack() as stack:

        def start(line):
            command = [sys.executable, "-m", *line.split()]
            process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options))
            stack.callback(process.terminate)
            return process

        url = start("covey_server run --port 0 --tls-cert tls.pem --tls-key tls.pem").stdout.readline().split()[-1]
        for site, invitation in zip("ab", succeed("covey_server", "invite", "a", "b", **options).split(), strict=True):
            covey_(f"site join {url} {invitation} --home {site} --dataset ward={site}.csv --one-row-per-person")
            start(f"covey site run --home {site}")
        covey_(f"site trust b {covey_('site trust --home b').split()[-1]} --home a")
        assert "2,500 rows" in covey_("site check study.toml --home a")
        options["env"] |= {"COVEY_URL": url, "COVEY_TOKEN": succeed("covey_server", "token", "lead", **options).strip()}

        study = covey_("study submit study.toml").strip()
        assert "waiting for approval (a, b)" in covey_(f"study status {study}")
        listed = covey_("site approve --home a")
        assert "epsilon 2" in listed
        assert run("covey", "site", "approve", study, "--home", "a", input="n\n", **options).returncode == 1
        assert (
            "not have that hash"
            in run("covey", "site", "approve", study, "--hash", "0", "--home", "a", **options).stderr
        )
        covey_(f"site approve {study} --hash {listed.split()[-1]} --home a")
        covey_(f"site approve {study} --home b", input="y\n")
        assert "with own noise" in covey_(f"study status {study} --wait")
        covey_(f"study model {study} --out model.json")
        centers = covey.load_model(folder / "model.json").centers
        np.testing.assert_allclose(centers, [[0, 0], [10, 10]], atol=1)
        covey_(f"study report {study} --out report")
        assert (folder / "report" / "tables" / "table-1.csv").exists()
        eventually((folder / "a" / "results" / study / "labels.csv").exists)
        assert "the number of rows over all rows; own noise" in covey_(f"site audit {study} --home a")
        assert "epsilon 2 of 10" in covey_("site check --home a")

        declined, cancelled = (covey_("study submit study.toml").strip() for _ in range(2))
        covey_(f"site approve {declined} --decline --home b")
        covey_(f"study cancel {cancelled}")
        assert "operator declined" in run("covey", "study", "status", declined, "--wait", **options).stderr
        assert re.findall(r"\d\d:\d\d +(\w+)", covey_("study list")) == ["finished", "failed", "cancelled"]


def test_four_hospitals_heart_files_at_the_default_level(heart_study, tmp_path):
    study, files = heart_study
    succeed("covey", "demo", study, *files, "--out", tmp_path)
    labels = np.concatenate([pl.read_csv(tmp_path / "labels" / path.name)["cluster"] for path in files])
    assert len(labels) == 920
