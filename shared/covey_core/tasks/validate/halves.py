"""Two halves of the features, for telling clusters from cuts through features that have nothing to do with each other.

A rule cuts any rows into groups whose means point toward its centres, so those means prove little. But if each half of
the features picks a row's nearest centre by itself, the two agree beyond chance only where features go together. With
independent columns the expected κ is 0, whatever each column's distribution and gaps, so no null has to be simulated.
"""

import math

import numpy as np

from covey_core.base.arrays import Array
from covey_core.queries.groupings import Nearest

from .estimates import BEYOND_CHANCE, clearness
from .reference import Reference

# A feature takes part if the clusters explain this share of its variance. Arbitrary: weaker ones add mostly noise.
_LEAST_EXPLAINED = 0.01
# The centres imply that the halves go together from this correlation up, beyond twice its sampling error.
# Arbitrary: it is the usual bar for a small one.
_LEAST_CORRELATION = 0.1
# Errors in the centres that could hide this share of a feature's variance leave open what the clusters rest on.
# Arbitrary: more lets rougher models pass as resting on one column.
_MOST_HIDDEN = 0.05
# The largest clusters and the columns that differ most. Arbitrary: the work grows with the columns and with the
# square of the clusters, and more would add little.
_MOST_CLUSTERS = 24
_MOST_COLUMNS = 100
# Derived: along any direction, unrelated features have a variance of 1, and the clusters cannot explain more.
_MOST_WITHOUT_RELATION = 1.0


def by_both_halves(reference: Reference) -> Nearest | None:
    """A group for each pair of clusters: the nearest in one half of the features, and the nearest in the other.

    None if there is nothing to check, or there are not two features in which the clusters differ.
    """
    first, second, _ = _split(reference, np.ones(len(reference.encoding.names), bool))
    if not second or needs_no_relation(reference):
        return None
    points = np.nan_to_num(reference.points[:_MOST_CLUSTERS])
    # A squared distance is the sum of the two halves', so the nearest of all pairs is the nearest in each half.
    pairs = np.hstack([points[:, first].repeat(len(points), axis=0), np.tile(points[:, second], (len(points), 1))])
    return Nearest(space=reference.space(np.array(first + second)), centers=pairs)


def _split(reference: Reference, among: Array) -> tuple[list[int], list[int], float]:
    """Two halves of these features as study columns, and the correlation that the centres imply between them."""
    weights = reference.sizes / reference.sizes.sum()
    contrasts = np.sqrt(weights)[:, None] * np.nan_to_num(reference.points)
    explained = reference.per_feature((contrasts**2).sum(axis=0))
    features = np.flatnonzero(among & (explained >= _LEAST_EXPLAINED))
    strongest = features[np.argsort(-explained[features], kind="stable")]

    halves: tuple[list[int], list[int]] = [], []
    patterns = np.zeros((2, len(weights), len(weights)))  # Per half: the products of its centres.
    for feature in strongest:
        columns = reference.used[reference.encoding.feature_of[reference.used] == feature]
        pattern = np.einsum("cj,dj->cd", contrasts[:, columns], contrasts[:, columns])
        half = int((patterns * pattern).sum(axis=(1, 2)).argmin())  # Away from the features that it is most like.
        halves[half].extend(columns.tolist())
        patterns[half] += pattern
        if all(halves) and sum(map(len, halves)) >= _MOST_COLUMNS:
            break
    return *halves, math.sqrt(max((patterns[0] * patterns[1]).sum(), 0))


def shows_related_features(reference: Reference) -> bool:
    """Whether the frozen centres lie further apart than any rule could put them among unrelated features."""
    recorded = np.nan_to_num(reference.recorded, nan=1)[:, reference.encoding.feature_of]
    weights = recorded * reference.sizes[:, None] / reference.sizes.sum()
    contrasts = np.sqrt(weights) * np.nan_to_num(reference.points)
    explained = np.linalg.eigvalsh(np.einsum("cj,dj->cd", contrasts, contrasts))[-1]
    by_errors = np.nansum(weights * reference.frozen.errors**2) / len(weights)
    return bool(explained - by_errors > _MOST_WITHOUT_RELATION)


def needs_no_relation(reference: Reference) -> bool:
    """Whether the clusters surely rest on one feature, or are the combinations of unrelated features' groups."""
    differs = _differs(reference)
    if not differs.any():
        return False
    *_, correlation = _split(reference, differs)
    weights = reference.sizes / reference.sizes.sum()
    errors = reference.per_feature((weights[:, None] * reference.frozen.errors**2).sum(axis=0))
    hidden = np.median(errors[errors > 0]) / len(weights) * (math.sqrt(len(weights) - 1) + BEYOND_CHANCE) ** 2
    return bool(correlation < _LEAST_CORRELATION + 2 / math.sqrt(reference.sizes.sum()) and hidden < _MOST_HIDDEN)


def _differs(reference: Reference) -> Array:
    """Per feature, whether the frozen centres differ by more than their errors."""
    frozen = reference.frozen
    ratios = frozen.values / frozen.errors.clip(1e-9)
    chi_squared = reference.per_feature((ratios**2).sum(axis=0) / reference.redundancy)
    freedom = (len(reference.sizes) - 1) * (reference.encoding.n_levels - 1).clip(1)
    return clearness(chi_squared, freedom) > BEYOND_CHANCE
