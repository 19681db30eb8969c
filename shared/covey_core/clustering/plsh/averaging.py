"""Join the noisy means of several Lloyd rounds into one estimate."""

from dataclasses import astuple, dataclass
from typing import Self

import numpy as np

from covey_core.base.arrays import Array, Floats, Integers
from covey_core.fitting.means import shrunk

from . import tuning

_UNKNOWN = 1e60  # The variance of a mean that no round has measured.


@dataclass(frozen=True)
class MeanEstimates:
    """Clusters' means, (clusters, dims), and the `starts` that they were first measured from."""

    starts: Floats
    means: Floats
    variances: Floats  # Per cluster: of the noise, in a coordinate that every row has.
    clipped: Floats  # Per cluster: the length that clipping took from an average row's offset.
    radii: Floats  # Per cluster: the radius of that clipping.

    @classmethod
    def unknown(cls, centers: Floats) -> Self:
        return cls(centers, centers, np.full(len(centers), _UNKNOWN), np.zeros(len(centers)), np.ones(len(centers)))

    def keeping(self, kept: Array) -> Self:
        return type(self)(*(part[kept] for part in astuple(self)))

    def after_split(self, chosen: Integers, centers: Floats) -> Self:
        """The estimates for these centres, of which the `chosen` and the last ones are new halves."""
        whole = np.setdiff1d(np.arange(len(self.means)), chosen)
        fresh = type(self).unknown(centers)
        parts = []
        for new, old in zip(astuple(fresh), astuple(self), strict=True):
            new[whole] = old[whole]
            parts.append(new)
        return type(self)(*parts)

    def joined(self, means: Floats, variances: Floats, clipped: Floats, radii: Floats, present: Floats) -> Self:
        """With one more round, weighted by its precision. Where a mean has clearly moved, earlier rounds count less."""
        by_chance = (self.variances + variances) * (1 + tuning.MOVE_ERRORS * np.sqrt(2 / len(present)))
        moved = ((((means - self.means) * present) ** 2).mean(axis=1) - by_chance).clip(0)
        stale = self.variances + moved + 1e-300
        weights = stale / (stale + variances)
        return type(self)(
            starts=self.starts,
            means=self.means + weights[:, None] * (means - self.means),
            variances=weights * variances,
            clipped=self.clipped + weights * (clipped - self.clipped),
            radii=self.radii + weights * (radii - self.radii),
        )

    def centers(self, present: Floats) -> Floats:
        """The means, drawn back toward their starts as far as the way there may be noise."""
        noise = np.sqrt(self.variances)[:, None]
        centers: Floats = self.starts + shrunk((self.means - self.starts) * present, noise) / present
        return centers

    def errors(self, present: Floats) -> Floats:
        """The standard error of each coordinate, from the noise and from what clipping takes off a skewed column."""
        biases = tuning.CLIPPING_BIAS * self.clipped / np.sqrt(len(present))
        errors: Floats = np.sqrt(self.variances[:, None] / present**2 + biases[:, None] ** 2)
        return errors
