"""Made-up rows with the measured distribution of each column, and the measured correlations between columns."""

import numpy as np

from covey_core.base.arrays import NUMERIC, Array, Floats
from covey_core.disclosure.shapes import RANKS, ColumnShapes

from .covariance import Covariance
from .scaling import Scaling

# How often one draw decides a row's gaps in a column, and not the column's own. Tests are ordered in panels, so their
# gaps mostly come together. Fitted: on `studies`.
_SHARED_GAPS = 0.8
# Turns of imposing the correlations and then the distributions, each of which disturbs the other a little.
# Arbitrary: later turns change next to nothing.
_TURNS = 3
_LEAST_VARIANCE = 1e-3  # Of a direction, among standardised columns. Noise can make one seem to have less than none.
_DIGITS = 6  # Fewer than a linear algebra library could change in a replay.


def draw_rows(
    scaling: Scaling, shapes: ColumnShapes, covariance: Covariance, n_rows: int, rng: np.random.Generator
) -> tuple[Floats, Array]:
    """Complete points in the scaled space, (rows, dims), and which of their coordinates count as recorded.

    Points are drawn from a normal distribution, and each column's values are then replaced, in their order, by that
    column's quantiles (Iman and Conover, 1982). So a score with a spike and a tail keeps both.
    """
    recorded = _recorded(scaling, n_rows, rng)
    weights = recorded.astype(np.float64)
    together = np.einsum("ri,rj->ij", weights, weights).clip(1) / n_rows
    covariances = covariance.products / together
    deviations = np.sqrt(covariances.diagonal())
    correlations = (covariances / np.outer(deviations, deviations)).clip(-1, 1)
    root = _power(correlations, 0.5)

    quantiles = _quantiles(scaling, shapes, deviations, n_rows)
    spreads = quantiles.std(axis=1, keepdims=True).clip(1e-30)
    columns = rng.normal(size=quantiles.shape)
    for _ in range(_TURNS):
        whitening = _power(np.einsum("ir,jr->ij", columns, columns) / n_rows, -0.5)
        mixed = np.einsum("ij,jr->ir", np.einsum("ik,kj->ij", root, whitening), columns)
        np.put_along_axis(columns, mixed.argsort(axis=1), quantiles / spreads, axis=1)
    return (columns * spreads).T, recorded


def _recorded(scaling: Scaling, n_rows: int, rng: np.random.Generator) -> Array:
    """Per row and coordinate, whether it has a value. A feature's levels are missing together."""
    _, feature_of = np.unique(scaling.space.columns, return_inverse=True)
    shape = n_rows, feature_of.max() + 1
    draws = np.where(rng.random(shape) < _SHARED_GAPS, rng.random((n_rows, 1)), rng.random(shape))
    recorded: Array = draws[:, feature_of] < scaling.present
    return recorded


def _quantiles(scaling: Scaling, shapes: ColumnShapes, deviations: Floats, n_rows: int) -> Floats:
    """Each coordinate's values at evenly spaced ranks, (dims, rows), around a mean of 0."""
    space = scaling.space
    ranks = (np.arange(n_rows) + 0.5) / n_rows
    quantiles = np.empty((space.n_dims, n_rows))
    for axis, column in enumerate(space.columns):
        if space.levels[axis] == NUMERIC:
            values = np.interp(ranks, RANKS, shapes.quantiles[column]).clip(space.low[axis], space.high[axis])
            quantiles[axis] = (values - values.mean()) * deviations[axis] / max(values.std(), 1e-300)
        else:
            has_level = ranks > 1 - space.fill[axis]
            quantiles[axis] = (has_level - has_level.mean()) * space.scale[axis]
    return quantiles


def _power(matrix: Floats, exponent: float) -> Floats:
    """A power of a symmetric matrix."""
    variances, directions = np.linalg.eigh(matrix)
    weighted = directions * variances.clip(_LEAST_VARIANCE) ** exponent
    power: Floats = np.einsum("ik,jk->ij", weighted, directions)
    return power.round(_DIGITS)
