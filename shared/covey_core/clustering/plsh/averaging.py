"""Join the noisy means of several Lloyd rounds into one estimate."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from covey_core.base.arrays import Floats

from . import tuning


@dataclass(frozen=True)
class MeanEstimates:
    """Clusters' means, (clusters, dims). The other arrays have an entry per cluster."""

    means: Floats
    variances: Floats  # Of the noise, in a coordinate that every row has.
    clipped: Floats  # The length that clipping took from an average row's offset.
    sizes: Floats

    def joined(self, later: Self) -> Self:
        """The two, weighted by their precision. Where a mean has clearly moved since, the earlier one counts less."""
        n_dims = self.means.shape[1]
        by_chance = (self.variances + later.variances) * (1 + tuning.MOVE_ERRORS * np.sqrt(2 / n_dims))
        moved = (((later.means - self.means) ** 2).mean(axis=1) - by_chance).clip(0)
        stale = self.variances + moved
        weights = (stale + 1e-300) / (stale + later.variances + 1e-300)
        return type(self)(
            means=self.means + weights[:, None] * (later.means - self.means),
            variances=weights * later.variances,
            clipped=self.clipped + weights * (later.clipped - self.clipped),
            sizes=self.sizes + weights * (later.sizes - self.sizes),
        )

    def errors(self, present: Floats) -> Floats:
        """The standard error of each coordinate, from the noise and from what clipping takes off a skewed column."""
        biases = tuning.CLIPPING_BIAS * self.clipped / np.sqrt(self.means.shape[1])
        errors: Floats = np.sqrt(self.variances[:, None] / present**2 + biases[:, None] ** 2)
        return errors
