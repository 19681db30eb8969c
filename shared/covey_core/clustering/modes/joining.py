"""Join parts, the most strongly tied first, until a valley or empty space lies between every two."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.fitting.boundaries import Boundaries
from covey_core.fitting.budget import Budget
from covey_core.fitting.steps import Steps

from . import tuning
from .ties import closed_discounts, is_flat, is_open, tie_strengths, valley_evidence
from .tuning import LevelTuning


@dataclass(frozen=True)
class Join:
    """A boundary that was joined across, as it was known then."""

    cell: int  # One of the new part's.
    smaller_size: float  # The rows of the smaller of its two parts.
    tie: float
    evidence: float  # For a valley.
    bar: float  # The evidence that would have kept the parts apart.

    @classmethod
    def across(cls, boundaries: Boundaries, pair: int, bar: float) -> Self:
        parts = boundaries.pairs[pair]
        return cls(
            cell=int((boundaries.parts == parts[0]).argmax()),
            smaller_size=boundaries.sizes[parts].min(),
            tie=tie_strengths(boundaries)[pair],
            evidence=valley_evidence(boundaries)[pair],
            bar=bar,
        )


@dataclass(frozen=True)
class _Schedule:
    """The rounds of joining, and the budget that they share."""

    n_rounds: int
    budget_share: float
    noisy: bool

    def share_of(self, n_rounds: float) -> float:
        """The budget for so many rounds."""
        return self.budget_share * n_rounds / (self.n_rounds + tuning.CONFIRMING_ROUNDS)

    def growth(self, number: int, n_parts: int) -> float:
        """About how many parts may become one in this round, counted from 0.

        Added-up histograms are rough, so a part grows only so much before it is measured again.
        """
        n_left = self.n_rounds - number
        if self.noisy:  # Rounds are few, and the last must not be left with most of the joining.
            return max(tuning.LEAST_GROWTH, tuning.GROWTH_HEADROOM * math.pow(n_parts, 1 / n_left))
        if n_left == 1:
            return math.inf
        return tuning.LEAST_GROWTH + number // tuning.ROUNDS_PER_GROWTH


def join_parts(boundaries: Boundaries, k: int | None, budget: Budget, tuned: LevelTuning) -> Steps[list[Join]]:
    """Join the parts in place into clusters. Given k, stop at k, and cross the shallowest valleys if there are more."""
    schedule = _schedule(boundaries, budget, tuned)
    joins = yield from _join_in_rounds(boundaries, k, schedule, budget, tuned)
    if k:
        joins += _join_down_to(boundaries, k, tuned)
    # Under noise the rounds end early, and the last joins leave only added-up histograms to judge by.
    if schedule.noisy and boundaries.n_parts > boundaries.n_piles:
        yield from boundaries.measure(budget, schedule.share_of(tuning.CONFIRMING_ROUNDS), 0.86)
        if not k:
            joins += _join_flat(boundaries, tuned)
    if not k:
        joins += _join_unstructured(boundaries, tuned)
    return joins


def _schedule(boundaries: Boundaries, budget: Budget, tuned: LevelTuning) -> _Schedule:
    """As many rounds as the noise allows: more rounds have fresher histograms, but each has more noise."""
    budget_share = tuning.JOINING_BUDGET_SHARE * budget.left
    if not budget.private:
        return _Schedule(tuned.max_joining_rounds, budget_share, noisy=False)
    affordable = tuning.ROUNDS_PER_ROOT * math.sqrt(boundaries.sizes.mean() / budget.noise(budget_share))
    n_rounds = int(np.clip(round(affordable), tuning.FEWEST_NOISY_ROUNDS, tuned.max_joining_rounds))
    return _Schedule(n_rounds, budget_share, noisy=True)


def _join_in_rounds(
    boundaries: Boundaries, k: int | None, schedule: _Schedule, budget: Budget, tuned: LevelTuning
) -> Steps[list[Join]]:
    """Measure the boundaries and join across them, in turns."""
    # Where the noise limits the rounds, another look may show a boundary to be open after all.
    looks_again = schedule.n_rounds < tuned.max_joining_rounds
    joins = []
    for number in range(schedule.n_rounds):
        n_parts = boundaries.n_parts
        if n_parts == boundaries.n_piles:
            break
        progress = 0.85 - 0.35 * 0.75**number
        yield from boundaries.measure(budget, schedule.share_of(1), progress)
        if k and n_parts <= k:
            break
        joins += _join_strongest(boundaries, k, schedule.growth(number, n_parts), tuned)
        if boundaries.n_parts == n_parts and not looks_again:
            break
    return joins


def _join_strongest(boundaries: Boundaries, k: int | None, growth: float, tuned: LevelTuning) -> list[Join]:
    """One round's joins, strongest tie first. No new part is made of much more than `growth` present ones."""
    # Per part, the sum and the largest of the weights of the present parts that it is made of.
    total_weights = np.sqrt(boundaries.sizes)
    largest_weights = total_weights.copy()
    joins = []
    while boundaries.n_parts > (k or 1):
        pairs = boundaries.pairs
        may_grow = total_weights[pairs].sum(axis=1) <= growth * largest_weights[pairs].max(axis=1)
        ties = np.where(may_grow, _ready_ties(boundaries, k, tuned), 0)
        if not ties.any():
            break
        strongest = int(ties.argmax())
        kept, gone = pairs[strongest]
        total_weights[kept] += total_weights[gone]
        largest_weights[kept] = max(largest_weights[kept], largest_weights[gone])
        joins.append(_join(boundaries, strongest, tuned))
    return joins


