"""Figures about clusters as wholes: their shares of the rows, their sites, their spread and their map."""

import math
from dataclasses import dataclass

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.design.study import Study

from . import summaries
from .description import Estimate, Map
from .digits import round_to, significant, step_below
from .distributions import Distribution
from .dominance import is_screened
from .quartiles import quantile_errors
from .raw import Raw

_FALSE_CELLS = 0.05  # Arbitrary: per map. More would draw thinner outskirts, and now and then rows that do not exist.


@dataclass(frozen=True, repr=False)
class RawClusterShares(Raw):
    """Each cluster's share of all rows."""

    sizes: Floats
    n_unclustered: float
    noise: float

    def publish(self, study: Study, notes: list[str]) -> list[Estimate | None]:
        min_count = study.privacy.min_rows
        counts = self.sizes
        if self.n_unclustered >= max(min_count, 2 * self.noise):
            counts = np.append(counts, self.n_unclustered)
        return summaries.shares_of(counts, 0, self.noise, min_count)[: len(self.sizes)]


@dataclass(frozen=True, repr=False)
class RawPublishedShares(Raw):
    """Each cluster's share of all rows, from published sizes. It tells nothing new, so it agrees with them in full."""

    sizes: Floats
    n_unclustered: float
    noise: float

    def publish(self, study: Study, notes: list[str]) -> list[Estimate]:
        counts = np.append(self.sizes, self.n_unclustered) if self.n_unclustered else self.sizes
        total = max(counts.sum(), 1)
        shares = counts / total
        pairs = zip(shares[: len(self.sizes)], summaries.part_errors(shares, self.noise, total), strict=False)
        return [summaries.share_estimate(share, share, error, total, coarse=False) for share, error in pairs]


@dataclass(frozen=True, repr=False)
class RawSiteShares(Raw):
    """Each site's share of each cluster."""

    sites: list[str]
    counts: Floats  # (clusters, sites)
    noise: float

    def publish(self, study: Study, notes: list[str]) -> dict[str, list[float | None]]:
        by_cluster = [summaries.shares_of(counts, 0, self.noise, study.privacy.min_rows) for counts in self.counts]
        by_site = zip(self.sites, *by_cluster, strict=True)
        return {site: [share.value if share else None for share in shares] for site, *shares in by_site}


@dataclass(frozen=True, repr=False)
class RawMedians(Raw):
    """Each group's median, from its histogram."""

    counts: Floats  # (groups, bins)
    edges: Floats
    noise: float

    def publish(self, study: Study, notes: list[str]) -> list[float | None]:
        return [self._median(counts, study) for counts in self.counts]

    def _median(self, counts: Floats, study: Study) -> float | None:
        n_rows = counts.sum()
        rank_noise = self.noise * math.sqrt(len(counts)) / 2
        if n_rows < max(2 * study.privacy.min_rows, rank_noise / summaries.MAX_SHARE_ERROR):
            return None
        distribution = Distribution.of_counts(self.edges, np.append(0, counts.cumsum()).clip(max=n_rows))
        half = np.array([0.5])
        median = float(distribution.quantiles(half)[0])
        # Rows that lie at their centre fill the first bin, and nothing beside it.
        if median < self.edges[1] and counts[1] < counts[0] / 5:
            return float(self.edges[0])
        if is_screened(study.privacy):
            return float(round_to(median, step_below(quantile_errors(distribution, half)[0])))
        return significant(median, 3)


@dataclass(frozen=True, repr=False)
class RawMap(Raw):
    """Each cluster's rows on a plane. The plane follows from the published centres."""

    counts: Floats  # (clusters, bins, bins)
    noise: float
    axes: Floats  # (2, study columns)
    centers: Floats  # (clusters, 2), in bins.

    def publish(self, study: Study, notes: list[str]) -> Map:
        counts = summaries.dense_counts(self.counts, self.noise, study.privacy.min_rows, _FALSE_CELLS)
        return Map(
            n_bins=counts.shape[1],
            axes=self.axes.tolist(),
            centers=self.centers.round(2).tolist(),
            cells=np.column_stack([*counts.nonzero(), counts[counts > 0]]).tolist(),
        )
