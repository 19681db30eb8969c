"""Choose the radii that offsets are clipped to under noise. A long radius adds noise, and a short one adds bias."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.queries.statistics import Distances, Total

from . import tuning


@dataclass(frozen=True)
class RowDistances:
    """How far rows lie from their centres: a histogram's upper `edges`, and the proportion of the rows in each bin."""

    edges: Floats
    shares: Floats

    @classmethod
    def guessed(cls, typical: float) -> Self:
        """A bell around this distance, for use until a histogram has been measured."""
        octaves = np.array(tuning.GUESSED_OCTAVES)
        heights = np.exp(-tuning.GUESS_PRECISION * octaves**2)
        return cls(typical * 2**octaves, heights / heights.sum())

    def updated(self, distances: Distances, total: Total, n_rows: float) -> Self:
        """The measured histogram, if enough of it stands out from the noise, and else this one."""
        counts = total.values[0]
        clear = np.where(counts > tuning.CLEAR_BIN * total.noise, counts, 0)
        if clear.sum() > tuning.CLEAR_ROWS_SHARE * n_rows:
            return type(self)(distances.upper_edges, clear / clear.sum())
        return self

    @property
    def typical(self) -> float:
        """The mean distance."""
        return max(float(self.edges @ self.shares), 1e-9)

    @property
    def mean_square(self) -> float:
        return tuning.MIDDLE_OF_BIN * float(self.edges**2 @ self.shares)

    def surviving(self, radii: Floats) -> Floats:
        """Per radius, the proportion of an average offset's length that survives clipping. It is never 0."""
        shares: Floats = np.minimum(self.edges, radii[:, None]) @ self.shares / self.typical
        return shares.clip(1e-3)

    def best_radii(self, noise: Floats) -> Floats:
        """Per centre, the radius at which the noise and the bias from clipping add up to least.

        `noise` is the error of each centre's mean, per unit of radius.
        """
        surviving = self.surviving(self.edges)
        variances = (noise[:, None] * self.edges / surviving) ** 2  # (centres, edges)
        biases = (1 - surviving) * self.typical
        best = self.edges[(variances + tuning.BIAS_WEIGHT * biases**2).argmin(axis=1)]
        # The histogram misses a few far rows, so reach further where the noise is negligible anyway.
        harmless = tuning.NEGLIGIBLE_ERROR * self.typical / noise
        radii: Floats = np.maximum(best, harmless)
        return radii
