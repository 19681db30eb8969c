"""Each cluster's expected Jaccard overlap with a rerun's, from how closely the joining's decisions were taken.

A rerun can differ in three ways. It may join across a boundary that was kept, it may keep one that was joined across,
and its cells put a kept boundary in another place. The three are taken to be independent, so their overlaps multiply.
"""

import numpy as np

from covey_core.base.arrays import Floats, Integers
from covey_core.fitting.boundaries import Boundaries

from . import tuning
from .joining import Join
from .ties import tie_strengths, valley_evidence


class Decisions:
    """The boundaries that the joining kept, and those that it joined across. `k` is the study's, if it sets one."""

    def __init__(self, boundaries: Boundaries, joins: list[Join], k: int | None) -> None:
        self._k = k
        self._kept = boundaries
        self._sizes = boundaries.sizes.clip(1)
        self._joins = joins
        self._joined_parts: Integers = boundaries.parts[[join.cell for join in joins]]
        doubts = tuning.SURE_CONTACT_ERRORS * np.sqrt(boundaries.contact_noise_variances)
        self._contacts = (boundaries.verdicts.contact - doubts).clip(0)

    def reproducibility(self, more_rows: float = 1, less_noise: float = 1) -> Floats:
        """Per cluster, as it is or with so many times the rows, and the noise divided by so much."""
        gains = self._gains(more_rows, less_noise)
        usual_gain = float(np.median(gains)) if len(gains) else more_rows**0.5
        overlaps = self._after_merging(gains) * self._after_splitting(usual_gain) * self._after_wandering()
        return overlaps[self._kept.sizes > 0]

    def _gains(self, more_rows: float, less_noise: float) -> Floats:
        """Per kept boundary, the factor by which the relative error of its densities would fall."""
        sampling = np.maximum(self._kept.verdicts.peak, self._kept.verdicts.contact).clip(1)
        noise = self._kept.contact_noise_variances
        gains: Floats = more_rows * np.sqrt((sampling + noise) / (more_rows * sampling + noise / less_noise**2))
        return gains

    def _after_merging(self, gains: Floats) -> Floats:
        """Per part, the overlap that is left by the chance of joining each of its neighbours."""
        chances = self._merging_chances(gains)
        sizes = self._sizes[self._kept.pairs]
        losses = chances[:, None] * sizes[:, ::-1] / sizes.sum(axis=1, keepdims=True)
        return self._product_per_part(self._kept.pairs, 1 - losses)

    def _merging_chances(self, gains: Floats) -> Floats:
        kept = self._kept
        evidence = valley_evidence(kept)
        # Only the evidence that chance alone does not give would grow with the rows.
        growth = (evidence - tuning.CHANCE_EVIDENCE).clip(0) * (gains - 1)
        if self._k:  # It would be crossed in place of the weakest tie that was.
            weakest_joined = min((join.tie for join in self._joins), default=np.inf)
            odds = tuning.SWAP_ODDS * tie_strengths(kept) / weakest_joined
            by_ties = odds / (odds + np.where(growth > 0, gains, 1))
            chances: Floats = np.maximum(by_ties, tuning.VALLEYLESS_SWAPS * _logistic(-evidence - growth))
            return chances
        rows_per_cell = (self._sizes / kept.cells_per_part)[kept.pairs].min(axis=1)
        touching: Floats = self._contacts / (self._contacts + tuning.TOUCHING_CONTACT * rows_per_cell)
        return touching * _logistic(-evidence - growth)

    def _after_splitting(self, gain: float) -> Floats:
        """Per part, the overlap that is left by the chance of undoing each of the joins that made it."""
        evidence, bars, sizes = np.array([(j.evidence, j.bar, j.smaller_size) for j in self._joins]).reshape(-1, 3).T
        if self._k:  # It would be kept in place of the weakest valley that was.
            bars = np.maximum(bars, valley_evidence(self._kept).min(initial=np.inf))
            chances = _logistic(_tempered(evidence) - _tempered(bars))
        else:
            chances = _logistic((evidence - bars + tuning.SPLITTING_LEAD) / tuning.SPLITTING_SPREAD)
        # A small piece has many other neighbours and later rounds in which to be joined after all.
        shares_of_half = (2 * sizes / self._sizes[self._joined_parts]).clip(max=1)
        losses = chances / gain * shares_of_half**tuning.SPLITTING_POWER / 2
        return self._product_per_part(self._joined_parts, 1 - losses)

    def _after_wandering(self) -> Floats:
        """Per part, the overlap that is left when the rows near its boundaries change sides."""
        widths = tuning.WANDER * (1 + _logistic(-valley_evidence(self._kept)) if self._k else 1)
        moved = np.bincount(self._kept.pairs.ravel(), (widths * self._contacts).repeat(2), len(self._sizes))
        overlaps: Floats = self._sizes / (self._sizes + moved)
        return overlaps

    def _product_per_part(self, parts: Integers, factors: Floats) -> Floats:
        products = np.ones(len(self._sizes))
        np.multiply.at(products, parts, factors)
        return products


def _logistic(scores: Floats) -> Floats:
    chances: Floats = (1 + np.tanh(scores / 2)) / 2
    return chances


def _tempered(evidence: Floats) -> Floats:
    """The evidence on a scale on which its error is even. Strong evidence varies with the cells, in proportion."""
    tempered: Floats = tuning.STRONG_EVIDENCE * np.arcsinh(evidence / tuning.STRONG_EVIDENCE)
    return tempered
