"""Strays: a cluster's rows that miss its fingerprint in a few columns. The more columns, the more rows do."""

import numpy as np

from covey_core.base.arrays import Array, Floats
from covey_core.kernels.cpu.fingerprints import MISSING

from . import tuning
from .fingerprints import Candidates
from .summary import PrimarySummary


def without_strays(summary: PrimarySummary, candidates: Candidates) -> Candidates:
    """The candidates, less those that are only a more frequent one's strays.

    Such a fingerprint differs from the other in few columns, and is far rarer or differs only across dips.
    """
    fingerprints = candidates.fingerprints
    counts = candidates.counts
    n_informative = summary.informative.sum()
    kept: list[int] = []
    for number, fingerprint in enumerate(fingerprints):
        n_differences, only_across_dips = _differences(summary, fingerprint, fingerprints[kept])
        far_rarer = counts[kept] >= tuning.FAR_RARER * counts[number]
        few_if_as_common = np.where(only_across_dips, n_informative // tuning.DIP_STRAYS_ONE_IN, 0)
        few = np.where(far_rarer, n_informative // tuning.RARE_STRAYS_ONE_IN, few_if_as_common)
        if (n_differences > few).all():
            kept.append(number)
    return candidates[kept]


def _differences(summary: PrimarySummary, fingerprint: Array, others: Array) -> tuple[Array, Array]:
    """For each of the others, in how many columns it differs, and whether only a dip lies between in all of those."""
    lower = np.minimum(others, fingerprint)
    upper = np.maximum(others, fingerprint)
    differs = (lower != upper) & (upper != MISSING)
    across_a_dip = (upper - lower == 1) & summary.touches_next[np.arange(len(fingerprint)), lower]
    return differs.sum(axis=1), (across_a_dip | ~differs).all(axis=1)


def has_close_rival(candidates: Candidates, tolerance: int) -> Array:
    """Per candidate, whether a more frequent one would take its rows if it were gone."""
    fingerprints = candidates.fingerprints
    close = np.zeros(len(fingerprints), bool)
    for number, fingerprint in enumerate(fingerprints):
        earlier = fingerprints[:number]
        differs = (earlier != fingerprint) & (np.maximum(earlier, fingerprint) != MISSING)
        close[number] = (differs.sum(axis=1) <= tolerance).any()
    return close


def automatic_tolerance(summary: PrimarySummary, candidates: Candidates) -> int:
    """In how many columns a row may stray: as many as keep every cluster nearly free of background, within limits."""
    n_columns = candidates.fingerprints.shape[1]
    most = n_columns // tuning.MAX_TOLERANCE_ONE_IN
    let_in = chances_of_misses(summary.match_chances(candidates.fingerprints), most).cumsum(axis=1)
    background_share = max(summary.n_background_rows / summary.n_rows, tuning.MIN_BACKGROUND_SHARE)
    cluster_shares = candidates.counts / candidates.counts.sum()
    impurities = let_in * background_share / cluster_shares[:, None]  # (fingerprints, tolerances from 0)
    n_pure_tolerances = int((impurities.max(axis=0) <= tuning.MAX_IMPURITY).sum())
    return max(n_pure_tolerances - 1, n_columns // tuning.MIN_TOLERANCE_ONE_IN)


def chances_of_misses(match_chances: Floats, most: int) -> Floats:
    """For each fingerprint, the chances that a row misses it in exactly 0, 1, ..., `most` columns.

    `match_chances` is (fingerprints, columns), and the columns are taken to be independent.
    """
    chances = np.zeros((len(match_chances), most + 1))
    chances[:, 0] = 1
    for match in match_chances.T:
        one_more_miss = chances[:, :-1] * (1 - match[:, None])
        chances *= match[:, None]
        chances[:, 1:] += one_more_miss
    return chances
