"""Points that stand in for the rows, drawn from each cluster's part of the histograms."""

import math
from dataclasses import dataclass

import numpy as np

from covey_core.base.arrays import Array, Floats, Groups, Integers
from covey_core.columns.encoding import FeatureEncoding
from covey_core.disclosure.means import Profiles
from covey_core.kernels.cpu.fingerprints import MISSING, match_fingerprints
from covey_core.queries.grid import Grid
from covey_core.queries.groupings import FingerprintList

from . import tuning

_TINY = 1e-9


@dataclass(frozen=True)
class StandIn:
    """Points in some of the method's columns, which the rule labels as it does the rows."""

    columns: Integers
    tolerance: int  # The rule's, in proportion to these columns.
    half_bins: Integers  # (columns, points)
    labels: Groups  # -1 is noise.
    weights: Floats  # The rows that each point stands for.


def draw_stand_in(
    encoding: FeatureEncoding, rule: FingerprintList, groups: Profiles, counts: Floats, rng: np.random.Generator
) -> StandIn:
    """The same number of points for each of the rule's groups, less those that the rule puts in another.

    `counts` is the histograms, as (columns, bins). The groups share each bin by how likely they are to lie there.
    """
    columns = _telling_columns(rule)
    tolerance = math.ceil(rule.tolerance * len(columns) / rule.fingerprints.shape[1])
    n_each = max(tuning.STAND_IN_POINTS // rule.n_groups, tuning.FEWEST_STAND_IN_POINTS)
    grid = rule.primaries.grid
    sizes = groups.sizes.values[:, 0].clip(0)
    half_bins = np.empty((len(columns), rule.n_groups * n_each), np.int64)
    for drawn, column in zip(half_bins, columns, strict=True):
        claims = sizes.clip(1)[:, None] * _likelihoods(encoding, grid, column, groups)
        ids = rule.fingerprints[:, column, None]
        claims[:-1] *= np.where((ids == rule.primaries.ids[column]) | (ids == MISSING), 1, _TINY)
        masses = counts[column].clip(_TINY).repeat(2) * claims / claims.sum(axis=0)
        drawn[:] = _drawn(masses, n_each, rng)

    ids = np.take_along_axis(rule.primaries.ids[columns], half_bins, axis=1)
    labels = matched(ids, rule.fingerprints[:, columns], tolerance)
    drawn_for = np.arange(rule.n_groups).repeat(n_each)
    kept = labels % rule.n_groups == drawn_for  # The last group is the noise.
    n_kept = np.bincount(drawn_for[kept], minlength=rule.n_groups)
    weights = sizes / n_kept.clip(1)
    return StandIn(columns, tolerance, half_bins[:, kept], labels[kept], weights[drawn_for[kept]])


def matched(ids: Array, fingerprints: Array, tolerance: int) -> Groups:
    """Each point's fingerprint as a rule would match it, or -1. `ids` is (columns, points)."""
    labels = np.empty(ids.shape[1], np.int32)
    match_fingerprints(np.ascontiguousarray(ids), np.array(fingerprints, order="C"), tolerance, labels)
    return np.where(labels < len(fingerprints), labels, -1)


def _telling_columns(rule: FingerprintList) -> Integers:
    """A few columns, those with most primary clusters, and any more that it takes to tell the fingerprints apart."""
    most_first = np.argsort(-rule.primaries.per_column, kind="stable")
    chosen = []
    kinds = np.zeros(len(rule.fingerprints), np.int64)  # Equal for fingerprints that the chosen columns confuse.
    for rank, column in enumerate(most_first):
        among_first = rank < tuning.REHEARSED_COLUMNS
        if not among_first and kinds.max() + 1 == len(kinds):
            break
        _, finer = np.unique(256 * kinds + rule.fingerprints[:, column], return_inverse=True)
        if among_first or finer.max() > kinds.max():
            chosen.append(column)
            kinds = finer
    return np.sort(chosen)


def _likelihoods(encoding: FeatureEncoding, grid: Grid, column: int, groups: Profiles) -> Floats:
    """As (groups, half bins), the share of each group's rows there, by its mean and variance or its levels' shares."""
    feature = grid.columns[column]
    if not encoding.numeric[feature]:
        shares = np.nan_to_num(groups.means[:, encoding.levels_of(feature)]).repeat(2, axis=1)
        return np.pad(shares, [(0, 0), (0, grid.n_bins - shares.shape[1])]) + _TINY
    start = encoding.starts[feature]
    means = np.ldexp(groups.means[:, start, None], -grid.exponent[column]) - grid.first[column]
    variances = 1 + np.ldexp(groups.variances[:, start, None], -2 * grid.exponent[column])
    bells = np.exp(-((np.arange(grid.n_bins) + 0.5 - means) ** 2) / (2 * variances)) / np.sqrt(2 * np.pi * variances)
    known: Floats = np.nan_to_num(bells, nan=1 / grid.n_bins)  # A group whose mean is hidden may lie anywhere.
    return known + _TINY


def _drawn(masses: Floats, n_each: int, rng: np.random.Generator) -> Integers:
    """So many bins for each group, one group after another, in proportion to its masses, as (groups, bins)."""
    ranks = (rng.permutation(n_each) + 0.5) / n_each
    return np.concatenate([np.searchsorted(below, below[-1] * ranks) for below in masses.cumsum(axis=1)])
