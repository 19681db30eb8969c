"""k-means on the rows themselves. On a small table, hashing and rounds of queries would be all overhead."""

import math
from dataclasses import dataclass

import numpy as np

from covey_core.base.arrays import Array, Floats, Groups
from covey_core.clustering.plsh.rule import NearestCenters
from covey_core.design.study import Study
from covey_core.disclosure.clusters import UnpublishedClusters
from covey_core.disclosure.raw import RawResult
from covey_core.fitting.kmeans import WeightedPoints, heaviest_first
from covey_core.kernels.cpu.nearest import cost_of
from covey_core.queries.space import Space
from covey_core.tasks.cluster.result import ModelFile

# A table is small if rows × columns × (k + _PASS_OVERHEAD) is at most _MAX_WORK. A pass over the rows has other work,
# which counts as so many more centres. Arbitrary: higher suits easy tables, and lower those that settle slowly.
_MAX_WORK = 5e7
_PASS_OVERHEAD = 8
# The spreads whose squares, and whose scale in a model, are far from overflow and underflow.
MIN_SPREAD = 1e-15
MAX_SPREAD = 1e15
_NO_CLIPPING = 1e90  # A distance from the mean that no value reaches.


@dataclass(frozen=True)
class DirectFit:
    """The clusters of the rows, largest first. Distances were taken between (row − `origin`) × `unit`."""

    centers: Floats  # (clusters, columns), in the data's units.
    labels: Groups
    cost: float
    origin: Floats
    unit: float

    def model_file(self, study: Study) -> ModelFile:
        """The model that `study` would have published, had it found these clusters."""
        columns = np.arange(len(self.origin))
        ones = np.ones(len(columns))
        low = self.origin - _NO_CLIPPING
        high = self.origin + _NO_CLIPPING
        space = Space.over(study, columns, low, high, fill=self.origin, scale=self.unit * ones)
        clusters = UnpublishedClusters(
            sizes=np.bincount(self.labels).astype(np.float64),
            size_error=0,
            centers=self.centers.copy(),
            center_errors=np.zeros(self.centers.shape),
            rule=NearestCenters(space, columns),
            ranges=None,
            scale=ones,
            notes=["k-means ran on the rows themselves, and so without the product LSH that the methods name."],
        )
        return ModelFile.publish(RawResult({"clustering": clusters}), study, ["local"], "none")


def is_small(rows: Array, k: int) -> bool:
    """Whether clustering the rows directly is likely to be quicker than PLSH."""
    return rows.size * (k + _PASS_OVERHEAD) <= _MAX_WORK


def fit(rows: Array, k: int, seed: int) -> DirectFit | None:
    """At most k clusters, by k-means++ and Lloyd's algorithm.

    None if a value is missing, or if the rows' spread, their root mean square distance from the mean, is out of range.
    """
    with np.errstate(all="ignore"):  # NaN and overflow show in the spread.
        origin = rows.mean(axis=0, dtype=np.float64)
        offsets = rows - origin
        spread = math.sqrt(np.einsum("ij,ij", offsets, offsets) / len(rows))
    if not MIN_SPREAD < spread < MAX_SPREAD:
        return None

    unit = 2.0 ** -round(math.log2(spread))  # A power of two brings the rows near 1, and rounds nothing.
    points = WeightedPoints(offsets * unit, np.ones(len(rows)))
    found_centers, sizes, found_labels = points.cluster(k, np.random.default_rng(seed), quick=True)

    order = heaviest_first(sizes)
    new_numbers = np.zeros(len(sizes), np.int32)
    new_numbers[order] = np.arange(len(order))
    centers = found_centers[order] / unit + origin
    labels = new_numbers[found_labels]
    return DirectFit(centers, labels, cost_of(rows, centers, labels), origin, unit)


def fit_equal_rows(rows: Array) -> DirectFit:
    """The one cluster of rows that are all equal, and so have no spread to scale by."""
    origin = rows[0].astype(np.float64)
    return DirectFit(np.array([origin]), np.zeros(len(rows), np.int32), 0.0, origin, unit=1.0)