def _ready_ties(boundaries: Boundaries, k: int | None, tuned: LevelTuning) -> Floats:
    """Per pair, its tie, or 0 if it must stay apart or wait. Only given k can a closed boundary be crossed."""
    discounts = closed_discounts(boundaries) if k else 0
    ties = tie_strengths(boundaries) * np.where(is_open(boundaries, tuned), 1, discounts)
    if k:  # The parts with the weakest ties may be the answer, so a tie must reach the kth weakest part's best.
        strongest_first = np.sort(boundaries.highest_per_part(ties))[::-1]
        ties = np.where(ties >= strongest_first[boundaries.n_parts - k], ties, 0)
    # A part whose best partner may grow no more in this round waits for it.
    best_of_either = boundaries.highest_per_part(ties)[boundaries.pairs].max(axis=1)
    return np.where(ties >= best_of_either / tuning.STRONGER_TIE, ties, 0)


def _join_down_to(boundaries: Boundaries, k: int, tuned: LevelTuning) -> list[Join]:
    """Join by ties alone, whatever lies between the parts, until there are k."""
    joins = []
    while boundaries.n_parts > max(k, boundaries.n_piles):
        if not len(boundaries.pairs):
            boundaries.list_neighbours()
        joins.append(_join(boundaries, int(tie_strengths(boundaries).argmax()), tuned))
    return joins


def _join_flat(boundaries: Boundaries, tuned: LevelTuning) -> list[Join]:
    """Join across every plainly flat boundary, strongest tie first."""
    joins = []
    while (flat := is_flat(boundaries, tuned)).any():
        ties = np.where(flat, tie_strengths(boundaries), 0)
        joins.append(_join(boundaries, int(ties.argmax()), tuned))
    return joins


def _join_unstructured(boundaries: Boundaries, tuned: LevelTuning) -> list[Join]:
    """Make one part of each pile, or of all rows, in which no valley is clear."""
    joins = []
    beside_valleys = boundaries.pairs[valley_evidence(boundaries) > tuned.evidence_of_structure]
    structured_piles = boundaries.pile_of_cell[np.isin(boundaries.parts, beside_valleys)]
    for pile in np.setdiff1d(boundaries.pile_of_cell, structured_piles):
        parts = np.unique(boundaries.parts[boundaries.pile_of_cell == pile])
        pairs = np.flatnonzero(np.isin(boundaries.pairs[:, 0], parts))
        # It takes one join fewer than there are parts, across the boundaries where they touch most.
        crossed = pairs[np.argsort(-boundaries.verdicts.contact[pairs], kind="stable")[: len(parts) - 1]]
        joins += [Join.across(boundaries, pair, tuned.evidence_of_structure) for pair in crossed]
        boundaries.join_pile(pile)
    return joins


def _join(boundaries: Boundaries, pair: int, tuned: LevelTuning) -> Join:
    join = Join.across(boundaries, pair, tuned.evidence_apart)
    boundaries.join(pair)
    return join
