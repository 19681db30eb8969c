"""Each cluster's expected Jaccard overlap with a rerun's, by rehearsing the method's decisions. That costs no budget.

A rehearsal redraws the histograms with their sampling error and noise, finds their primary clusters, and labels the
stand-in's points by the fingerprints that are then frequent.
"""

from dataclasses import dataclass, replace

import numpy as np

from covey_core.base.arrays import Array, Floats, Groups
from covey_core.fitting.overlap import jaccard_overlaps
from covey_core.kernels.cpu.fingerprints import GAP, MISSING

from . import tuning
from .densities import BinDensities
from .fingerprints import Candidates
from .primary import find_runs
from .settings import IndexSettings
from .stand_in import StandIn, matched
from .strays import without_strays
from .summary import summarise


@dataclass(frozen=True)
class Rehearsal:
    """A study's histograms in the stand-in's columns, and what it found in them."""

    densities: BinDensities
    candidates: Candidates
    settings: IndexSettings
    min_count: int
    stand_in: StandIn
    seed: int

    def reproducibility(self, more_rows: float = 1, less_noise: float = 1) -> Floats:
        """Per cluster, as it is or with so many times the rows, and the noise divided by so much."""
        rng = np.random.default_rng(self.seed)
        n_clusters = len(self.candidates.counts)
        if not len(self.stand_in.labels):
            return np.full(n_clusters, np.nan)
        n_reruns = tuning.REHEARSALS if more_rows == less_noise == 1 else tuning.ADVICE_REHEARSALS
        reruns = [self._rerun(more_rows, less_noise, rng) for _ in range(n_reruns)]
        overlaps = [jaccard_overlaps(self.stand_in.labels, one, n_clusters, self.stand_in.weights) for one in reruns]
        means: Floats = np.mean(overlaps, axis=0)
        return means

    def _rerun(self, more_rows: float, less_noise: float, rng: np.random.Generator) -> Groups:
        """The labels that one more study would give the points."""
        noise = self.densities.noise / less_noise
        densities = replace(
            self.densities,
            counts=_redrawn(more_rows * self.densities.counts, noise, rng),
            noise=noise,
            n_rows=more_rows * self.densities.n_rows,
        )
        min_density = self.settings.min_density and more_rows * self.settings.min_density
        summary = summarise(densities, find_runs(densities, min_density, self.min_count))
        ids = np.take_along_axis(summary.primaries.ids, self.stand_in.half_bins, axis=1)
        ids[summary.n_ids == 0] = MISSING

        found = self._frequent(ids, more_rows, less_noise, rng)
        fingerprints = without_strays(summary, found).fingerprints
        return matched(ids, fingerprints, self.stand_in.tolerance)

    def _frequent(self, ids: Array, more_rows: float, less_noise: float, rng: np.random.Generator) -> Candidates:
        """The points' fingerprints whose redrawn counts would pass the bars that the study's own had to."""
        whole = (ids != GAP).all(axis=0)
        listed = np.ascontiguousarray(ids[:, whole].T).view(f"V{len(ids)}")[:, 0]
        distinct, which = np.unique(listed, return_inverse=True)
        # A row that lacks a key column is in no slot, so the study's counts fall short of its clusters' sizes.
        n_clustered = self.stand_in.weights[self.stand_in.labels >= 0].sum()
        share_counted = min(self.candidates.counts.sum() / max(n_clustered, 1), 1)
        sizes: Array = np.bincount(which, self.stand_in.weights[whole], len(distinct))
        counts = _redrawn(more_rows * share_counted * sizes, self.candidates.noise / less_noise, rng)

        fewest = self.settings.min_cluster_size or tuning.MIN_SHARE_OF_LARGEST * counts.max(initial=0)
        frequent = np.flatnonzero(counts >= max(fewest, self.min_count, self.candidates.noise_floor / less_noise))
        fullest = frequent[np.argsort(-counts[frequent], kind="stable")]
        return Candidates(distinct[fullest].view(np.uint8).reshape(len(fullest), len(ids)), counts[fullest])


def _redrawn(counts: Floats, noise: float, rng: np.random.Generator) -> Floats:
    redrawn: Floats = rng.poisson(counts) + rng.normal(0, noise, counts.shape)
    return redrawn
