"""A site whose rows stay on the workers of a real Dask cluster."""

import os
import signal
import threading
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from distributed import Client, LocalCluster

import covey
from covey.demo.local_federation import LocalFederation
from covey.tables.dataset import Dataset
from covey_core.base.errors import StudyFailed
from harness import EXACT, frame_of, study_of, trusting
from relay import Relay
from support import blobs, eventually


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("dask"), np.random.default_rng(0)
    frame = frame_of(rng.permutation(blobs([[0, 0], [9, 9], [0, 9]], [3000, 2000, 1000])[0]))
    frame = frame.with_columns(who=rng.integers(3000, size=len(frame)))  # People span partitions.
    (folder / "data").mkdir()
    for number, part in enumerate(frame.iter_slices(600)):
        part.write_parquet(folder / "data" / f"{number}.parquet")
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client, LocalFederation(folder) as local:
        local.start_coordinator()
        direct, relay = local.url, Relay(local.url)
        local.url = relay.url
        dataset = Dataset(path=folder / "data", person="who", engine="dask", scheduler=cluster.scheduler_address)
        policy = trusting(share_rows=True)
        local.enrol({"data": {"default": dataset}}, policy)
        local.url = direct
        local.start_agent("data")
        yield SimpleNamespace(
            path=folder / "data", client=client, relay=relay, home=local.homes["data"], analyst=local.analyst()
        )
        relay.close()


def at_round(site, number, act):
    done = threading.Event()

    def once(path, body):
        if path.endswith(f"/rounds/{number}") and not done.is_set():
            done.set()
            act()

    site.relay.after = once
    return done


def kill_workers(site, count):
    """The busiest first, a moment into the round. Their nannies start others."""
    held, pids = site.client.has_what(), site.client.run(os.getpid)
    for worker in sorted(pids, key=lambda worker: -len(held[worker]))[:count]:
        os.kill(pids[worker], signal.SIGSTOP)
        threading.Timer(0.3, os.kill, (pids[worker], signal.SIGKILL)).start()


@pytest.mark.parametrize(
    "method", [{"k": 3}, {"k": 3, "representatives": "rows"}, {"name": "index"}, {"name": "modes"}]
)
def test_dask_gives_the_local_engines_exact_model_and_labels(site, method):
    study = site.analyst.submit(settings := study_of(2, method, EXACT | {"rows_per_person": 2}))
    model = study.wait(240)
    assert model.file == covey.simulate(settings, [site.path], person="who").file
    assert model.sizes.sum() < 5000
    eventually((labels := site.home.results(study.id) / "labels.csv").exists)
    assert (pl.read_csv(labels)["cluster"].to_numpy() == model.predict(site.path)).all()


def test_a_worker_that_dies_mid_round_changes_nothing_and_no_row_is_at_the_agent(site):
    at_agent = []

    def strike():
        at_agent.extend(path.name for path in (site.home.folder / "snapshots").glob("*/*"))
        kill_workers(site, 1)

    struck = at_round(site, 5, strike)
    assert (
        site.analyst.submit(study := study_of(2, {"k": 3})).wait(240).file
        == covey.simulate(study, [site.path], person="who").file
    )
    assert struck.is_set() and set(at_agent) == {"counted.npy", "manifest.json"}


def test_a_lost_partition_is_not_read_again_from_an_edited_file(site):
    site.client.wait_for_workers(2)

    def strike():
        pl.read_parquet(site.path / "3.parquet").with_columns(x0=0.0).write_parquet(site.path / "3.parquet")
        kill_workers(site, 2)

    at_round(site, 3, strike)
    with pytest.raises(StudyFailed, match="cannot read its data"):
        site.analyst.submit(study_of(2, {"k": 3})).wait(240)
