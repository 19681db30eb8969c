"""How many of each cluster's rows have a value in a column."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from covey_core.base.arrays import Floats

from .significance import significance

# Arbitrary: how much clusters differ in their missing shares, as a part of the most that they could. Each is as likely.
_SPREADS = np.array([[0.002], [0.02], [0.2]])
_MOST_SHRINKAGE = 1.0  # Arbitrary: in standard errors. More helps clusters that are alike, and biases one that is not.
_GAPS_DENSITY = 2.0  # Arbitrary: how likely small missing shares are, per unit of share, against none at all.


@dataclass(frozen=True, repr=False)
class ClusterSizes:
    """Each cluster's rows."""

    rows: Floats
    noise: float


@dataclass(frozen=True, repr=False)
class Presence:
    """One column's missing values in each cluster, as they were measured."""

    sizes: ClusterSizes
    missing: Floats
    noise: float = 0.0  # Of `missing`, apart from the sizes' noise.
    size_part: float = 0.0  # The part of an error in a cluster's size that is in `missing` too.

    @classmethod
    def counted(cls, recorded: Floats, missing: Floats) -> Self:
        """The presence that exact counts show."""
        return cls(ClusterSizes(recorded + missing, 0.0), missing)

    @property
    def rows(self) -> Floats:
        return self.sizes.rows.clip(1)

    @property
    def measured_shares(self) -> Floats:
        """The missing shares without bias, so that they may lie below 0 or above 1."""
        return self.missing / self.rows

    @cached_property
    def share_errors(self) -> Floats:
        """The noise in `measured_shares`."""
        from_sizes = (self.size_part - self.measured_shares.clip(0, 1)) * self.sizes.noise
        errors: Floats = np.hypot(self.noise, from_sizes) / self.rows
        return errors

    @property
    def overall_share(self) -> float:
        return float(self.missing.sum() / self.rows.sum())

    @property
    def overall_error(self) -> float:
        return math.hypot(*self.share_errors * self.rows) / float(self.rows.sum())

    @cached_property
    def shares(self) -> Floats:
        """The best guess at each missing share, which draws on the other clusters as far as they are alike."""
        measured = self.measured_shares
        if not self.noise:
            return measured.clip(0, 1)
        if not self._has_gaps():
            return np.zeros(len(measured))
        errors = self.share_errors
        overall = min(max(self.overall_share, self.overall_error), 0.99)
        between = _SPREADS * overall * (1 - overall)
        variances = between + errors**2
        log_likelihoods = -((measured - overall) ** 2 / variances + np.log(variances)).sum(axis=1, keepdims=True) / 2
        weights = np.exp(log_likelihoods - log_likelihoods.max())
        pull = (weights * errors**2 / variances).sum(axis=0) / weights.sum() * (overall - measured)
        shares: Floats = measured + pull.clip(-_MOST_SHRINKAGE * errors, _MOST_SHRINKAGE * errors)
        return shares.clip(0, 1)

    @property
    def recorded(self) -> Floats:
        """The rows that have a value."""
        if not self.noise:
            return self.sizes.rows - self.missing
        recorded: Floats = self.sizes.rows.clip(0) * (1 - self.shares)
        return recorded

    @property
    def recorded_noise(self) -> float:
        return math.hypot(self.noise, (1 - self.size_part) * self.sizes.noise)

    def _has_gaps(self) -> bool:
        """Whether some values being missing explains the counts better than none. More noise takes less proof."""
        if (self.measured_shares > significance(len(self.missing)) * self.share_errors).any():
            return True
        error = self.overall_error
        score = max(self.overall_share, 0) / error
        return math.exp(-(score**2) / 2) / math.sqrt(2 * math.pi) / error < _GAPS_DENSITY
