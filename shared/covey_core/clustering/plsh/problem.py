"""What every step of `plsh` works from, and what its search hands on."""

import math
from dataclasses import dataclass

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.base.limits import MAX_DIMENSIONS
from covey_core.design.study import Study
from covey_core.disclosure.clusters import UnpublishedClusters
from covey_core.disclosure.ranges import ColumnRanges
from covey_core.disclosure.rules import PublicPoints
from covey_core.fitting.budget import Budget
from covey_core.fitting.means import distances_from, quantile
from covey_core.fitting.ranges import find_feature_ranges
from covey_core.fitting.sampling import choose_sample
from covey_core.fitting.scaling import Scaling, fit_scaling
from covey_core.fitting.steps import Round, Steps
from covey_core.kernels.cpu.tiles import COORDINATE_LIMIT
from covey_core.queries.groupings import AllRows
from covey_core.queries.query import Query
from covey_core.queries.space import Projection, Space
from covey_core.queries.statistics import Distances

from . import tuning
from .rule import CenterRule
from .settings import PlshSettings


@dataclass(frozen=True)
class Problem:
    """A study, what is known of its rows before the search, and the budget and random numbers that the steps draw on.

    All lengths are in the scaled space, whose origin is the mean of the rows.
    """

    study: Study
    settings: PlshSettings
    ranges: ColumnRanges
    scaling: Scaling
    hashed_space: Space  # The scaled space, or a random projection of it.
    radius: float  # Offsets from the origin are clipped to it. At the exact level no row lies beyond it.
    sample: int  # One row in 2^sample makes a fair sample. 0 is all rows.
    level: tuning.LevelTuning
    budget: Budget
    rng: np.random.Generator

    @property
    def max_k(self) -> int:
        """k, or the top of its range."""
        return self.settings.ks[-1]

    @property
    def min_rows(self) -> int:
        """The fewest rows in a cluster that may be published."""
        return self.study.privacy.min_rows

    @property
    def n_runs(self) -> int:
        """The number of independent hashings at one width."""
        return self.settings.runs or self.level.runs

    def points_of(self, clusters: UnpublishedClusters) -> Floats:
        """The points of the clusters' rule, in the scaled space."""
        assert isinstance(clusters.rule, CenterRule)
        return np.array(clusters.rule.points)

    def exact_distances(self, centers: Floats, *, pooled: bool) -> Distances:
        """A histogram that spans every distance from a row to one of `centers`, at the exact level."""
        shortest = tuning.SHORTEST_DISTANCE * self.radius
        longest = tuning.LONGEST_DISTANCE * self.radius
        return distances_from(self.scaling.space, centers, shortest, longest, pooled=pooled)


@dataclass(frozen=True)
class Solution:
    """The centres that the search ends with."""

    centers: Floats  # (clusters, dimensions), in the scaled space.
    n_wanted: int = 0  # The k that was set or chosen. A whole cover has none.
    errors: Floats | float = math.nan  # The noise's standard deviation, by centre and coordinate. NaN is unknown.
    sizes: Floats | None = None  # Under noise, the rows that the last rounds gave each centre.
    lead: float | None = None  # The share of the variance by which they beat the best other optimum, on the rows.
    penalties: Floats | None = None  # Per centre, of balanced clusters.
    public: PublicPoints | None = None  # Set if the centres are screened means already.


def set_up(study: Study, settings: PlshSettings, n_rows: float, budget: Budget) -> Steps[Problem]:
    """Scale the columns, and find how far the rows reach."""
    ranges = yield from find_feature_ranges(study, n_rows, budget, refine_declared=study.scale == "standard")
    scaling = yield from fit_scaling(study, ranges, budget)
    if budget.private:
        level = tuning.PRIVATE
        radius = scaling.spread
        sample = 0
    else:
        level = tuning.EXACT
        radius = yield from _reach(scaling.space)
        sample = yield from choose_sample(ranges.n_rows, tuning.SAMPLE_ROWS, budget)
    hashed_space = scaling.space
    if n_projected := projected_dims(settings, scaling.space.n_dims):
        projection = Projection(dims=n_projected, seed=study.seed)
        hashed_space = scaling.space.replace(skip_missing=False, projection=projection)
    rng = np.random.default_rng(study.seed)
    return Problem(study, settings, ranges, scaling, hashed_space, radius, sample, level, budget, rng)


def projected_dims(settings: PlshSettings, n_dims: int) -> int:
    """The dimensions of the random projection in which wide data is hashed, or 0 for none.

    A projection keeps the distances between k clusters, but only a later round can bring its points back.
    """
    if settings.bicriteria or settings.lloyd_rounds == 0:
        return 0
    if settings.projection_dims is not None:
        return settings.projection_dims if settings.projection_dims < n_dims else 0
    enough = max(tuning.MIN_PROJECTED_DIMS, round(tuning.PROJECTED_DIMS_PER_BIT * math.log2(settings.ks[-1])))
    return enough if n_dims > tuning.MIN_PROJECTION_GAIN * enough else 0


def _reach(space: Space) -> Steps[float]:
    """A distance from the mean that no row exceeds. It bounds the optimum, and so starts the ladder."""
    origin = np.zeros((1, space.n_dims))
    longest_possible = math.sqrt(MAX_DIMENSIONS) * COORDINATE_LIMIT
    distances = distances_from(space, origin, 1e-9, longest_possible, pooled=True)
    (total,) = yield Round("measuring spread", progress=0.2, queries=[Query(grouping=AllRows(), statistic=distances)])
    return float(quantile(distances, total.values, 1.0)[0])
