"""Kernels and estimators beside their peers and the machine's limits."""

from functools import cache, partial

import boost_histogram
import faiss
import fast_histogram
import numpy as np
import polars as pl
from sklearn.cluster import HDBSCAN, KMeans
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

import covey
from common import best_seconds, print_header, print_row, public_data, seconds
from covey_core.engine.answering import answer_exactly
from covey_core.engine.table import Table
from covey_core.kernels.cpu.pool import map_rows, map_shares, thread_count
from covey_core.queries.grid import Grid
from covey_core.queries.groupings import AllRows, Nearest
from covey_core.queries.query import Query
from covey_core.queries.space import Space
from covey_core.queries.statistics import Count, Histograms
from datasets import cost_of, hypercubes, mixture

DEPTH, LIMIT = 8, 8.0
GOOD_ENOUGH = 1.01
# Start, rounds and rows per centre, from the cheapest up.
FAISS_SETTINGS = [
    ("RANDOM", 25, 256),
    ("KMEANS_PLUS_PLUS", 10, 256),
    ("KMEANS_PLUS_PLUS", 25, 1000),
    ("KMEANS_PLUS_PLUS", 25, 10**6),
]


@cache
def read_rate():
    """Bytes per second, on all cores."""
    cells = np.ones(160_000_000, np.int32)
    return cells.nbytes / best_seconds(partial(map_rows, np.max, cells))


def machine():
    print_header(f"{thread_count()} threads", "Memory read, GB/s", "sgemm, GFLOP/s", "Nearest centre, of sgemm")
    square, rng = np.ones((4000, 4000), np.float32), np.random.default_rng(0)
    sgemm = 2 * 4000**3 / best_seconds(lambda: square @ square, 3)
    table, ones = Table(rng.standard_normal((500_000, 45), np.float32)), np.ones(45)
    space = Space(columns=np.arange(45), levels=-ones, low=-9 * ones, high=9 * ones, fill=0 * ones, scale=ones)

    def assign():
        nearest = Nearest(space=space, centers=rng.normal(size=(256, 45)))
        answer_exactly([Query(grouping=nearest, statistic=Count())], table)

    print_row(
        f"{read_rate() / 1e9:.0f}", f"{sgemm / 1e9:.0f}", f"{2 * 500_000 * 45 * 256 / best_seconds(assign) / sgemm:.0%}"
    )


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


def histograms():
    titles = "Covey", "fast-histogram", "boost-histogram", "Ratio", "Ratio, peers given columns", "Of the read rate"
    print_header(f"{2**DEPTH} bins per column, float32, ms", "Rows × columns", *titles)
    for shape in [(1_000_000, 10), (16_000_000, 10), (1_000_000, 50), (100_000, 1280)]:
        rows, peers = (
            np.random.default_rng(0).standard_normal(shape, np.float32),
            (with_fast_histogram, with_boost_histogram),
        )
        assert all(abs(by_column(peer, rows) - with_covey(rows)).sum() < 1e-5 * rows.size for peer in peers)
        own = best_seconds(partial(with_covey, rows), 15)
        same, transposed = (
            [best_seconds(partial(by_column, peer, table)) for peer in peers]
            for table in (rows, np.asfortranarray(rows))
        )
        ratios = f"{min(same) / own:.1f}×", f"{min(transposed) / own:.1f}×", f"{rows.nbytes / own / read_rate():.0%}"
        print_row(f"{shape[0]:,} × {shape[1]:,}", *(f"{1000 * time:.1f}" for time in (own, *same)), *ratios)


def resampled_sports():
    rows = pl.read_parquet(public_data() / "daily_sports_3.parquet").drop("label", "site").to_numpy()
    rows, rng = ((rows - rows.mean(axis=0)) / rows.std(axis=0)).astype(np.float32), np.random.default_rng(1)
    return np.ascontiguousarray(
        rows[rng.integers(len(rows), size=10**6)] + 0.05 * rng.standard_normal((10**6, 45), np.float32)
    )


