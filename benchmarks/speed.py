"""The histogram kernel beside its peers, and a study through each interface. Run it on an idle machine."""

import statistics
import tempfile
from functools import partial
from pathlib import Path

import boost_histogram
import fast_histogram
import numpy as np
from sklearn.datasets import make_blobs

import covey
from covey.local_federation import LocalFederation
from covey.site.config import Policy
from covey.tables.dataset import Dataset
from covey_core.kernels.pool import map_shares, thread_count
from covey_core.queries.grid import Grid
from covey_core.queries.groupings import AllRows
from covey_core.queries.query import Query, answer_exactly
from covey_core.queries.statistics import Histograms
from covey_core.queries.table import Table
from harness import frame_of, print_header, print_row, seconds, study_of

DEPTH, LIMIT = 8, 8.0


def with_covey(rows):
    d = rows.shape[1]
    grid = Grid.covering(np.arange(d), np.full(d, -LIMIT), np.full(d, 0.999 * LIMIT), DEPTH)
    (counts,) = answer_exactly([Query(grouping=AllRows(), statistic=Histograms(grid=grid))], Table(rows))
    return counts.reshape(d, -1)[:, :-1]


def with_fast_histogram(column):
    return fast_histogram.histogram1d(column, 2**DEPTH, (-LIMIT, LIMIT))


def with_boost_histogram(column):
    axis = boost_histogram.axis.Regular(2**DEPTH, -LIMIT, LIMIT, underflow=False, overflow=False)
    return boost_histogram.Histogram(axis, storage=boost_histogram.storage.Int64()).fill(column).values()


def by_column(peer, rows):
    """Both peers release the GIL, so they get the same threads."""
    return np.vstack(map_shares(lambda columns: [peer(column) for column in columns], rows.T))


def best_seconds(work):
    return min(seconds(work) for _ in range(7))


def histograms():
    titles = "Covey", "fast-histogram", "boost-histogram", "Ratio", "Ratio, peers given columns"
    print_header(f"{2**DEPTH} bins per column, float32, {thread_count()} threads, ms", "Rows × columns", *titles)
    for shape in [(1_000_000, 10), (16_000_000, 10), (1_000_000, 50), (100_000, 1280)]:
        rows = np.random.default_rng(0).standard_normal(shape, np.float32)
        peers = with_fast_histogram, with_boost_histogram
        assert all(abs(by_column(peer, rows) - with_covey(rows)).sum() < 1e-5 * rows.size for peer in peers)
        own = best_seconds(partial(with_covey, rows))
        same, transposed = (
            [best_seconds(partial(by_column, peer, table)) for peer in peers]
            for table in (rows, np.asfortranarray(rows))
        )
        times = (f"{1000 * time:.1f}" for time in (own, *same))
        print_row(f"{shape[0]:,} × {shape[1]:,}", *times, f"{min(same) / own:.1f}×", f"{min(transposed) / own:.1f}×")


def studies():
    print_header("3 × 10,000 × 20, k = 8, warm, median of 5, seconds", "Data", "Level", "HTTP", "simulate", "Estimator")
    tables = {"blobs": make_blobs(30_000, 20, centers=8, random_state=0)[0]}
    tables["no structure"] = np.random.default_rng(0).normal(size=(30_000, 20))
    with tempfile.TemporaryDirectory() as folder, LocalFederation(Path(folder)) as federation:
        sites = {site: {name: Dataset(path=Path(folder, f"{site} {name}.csv")) for name in tables} for site in "abc"}
        for number, datasets in enumerate(sites.values()):
            for name, dataset in datasets.items():
                frame_of(tables[name][number::3]).write_csv(dataset.path)
        federation.start_coordinator()
        federation.enrol(sites, Policy(auto_approve=True, levels=["private", "exact"], lifetime_epsilon=100))
        for site in sites:
            federation.start_agent(site)
        analyst = federation.analyst()
        for name, level in [("blobs", "exact"), ("blobs", "private"), ("no structure", "exact")]:
            study = study_of(20, {"k": 8}, {"level": level}, dataset=name)
            interfaces = [
                lambda study=study: analyst.submit(study).wait(),
                partial(covey.simulate, study, [datasets[name].path for datasets in sites.values()]),
                partial(covey.PLSHKMeans(8).fit, tables[name]),
            ][: 3 if level == "exact" else 2]
            medians = [f"{statistics.median([seconds(work) for _ in range(6)][1:]):.2f}" for work in interfaces]
            print_row(name, level, *medians)


histograms()
studies()
