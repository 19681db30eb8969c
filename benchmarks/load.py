"""Many sites, many studies, and one very large site. Linux only, since it reads /proc.

Name tables to run only those: crowd, endurance, large_site.
"""

import logging
import multiprocessing
import re
import sys
import tempfile
import threading
import time
from contextlib import closing, contextmanager
from pathlib import Path

import httpx
import numpy as np

from common import print_header, print_row, seconds
from covey.demo.local_federation import LocalFederation
from covey.site.agent import Agent
from covey.site.home import Home
from harness import EXACT, frame_of, one_row_each, study_of, trusting
from postgres import Postgres

POLICY = trusting(lifetime_epsilon=10**6)
AGENT_PROCESSES = 4
INDEX = {"name": "index"}


def two_blobs(n_rows, n_columns, seed):
    rng = np.random.default_rng(seed)
    return rng.standard_normal((n_rows, n_columns), np.float32) + np.float32(9) * (rng.random((n_rows, 1)) < 0.4)


def heap_megabytes(process):
    """Memory that no file backs, so that the system cannot drop it."""
    return int(re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1024


@contextmanager
def federation_of(n_sites, database=None):
    with tempfile.TemporaryDirectory() as name, LocalFederation(folder := Path(name), database) as federation:
        federation.start_coordinator()
        sites = [f"site-{number}" for number in range(n_sites)]
        for number, (site, invitation) in enumerate(zip(sites, federation.administer("invite", *sites), strict=True)):
            frame_of(two_blobs(500, 2, number)).write_csv(path := folder / f"{site}.csv")
            federation.homes[site] = Home(folder / site)
            federation.homes[site].join(federation.url, invitation, {"default": one_row_each(path)}, POLICY)
        yield federation


def run_agents(folders, log):
    """Real agents, but as threads: a process each would not fit in memory."""
    logging.basicConfig(filename=log, level=logging.WARNING)
    for folder in folders:
        threading.Thread(target=lambda folder=folder: Agent(Home(folder)).run()).start()
    threading.Event().wait()  # Once the main thread ends, no thread can use a pool.


def crowd():
    print_header("Many sites", "Store", "Sites", "Studies at once", "Seconds", "Requests", "Failed", "Agents' warnings")
    with closing(Postgres()) as postgres:
        for database, n_sites, n_studies in [(postgres.new_database(), 100, 10), (None, 200, 1)]:
            with federation_of(n_sites, database) as federation:
                folders, log = [home.folder for home in federation.homes.values()], federation.folder / "agents.txt"
                spawn = multiprocessing.get_context("spawn").Process
                hosts = [
                    spawn(target=run_agents, args=(folders[n::AGENT_PROCESSES], log)) for n in range(AGENT_PROCESSES)
                ]
                try:
                    for host in hosts:
                        host.start()
                    analyst, start = federation.analyst(), time.monotonic()
                    studies = [
                        analyst.submit(study_of(2, INDEX, {} if n % 2 else EXACT, report={"share": 0}))
                        for n in range(n_studies)
                    ]
                    assert all(len(study.wait().sites) == n_sites for study in studies)
                    duration, (token,) = (
                        time.monotonic() - start,
                        federation.administer("token", "m", options=["--role", "monitor"]),
                    )
                    metrics = httpx.get(
                        f"{federation.url}/metrics", headers={"Authorization": f"Bearer {token}"}, trust_env=False
                    )
                finally:
                    for host in hosts:
                        host.kill()
                counts = re.findall(r'covey_request_seconds_count\{.*status="(\d)\d\d"\} (\S+)', metrics.text)
                requests = (f"{sum(float(n) for kind, n in counts if kind >= least):,.0f}" for least in "14")
                store, warnings = "PostgreSQL" if database else "SQLite", len(log.read_text().splitlines())
                print_row(store, n_sites, n_studies, f"{duration:.0f}", *requests, warnings)


def endurance():
    print_header("Heap over many studies, MB", "Studies", "Coordinator", "Agent")
    methods = [({"name": "modes"}, EXACT), ({"k": 2}, {}), *[(INDEX, EXACT), (INDEX, {})] * 4]
    with federation_of(1) as federation:
        processes, analyst = (
            [federation.processes["the coordinator"], federation.start_agent("site-0")],
            federation.analyst(),
        )
        for number in range(1, 501):
            analyst.submit(study_of(2, *methods[number % len(methods)], seed=number)).wait()
            if number in (50, 100, 250, 500):
                print_row(number, *(f"{heap_megabytes(process):.0f}" for process in processes))


def large_site():
    print_header("One agent, 50M × 20 in Parquet, exact", "Method", "Seconds, labels included", "Peak heap, MB")
    with tempfile.TemporaryDirectory() as name, LocalFederation(folder := Path(name)) as federation:
        (folder / "data").mkdir()
        for number in range(10):
            frame_of(two_blobs(5_000_000, 20, number)).write_parquet(
                folder / "data" / f"{number}.parquet", compression="lz4"
            )
        federation.start_coordinator()
        federation.enrol({"large": {"default": one_row_each(folder / "data")}}, POLICY)
        agent, analyst = federation.start_agent("large"), federation.analyst()
        for method in ({"k": 2}, {"name": "index"}):
            study, heap = analyst.submit(study_of(20, method)), []

            def watch(study=study, heap=heap):
                while not (federation.homes["large"].results(study.id) / "labels.csv").exists():
                    federation.check_alive()
                    heap.append(heap_megabytes(agent))
                    time.sleep(0.02)

            duration = seconds(watch)
            assert study.model().sizes.sum() > 49_900_000
            print_row(study.model().file.study.method.name, f"{duration:.0f}", f"{max(heap):.0f}")


if __name__ == "__main__":
    for table in (crowd, endurance, large_site):
        if table.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            table()
