"""Join parts, the most strongly tied first, until a valley or empty space lies between every two."""

import math
from dataclasses import dataclass

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.fitting.boundaries import Boundaries
from covey_core.fitting.budget import Budget
from covey_core.fitting.steps import Steps

from . import tuning
from .ties import closed_discounts, is_flat, is_open, tie_strengths, valley_evidence
from .tuning import LevelTuning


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


def join_parts(boundaries: Boundaries, k: int | None, budget: Budget, tuned: LevelTuning) -> Steps[None]:
    """Join the parts in place into clusters. Given k, stop at k, and cross the shallowest valleys if there are more."""
    schedule = _schedule(boundaries, budget, tuned)
    yield from _join_in_rounds(boundaries, k, schedule, budget, tuned)
    if k:
        _join_down_to(boundaries, k)
    # Under noise the rounds end early, and the last joins leave only added-up histograms to judge by.
    if schedule.noisy and boundaries.n_parts > boundaries.n_piles:
        yield from boundaries.measure(budget, schedule.share_of(tuning.CONFIRMING_ROUNDS), 0.86)
        if not k:
            _join_flat(boundaries, tuned)
    if not k:
        _join_unstructured(boundaries, tuned)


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
) -> Steps[None]:
    """Measure the boundaries and join across them, in turns."""
    # Where the noise limits the rounds, another look may show a boundary to be open after all.
    looks_again = schedule.n_rounds < tuned.max_joining_rounds
    for number in range(schedule.n_rounds):
        n_parts = boundaries.n_parts
        if n_parts == boundaries.n_piles:
            return
        progress = 0.85 - 0.35 * 0.75**number
        yield from boundaries.measure(budget, schedule.share_of(1), progress)
        if k and n_parts <= k:
            return
        _join_strongest(boundaries, k, schedule.growth(number, n_parts), tuned)
        if boundaries.n_parts == n_parts and not looks_again:
            return


def _join_strongest(boundaries: Boundaries, k: int | None, growth: float, tuned: LevelTuning) -> None:
    """One round's joins, strongest tie first. No new part is made of much more than `growth` present ones."""
    # Per part, the sum and the largest of the weights of the present parts that it is made of.
    total_weights = np.sqrt(boundaries.sizes)
    largest_weights = total_weights.copy()
    while boundaries.n_parts > (k or 1):
        pairs = boundaries.pairs
        may_grow = total_weights[pairs].sum(axis=1) <= growth * largest_weights[pairs].max(axis=1)
        ties = np.where(may_grow, _ready_ties(boundaries, k, tuned), 0)
        if not ties.any():
            return
        strongest = int(ties.argmax())
        kept, gone = pairs[strongest]
        total_weights[kept] += total_weights[gone]
        largest_weights[kept] = max(largest_weights[kept], largest_weights[gone])
        boundaries.join(strongest)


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


def _join_down_to(boundaries: Boundaries, k: int) -> None:
    """Join by ties alone, whatever lies between the parts, until there are k."""
    while boundaries.n_parts > max(k, boundaries.n_piles):
        if not len(boundaries.pairs):
            boundaries.list_neighbours()
        boundaries.join(int(tie_strengths(boundaries).argmax()))


def _join_flat(boundaries: Boundaries, tuned: LevelTuning) -> None:
    """Join across every plainly flat boundary, strongest tie first."""
    while (flat := is_flat(boundaries, tuned)).any():
        ties = np.where(flat, tie_strengths(boundaries), 0)
        boundaries.join(int(ties.argmax()))


def _join_unstructured(boundaries: Boundaries, tuned: LevelTuning) -> None:
    """Make one part of each pile, or of all rows, in which no valley is clear."""
    beside_valleys = boundaries.pairs[valley_evidence(boundaries) > tuned.evidence_of_structure]
    structured_piles = boundaries.pile_of_cell[np.isin(boundaries.parts, beside_valleys)]
    for pile in np.setdiff1d(boundaries.pile_of_cell, structured_piles):
        boundaries.join_pile(pile)
