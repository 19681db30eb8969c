"""How the scaled columns vary together, from one round."""

import math
from dataclasses import dataclass

import numpy as np

from covey_core.base.arrays import NUMERIC, Floats
from covey_core.disclosure.shapes import ColumnShapes
from covey_core.queries.groupings import AllRows
from covey_core.queries.query import Query
from covey_core.queries.statistics import Products

from .budget import Budget
from .scaling import Scaling
from .steps import Round, Steps

# The clipping radius of a row, in root mean square distances from the mean.
_PRIVATE_RADIUS = 1.2  # Fitted: on `studies`. The noise grows with its square.
_EXACT_RADIUS = 4  # Arbitrary: longer clips fewer rows, and leaves the others fewer digits.
# The noise in a correlation that is worth buying. Arbitrary: it is the sampling error of 10,000 rows.
_WANTED_NOISE = 0.01
# A correlation is taken to be drawn from normal distributions of these widths, in proportions that are fitted.
# Arbitrary: they span from unrelated columns to near copies.
_CORRELATION_WIDTHS = np.array([0, 0.03, 0.1, 0.3, 0.6])
_FITTING_STEPS = 20
# The share by which clipping can shrink a variance, above all that of a spike and a tail. Arbitrary: it was so large
# for a coma score.
_CLIPPING_ERROR = 0.3


@dataclass(frozen=True)
class Covariance:
    """Mean products of the scaled coordinates, (dims, dims), in which a missing value counts as 0."""

    products: Floats
    noise: float  # About its standard deviation in a correlation.

    def most_explained(self, k: int) -> float:
        """A bound on the share of the variance between k clusters, whose means span k − 1 directions."""
        variances = np.linalg.eigvalsh(self.products)[::-1]
        return round(float(variances[: k - 1].sum() / variances.sum()), 6)


def measure_covariance(
    scaling: Scaling, shapes: ColumnShapes, budget: Budget, max_budget_share: float
) -> Steps[Covariance]:
    """Ask for the sums of products. Under noise, small correlations are shrunk toward 0."""
    space = scaling.space
    radius = scaling.spread * (_PRIVATE_RADIUS if budget.private else _EXACT_RADIUS)
    statistic = Products(space=space, anchors=np.zeros((1, space.n_dims)), radius=radius)
    mean_variance = scaling.spread**2 / space.n_dims
    wanted = budget.share_for(_WANTED_NOISE * mean_variance * scaling.n_rows / radius**2) / 2
    query = Query(grouping=AllRows(), statistic=statistic, cost=budget.spend(min(wanted, max_budget_share)))
    (total,) = yield Round("measuring correlations", 0.22, [query])

    sums, noise = statistic.matrix(total)
    # Clipping has shortened the rows, and their true mean square is known. A noisy trace must not blow them up.
    per_row = scaling.spread**2 / max(np.trace(sums), scaling.n_rows * scaling.spread**2 / 2)
    products = sums * per_row
    noise *= per_row
    measured = np.maximum(products.diagonal(), 1e-9 * mean_variance)
    variances = _variances(scaling, shapes, measured, math.sqrt(2) * noise)
    deviations = np.sqrt(np.outer(variances, variances))
    correlations = _shrunk(products / deviations, noise / deviations) if noise else products / deviations
    np.fill_diagonal(correlations, 1)
    return Covariance(correlations * deviations, noise / mean_variance)


def described_variances(scaling: Scaling, shapes: ColumnShapes) -> Floats:
    """Each coordinate's variance among the rows that have it, by the columns' shapes."""
    space = scaling.space
    numeric = space.levels == NUMERIC
    unscaled = np.where(numeric, shapes.deviations[space.columns] ** 2, space.fill * (1 - space.fill))
    variances: Floats = np.nan_to_num(unscaled) * space.scale**2
    return variances


def _variances(scaling: Scaling, shapes: ColumnShapes, measured: Floats, noise: float) -> Floats:
    """Each coordinate's mean square, from the columns' shapes and the `measured` ones, weighted by their precision."""
    described = described_variances(scaling, shapes) * scaling.present
    described_errors = 2 * np.nan_to_num(shapes.errors[scaling.space.columns]) * described
    weights = described_errors**2 / (described_errors**2 + noise**2 + (_CLIPPING_ERROR * measured) ** 2)
    variances: Floats = described + weights * (measured - described)
    return variances.clip(1e-9 * measured.mean())


def _shrunk(correlations: Floats, errors: Floats) -> Floats:
    """Each noisy correlation's posterior mean, under a prior that is fitted to them all (empirical Bayes)."""
    pairs = np.triu_indices(len(correlations), 1)
    measured = correlations[pairs]
    shrunk = np.zeros(correlations.shape)
    if not len(measured):
        return shrunk
    signal = _CORRELATION_WIDTHS[:, None] ** 2
    variances = signal + errors[pairs] ** 2  # (widths, pairs)
    log_likelihoods = -(measured**2 / variances + np.log(variances)) / 2
    likelihoods = np.exp(log_likelihoods - log_likelihoods.max(axis=0)) + 1e-30
    proportions = np.ones((len(signal), 1))
    for _ in range(_FITTING_STEPS):
        memberships = proportions * likelihoods
        memberships /= memberships.sum(axis=0)
        proportions = memberships.mean(axis=1, keepdims=True)
    shrunk[pairs] = measured * (memberships * signal / variances).sum(axis=0)
    return shrunk + shrunk.T
