"""Figures about clusters as wholes: their shares of the rows, their sites, their spread and their map."""

from dataclasses import dataclass

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.design.study import Study

from . import summaries
from .description import Estimate, Map
from .digits import round_to, significant, step_below
from .dominance import is_screened
from .raw import Raw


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
        median = summaries.quantile_of(counts, self.edges, 0.5, self.noise, study.privacy.min_rows)
        if not median:
            return median
        if is_screened(study.privacy):
            return float(round_to(median, step_below(summaries.quantile_error(counts, self.edges, 0.5))))
        return significant(median, 3)


@dataclass(frozen=True, repr=False)
class RawMap(Raw):
    """Each cluster's rows on a plane. The plane follows from the published centres."""

    counts: Floats  # (clusters, bins, bins)
    noise: float
    axes: Floats  # (2, study columns)
    centers: Floats  # (clusters, 2), in bins.

    def publish(self, study: Study, notes: list[str]) -> Map:
        counts = summaries.dense_counts(self.counts, self.noise, study.privacy.min_rows)
        return Map(
            n_bins=counts.shape[1],
            axes=self.axes.tolist(),
            centers=self.centers.round(2).tolist(),
            cells=np.column_stack([*counts.nonzero(), counts[counts > 0]]).tolist(),
        )
