"""k-means on a table so small that its rows can be their own representatives, and rounds would be all overhead."""

import math
from dataclasses import dataclass

import numpy as np

from covey_core.base.arrays import Array, Floats, Groups
from covey_core.clustering.plsh.rule import NearestCenters
from covey_core.design.study import Study
from covey_core.disclosure.clusters import UnpublishedClusters
from covey_core.disclosure.raw import RawResult
from covey_core.fitting.kmeans import WeightedPoints
from covey_core.kernels.cpu.nearest import cost_of
from covey_core.queries.space import Space
from covey_core.tasks.cluster.result import ModelFile

_MAX_WORK = 5e7  # rows × columns × k
_FAR = 1e90


@dataclass(frozen=True)
class Solution:
    centers: Floats
    labels: Groups
    cost: float
    origin: Floats
    unit: float

    def model(self, study: Study) -> ModelFile:
        ones, used = np.ones(len(self.origin)), np.arange(len(self.origin))
        space = Space.over(study, used, -_FAR * ones, _FAR * ones, self.origin, self.unit * ones)
        sizes = np.bincount(self.labels).astype(np.float64)
        findings = UnpublishedClusters(
            sizes, 0, self.centers.copy(), 0 * self.centers, NearestCenters(space, used), None, ones
        )
        return ModelFile.publish(RawResult({"clustering": findings}), study, ["local"], "none")


def solve(rows: Array, k: int, seed: int) -> Solution | None:
    """None if the rows are too many, lack values, or are too large or too small to square."""
    if rows.size * (k + 8) > _MAX_WORK:
        return None
    with np.errstate(all="ignore"):
        origin = rows.mean(axis=0, dtype=np.float64)
        offsets = rows - origin
        spread = math.sqrt(np.einsum("ij,ij", offsets, offsets) / len(rows))
    if not 1e-15 < spread < 1e15:
        return None
    unit = 2.0 ** -round(math.log2(spread))
    points, masses, labels = WeightedPoints(offsets * unit, np.ones(len(rows))).cluster(
        k, np.random.default_rng(seed), quick=True
    )
    order = np.argsort(-masses, kind="stable")
    centers, numbered = points[order[masses[order] > 0]] / unit + origin, np.argsort(order).astype(np.int32)[labels]
    return Solution(centers, numbered, cost_of(rows, centers, numbered), origin, unit)
