"""Join parts, the most closely tied first, until a valley or a gap lies between every two."""

import math
from dataclasses import dataclass

import numpy as np

from covey_core.base.arrays import Array, Floats
from covey_core.fitting.boundaries import Boundaries
from covey_core.fitting.budget import Budget
from covey_core.fitting.steps import Steps

_MAX_EXACT_ROUNDS = 16
_NOISY_ROUNDS = 6, 14
_CONFIRMING = 0.7  # The last look at the finished boundaries, in rounds.
_STRETCH_WEIGHT = 3  # A gap that is wider than the cells' spacing is evidence of a valley too,
_SCARCITY_WEIGHT = 2.5  # and so is a boundary with far fewer rows than a cell.
_PRIOR_CONTACT = 10  # Added to every contact, so that chance does not rank the boundaries that are nearly empty.
_LEAST_CONTACT = 0.3  # Of the lower peak.
_FAR = 3  # In spacings. In many dimensions, close cells can have an empty side too, and must still be joined.


@dataclass(frozen=True)
class _Caution:
    """Noise hides valleys, so under noise less evidence keeps two parts apart."""

    apart: float  # The evidence that keeps two parts apart.
    structure: float  # The evidence that some pair needs, or all rows of a pile are one cluster.
    contact_errors: float  # By how many standard errors two parts must touch.
    part_scarcity_weight: float


_EXACT = _Caution(apart=0.4, structure=0.6, contact_errors=0, part_scarcity_weight=0)
_NOISY = _Caution(apart=-0.8, structure=1.2, contact_errors=1.4, part_scarcity_weight=1)


def join_parts(boundaries: Boundaries, k: int | None, budget: Budget, share: float) -> Steps[None]:
    """Given k, stop at k parts, and cross the shallowest valleys if there are more."""
    n_piles = len(np.unique(boundaries.pile_of_cell))
    n_rounds, caution = _MAX_EXACT_ROUNDS, _EXACT
    if budget.private:
        affordable = 0.9 * math.sqrt(boundaries.sizes.mean() / budget.noise(share))
        n_rounds, caution = (int(np.clip(round(affordable), *_NOISY_ROUNDS)), _NOISY)
    for number in range(n_rounds):
        if boundaries.n_parts == n_piles:
            return
        yield from boundaries.measure(budget, share / (n_rounds + _CONFIRMING), 0.85 - 0.35 * 0.75**number)
        # Added-up histograms are rough, so a part grows only so much before it is measured again.
        growth = math.inf if number == n_rounds - 1 else 2 + number // 6
        if budget.private:  # Rounds are few, and the last must not be left with most of the joining.
            growth = max(2, 1.2 * boundaries.n_parts ** (1 / (n_rounds - number)))
        if boundaries.n_parts <= (k or 1):
            break
        # Where the noise limits the rounds, another look may show a boundary to be open after all.
        if not _join_open(boundaries, k, growth, caution) and n_rounds >= _NOISY_ROUNDS[1]:
            break
    while k and boundaries.n_parts > max(k, n_piles):
        if not len(boundaries.pairs):
            boundaries.list_neighbours()
        boundaries.join(int(_ties(boundaries).argmax()))
    if budget.private and boundaries.n_parts > n_piles:  # The last joins left only added-up histograms to judge by.
        yield from boundaries.measure(budget, share * _CONFIRMING / (n_rounds + _CONFIRMING), 0.86)
        while not k and (level := _level(boundaries, caution)).any():
            boundaries.join(int((level * _ties(boundaries)).argmax()))
    if not k:
        _join_unstructured(boundaries, caution)


def _join_unstructured(boundaries: Boundaries, caution: _Caution) -> None:
    """Make one part of each pile, or of all rows, in which no valley is clear."""
    clear = boundaries.pairs[_evidence(boundaries) > caution.structure]
    structured = boundaries.pile_of_cell[np.isin(boundaries.parts, clear)]
    for pile in np.setdiff1d(boundaries.pile_of_cell, structured):
        boundaries.join_all(boundaries.pile_of_cell == pile)


