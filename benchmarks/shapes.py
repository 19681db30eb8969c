"""How well `modes` finds clusters: the shapes suite, data with no clusters, and the Index paper's real experiments.

Name tables to run only those: shapes, generated, blobs, lattices, sports.
"""

import json
import sys

import numpy as np
import polars as pl
from sklearn.cluster import HDBSCAN
from sklearn.metrics import adjusted_rand_score

import covey
from common import print_header, print_row, public_data
from covey_core.base.errors import StudyFailed
from datasets import generated_shapes, lattice_shapes
from harness import frame_of

RUNS = 5
PRIVATE_ROWS = 5_000  # Smaller sets are not run at the private level.
LATTICE_ROWS = 4_000, 30_000
BLOB_SHAPES = [(300, 2), (2_000, 1), (2_000, 5), (5_000, 2), (5_000, 20), (20_000, 3)]


def labels_of(frame, method, level, seed, scale, sites=None):
    """A study that fails calls every row noise."""
    features = {name: {} for name in frame.columns}
    study = {"method": method, "seed": seed, "scale": scale, "privacy": {"level": level}, "features": features}
    try:
        return covey.simulate(study, sites or [frame]).predict(frame)
    except StudyFailed:
        return np.full(len(frame), -1)


def standardised(frame):
    """With three columns or fewer, one common factor keeps the shapes."""
    rows = frame.to_numpy().astype(float)
    spreads = rows.std(axis=0)
    if frame.width <= 3:
        spreads[:] = np.sqrt((spreads**2).mean())
    return pl.DataFrame((rows - rows.mean(axis=0)) / np.where(spreads > 0, spreads, 1), schema=frame.columns)


def score(frame, truth, method, level, scale, sites=None):
    """The means over runs of the ARI and of the number of clusters."""
    results = [labels_of(frame, method, level, seed, scale, sites) for seed in range(RUNS)]
    return np.mean([(adjusted_rand_score(truth, labels), labels.max() + 1) for labels in results], axis=0)


def compare(title, sets):
    """`sets` has each one's name, rows, true labels and the peer's ARI."""
    print_header(f"{title}, no k: ARI (clusters)", "Set", "Rows", "Classes", "Exact", "Private", "Kept", "HDBSCAN 1%")
    scores = []
    for name, frame, truth, peer in sets:
        exact, n_exact = score(frame, truth, {"name": "modes"}, "exact", "none")
        private, cells = np.nan, ["", ""]
        if len(frame) >= PRIVATE_ROWS:
            private, n_private = score(frame, truth, {"name": "modes"}, "private", "none")
            cells = [f"{private:.3f} ({n_private:.1f})", f"{private / max(exact, 1e-9):.0%}"]
        scores.append((exact, private, peer))
        print_row(name, len(frame), len(set(truth)), f"{exact:.3f} ({n_exact:.1f})", *cells, f"{peer:.3f}")
    scores = np.array(scores)
    print_row("Mean", "", "", f"{scores[:, 0].mean():.3f}", "", "", f"{scores[:, 2].mean():.3f}")
    exact, private, peer = scores[~np.isnan(scores[:, 1])].mean(axis=0)
    print_row(
        "Mean of the large sets", "", "", f"{exact:.3f}", f"{private:.3f}", f"{private / exact:.0%}", f"{peer:.3f}"
    )


def shapes():
    sets = []
    for name, peer in json.loads((public_data() / "peers.json").read_text())["shapes_ari"].items():
        table = pl.read_parquet(public_data() / "suite" / f"{name}.parquet")
        sets.append((name, standardised(table.drop("label")), table["label"].to_numpy(), peer["hdbscan_1pct"]))
    compare("Shapes suite", sets)


def generated():
    sets = []
    for name, (rows, truth) in generated_shapes().items():
        frame = standardised(frame_of(rows))
        labels = HDBSCAN(max(5, len(rows) // 100), copy=True).fit_predict(frame.to_numpy())
        sets.append((name, frame, truth, adjusted_rand_score(truth, labels)))
    compare("Other sets", sets)


def blobs():
    print_header("One blob: runs that gave one cluster", "Blob", "Exact", "Private")
    for name in ("normal", "uniform", "lognormal", "exponential"):
        outcomes = {"exact": [], "private": []}
        for seed in range(RUNS):
            for shape in BLOB_SHAPES:
                frame = pl.DataFrame(getattr(np.random.default_rng(seed), name)(size=shape))
                for level in outcomes if len(frame) >= 2_000 else ["exact"]:
                    outcomes[level].append(labels_of(frame, {"name": "modes"}, level, seed, "standard").max() == 0)
        print_row(name, *(f"{sum(ones)} of {len(ones)}" for ones in outcomes.values()))


def lattices():
    print_header("Whole numbers, five sites: runs with the right number of clusters", "Set", "Exact", "Private")
    sets = [lattice_shapes(n_rows) for n_rows in LATTICE_ROWS]
    for name in sets[0]:
        outcomes = {"exact": [], "private": []}
        for rows, truth in (one[name] for one in sets):
            frame = frame_of(rows)
            sites = [frame.gather_every(5, offset) for offset in range(5)]
            for level, right in outcomes.items():
                runs = (labels_of(frame, {"name": "modes"}, level, seed, "standard", sites) for seed in range(RUNS))
                right += [labels.max() == truth.max() for labels in runs]
        print_row(name, *(f"{sum(right)} of {len(right)}" for right in outcomes.values()))


def share_right(truth, labels):
    """Each class is paired with at most one cluster, the largest overlaps first. Noise is wrong."""
    overlaps = np.zeros((truth.max() + 1, labels.max() + 2))
    np.add.at(overlaps, (truth[labels >= 0], labels[labels >= 0]), 1)
    right = 0
    while overlaps.any():
        row, column = np.unravel_index(overlaps.argmax(), overlaps.shape)
        right += overlaps[row, column]
        overlaps[row], overlaps[:, column] = 0, 0
    return right / len(truth)


def sports():
    table = pl.read_parquet(public_data() / "daily_sports_3.parquet")
    print_header("One person, three activities, exact: rows right", "Person", "modes, k = 3", "Worst run", "index")
    for (person,), rows in table.group_by("site", maintain_order=True):
        frame, truth = rows.drop("label", "site"), np.unique(rows["label"].to_numpy(), return_inverse=True)[1]
        method = {"name": "modes", "k": 3}
        shares = [share_right(truth, labels_of(frame, method, "exact", seed, "standard")) for seed in range(RUNS)]
        labels = labels_of(frame, {"name": "index"}, "exact", 0, "standard")
        index = f"{share_right(truth, labels):.2%} ({labels.max() + 1} clusters)"
        print_row(person, f"{np.mean(shares):.2%}", f"{min(shares):.2%}", index)

    methods = {"modes": {"name": "modes"}, "modes, k = 8": {"name": "modes", "k": 8}, "index": {"name": "index"}}
    print_header("Eight people, a site each, one activity, exact: ARI (clusters)", "Activity", *methods)
    for (activity,), rows in table.group_by("label", maintain_order=True):
        sites = [site.drop("label") for site in rows.partition_by("site", include_key=False)]
        frame, truth = rows.drop("label", "site"), rows["site"].to_numpy()
        scores = [score(frame, truth, method, "exact", "standard", sites) for method in methods.values()]
        print_row(activity, *(f"{ari:.3f} ({n_clusters:.1f})" for ari, n_clusters in scores))


if __name__ == "__main__":
    for table in (shapes, generated, blobs, lattices, sports):
        if table.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            table()