def cheapest_good_faiss(rows, k, reference):
    """The time and cost of the first settings that are good enough, or else of the last."""
    for start, n_rounds, per_centre in FAISS_SETTINGS:
        method = getattr(faiss, f"ClusteringInitMethod_{start}")
        peer = faiss.Kmeans(rows.shape[1], k, niter=n_rounds, max_points_per_centroid=per_centre, init_method=method)
        labels = []
        time = seconds(lambda: labels.append(peer.train(rows) and peer.index.search(rows, 1)[1][:, 0]))  # noqa: B023
        if (cost := cost_of(rows, peer.centroids, labels[0]) / reference) <= GOOD_ENOUGH:
            break
    return time, cost


def kmeans():
    titles = "Covey, s", "scikit-learn, s", "Ratio", "Cost over its", "faiss, s", "Ratio", "faiss's cost"
    print_header("PLSHKMeans.fit_predict", "Data", "k", *titles)
    sports, rng = resampled_sports(), np.random.default_rng(2)
    problems = [
        ("sports, 1M × 45", sports, 64),
        ("sports, 1M × 45", sports, 256),
        ("mixture, 1M × 50", mixture(10**6, 1000, seed=7)[0], 1000),
        ("skewed, 2M × 4", rng.lognormal(size=(2_000_000, 4)).astype(np.float32), 16),
        (
            "blobs, 50,000 × 500",
            make_blobs(50_000, 500, centers=30, cluster_std=8, random_state=2)[0].astype(np.float32),
            30,
        ),
        (
            "blobs, 30,000 × 20",
            make_blobs(30_000, 20, centers=12, cluster_std=4, random_state=2)[0].astype(np.float32),
            12,
        ),
        ("blobs, 1,000 × 10", make_blobs(1000, 10, centers=8, cluster_std=3, random_state=2)[0].astype(np.float32), 8),
    ]
    for title, rows, k in problems:
        ours, peer, n_runs = (
            covey.PLSHKMeans(k, random_state=0),
            KMeans(k, random_state=0),
            3 if len(rows) > 1000 else 50,
        )
        own = best_seconds(partial(ours.fit_predict, rows), n_runs)
        theirs = best_seconds(partial(peer.fit_predict, rows), 1 if len(rows) >= 10**6 else n_runs)
        reference = cost_of(rows, peer.cluster_centers_, peer.labels_)
        time, cost = cheapest_good_faiss(rows, k, reference)
        beside_sklearn = f"{theirs:.3g}", f"{theirs / own:.1f}×", f"{ours.inertia_ / reference:.3f}"
        print_row(title, f"{k:,}", f"{own:.3g}", *beside_sklearn, f"{time:.3g}", f"{time / own:.1f}×", f"{cost:.3f}")


def index():
    print_header(
        "IndexClustering.fit_predict", "Rows × columns", "Seconds", "In `rows.sum()`s", "In reads on all cores"
    )
    for shape in [(16_000_000, 10), (100_000, 1280)]:
        rows, _ = hypercubes(*shape)
        own = best_seconds(partial(covey.IndexClustering().fit_predict, rows))
        reads = f"{own / best_seconds(rows.sum):.1f}", f"{own / (rows.nbytes / read_rate()):.0f}"
        print_row(f"{shape[0]:,} × {shape[1]:,}", f"{own:.2f}", *reads)


def modes():
    print_header(
        "ModeClustering.fit_predict, 100,000 × 16", "Covey, s", "HDBSCAN, s", "Ratio", "Covey's ARI", "HDBSCAN's"
    )
    rows, truth = make_blobs(100_000, 16, centers=10, cluster_std=2, random_state=1)
    ours, peer = covey.ModeClustering(random_state=0), HDBSCAN(n_jobs=-1, copy=True)
    own, theirs = best_seconds(partial(ours.fit_predict, rows), 3), seconds(partial(peer.fit_predict, rows))
    scores = (f"{adjusted_rand_score(truth, one.labels_):.3f}" for one in (ours, peer))
    print_row(f"{own:.2f}", f"{theirs:.0f}", f"{theirs / own:.0f}×", *scores)


TABLES = machine, histograms, kmeans, index, modes