def _ties(boundaries: Boundaries) -> Floats:
    """The rows on a boundary, relative to the parts' sizes, and higher for cells that lie close together."""
    smaller, larger = np.sort(boundaries.sizes[boundaries.pairs], axis=1).T
    contact = boundaries.verdicts["contact"] + np.hypot(_PRIOR_CONTACT, 1.8 * np.sqrt(boundaries.variances))
    ties: Floats = contact / boundaries.gaps**2 / smaller**0.65 / larger**0.35
    return ties


def _evidence(boundaries: Boundaries) -> Floats:
    evidence: Floats = boundaries.verdicts["evidence"] + _STRETCH_WEIGHT * np.log(boundaries.stretch)
    return evidence


def _scarcity(boundaries: Boundaries, rows: Array) -> Floats:
    """How far the contact falls short of the smaller side's `rows`."""
    scarcity: Floats = np.log(
        rows[boundaries.pairs].min(axis=1) / (boundaries.verdicts["contact"] + _PRIOR_CONTACT)
    ).clip(0, 1.5)
    return scarcity


def _touching(boundaries: Boundaries, caution: _Caution, share_of_peak: float) -> Array:
    verdicts = boundaries.verdicts
    least = share_of_peak * verdicts["peak"] + caution.contact_errors * np.sqrt(8 * boundaries.variances + 4)
    # Rows count only toward their nearest parts, so a far part can have a histogram with one side empty.
    unmeasured = (verdicts["peak"] == 0) & (boundaries.gaps > _FAR * boundaries.finer_spacing)
    touching: Array = (verdicts["contact"] > least) & (boundaries.prominence == 1) & ~unmeasured
    return touching


def _level(boundaries: Boundaries, caution: _Caution) -> Array:
    """The pairs across which the density is plainly level. A thin shape's pieces touch too little to seem open."""
    plain = (boundaries.verdicts["evidence"] < -0.5) & (boundaries.stretch < 1.5)
    level: Array = plain & _touching(boundaries, caution, 2 * _LEAST_CONTACT)
    return level


def _open(boundaries: Boundaries, caution: _Caution) -> Array:
    """The pairs with no valley between them, which touch along a fair share of one part's boundary."""
    sizes = boundaries.sizes
    rows_per_cell = sizes / np.bincount(boundaries.parts, minlength=len(sizes)).clip(1)
    evidence = _evidence(boundaries) + _SCARCITY_WEIGHT * _scarcity(boundaries, rows_per_cell)
    evidence += caution.part_scarcity_weight * _scarcity(boundaries, sizes)
    is_open: Array = _touching(boundaries, caution, _LEAST_CONTACT) & (evidence < caution.apart)
    return is_open


def _join_open(boundaries: Boundaries, k: int | None, growth: float, caution: _Caution) -> bool:
    """Returns whether any parts were joined. No new part is made of much more than `growth` present ones."""
    n_parts, largest = boundaries.n_parts, np.sqrt(boundaries.sizes)
    grown = largest.copy()
    while boundaries.n_parts > (k or 1):
        pairs = boundaries.pairs
        ties = _ties(boundaries) * np.where(_open(boundaries, caution), 1, (boundaries.fill + 0.1) / 2 if k else 0)
        if k:  # The k parts with the weakest ties may be the answer, so they wait.
            ties *= ties >= np.sort(boundaries.highest(ties))[::-1][boundaries.n_parts - k]
        # A part whose best partner is busy waits for it.
        ties *= ties >= boundaries.highest(ties)[pairs].max(axis=1) / 2
        ties *= grown[pairs].sum(axis=1) <= growth * largest[pairs].max(axis=1)
        if not ties.any():
            break
        kept, gone = pairs[best := int(ties.argmax())]
        largest[kept], grown[kept] = max(largest[kept], largest[gone]), grown[kept] + grown[gone]
        boundaries.join(best)
    return boundaries.n_parts < n_parts
