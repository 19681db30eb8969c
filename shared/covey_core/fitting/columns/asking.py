"""Queries about some sketches, each with the code that files its answer in them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.fitting.budget import Budget
from covey_core.fitting.steps import Round, Steps
from covey_core.kernels.cpu.offsets import UNIT
from covey_core.kernels.cpu.summaries import DECIMAL_CLASSES
from covey_core.queries.groupings import AllRows
from covey_core.queries.query import Query
from covey_core.queries.statistics import Statistic, Total, WeightedBands

from .decimals import decimals_of
from .sketch import Sketch
from .support import Support
from .tallies import USUAL_ODDS, Tally, occupied_bands

_UNREACHED = 1e100  # A cut that pads a column's list.
# A row's squared length is taken to be at most the usual one, plus this part of the largest that one column adds.
_LARGEST_PART = 0.5  # Fitted: on benchmarks/studies.py. Less clips the rows with far values more, and more adds noise.
_BANDS_ROOM = 1.2  # Fitted: likewise.


@dataclass(frozen=True)
class Question:
    """A statistic of all rows, the share of the budget for it, and what takes in its total."""

    statistic: Statistic
    share: float
    read: Callable[[Total], None]


@dataclass(frozen=True)
class Allowance:
    """The least and the most that one query may have of the budget. The most wins if it is less."""

    budget: Budget
    least: float
    most: float

    @classmethod
    def of_exactly(cls, budget: Budget, share: float) -> Self:
        return cls(budget, share, share)

    def share(self, noise: float, l2_sensitivity_squared: float = 1) -> float:
        """The share that comes nearest to buying this noise."""
        wanted = self.budget.share_for(noise) * l2_sensitivity_squared
        return min(max(wanted, self.least), self.most)

    def share_and_length(self, noise: float, largest: Floats, usual: Floats, room: float = 1.0) -> tuple[float, float]:
        """The share for a statistic that is clipped row by row, and the length to clip to.

        `largest` and `usual` are each column's largest and mean squared entry. The length starts at `room` times
        where few rows are clipped, and grows to where none is as the wanted noise allows. So bias fades as rows grow.
        """
        longest = math.sqrt(largest.sum())
        shortest = min(room * math.sqrt(_LARGEST_PART * largest.max() + usual.sum()), longest)
        share = self.share(noise, shortest**2)
        return share, min(max(noise / self.budget.noise(share), shortest), longest)


@dataclass(frozen=True)
class Bands:
    """How one column is to be counted."""

    edges: Floats  # All but the outer two are cuts.
    weights: Floats | float = 1.0  # Per band. A missing value has the least of them.
    usual_square: float = 1.0  # The mean squared weight of a value.
    odds: Floats | float = USUAL_ODDS  # Per band, against its holding rows.


def ask(questions: Sequence[Question], budget: Budget, stage: str, progress: float) -> Steps[None]:
    """Put these questions in one round, if there are any."""
    if not questions:
        return
    queries = [Query(grouping=AllRows(), statistic=one.statistic, cost=budget.spend(one.share)) for one in questions]
    totals = yield Round(stage, progress, queries)
    for question, total in zip(questions, totals, strict=True):
        question.read(total)


def decimals_question(sketches: Sequence[Sketch], share: float) -> Question:
    def read(total: Total) -> None:
        for sketch, counts in zip(sketches, total.values.reshape(-1, DECIMAL_CLASSES), strict=True):
            sketch.add_decimals(counts, total.noise)

    columns = np.array([sketch.column for sketch in sketches])
    return Question(decimals_of(columns, [sketch.support.feature for sketch in sketches]), share, read)


def bands_question(sketches: Sequence[Sketch], bands: Sequence[Bands], noise: float, allowance: Allowance) -> Question:
    """A new tally of each column. `noise` is what is wanted in a band of weight 1."""
    n_bands = np.array([len(one.edges) - 1 for one in bands])
    width = max(n_bands.max(), 2)
    cuts = np.full((len(bands), width - 1), _UNREACHED)
    weights = np.ones((len(bands), width + 1))
    for at, one in enumerate(bands):
        cuts[at, : n_bands[at] - 1] = one.edges[1:-1].clip(-_UNREACHED, _UNREACHED)
        weights[at] = np.min(one.weights)
        weights[at, : n_bands[at]] = one.weights
    present = np.array([sketch.n_values / sketch.n_rows for sketch in sketches])
    usual = present * [one.usual_square for one in bands] + (1 - present) * weights[:, -1] ** 2
    # Clipping would thin out the counts unevenly, so it gets more room than for sums.
    share, length = allowance.share_and_length(noise, weights.max(axis=1) ** 2, usual, _BANDS_ROOM)
    whole_weights = np.floor(weights / max(length, weights.max()) * UNIT).clip(1)

    def read(total: Total) -> None:
        sums = total.values.reshape(weights.shape)
        file_tallies(sketches, bands, sums / whole_weights, total.noise / whole_weights)

    columns = [sketch.column for sketch in sketches]
    return Question(WeightedBands(columns=columns, cuts=cuts.ravel(), weights=whole_weights.ravel()), share, read)


def file_tallies(sketches: Sequence[Sketch], bands: Sequence[Bands], counts: Floats, noises: Floats) -> None:
    """Give each sketch its line of `counts`, which starts with its bands and ends with its missing values."""
    scores = np.full(counts.shape, -np.inf)
    odds = np.full(counts.shape, USUAL_ODDS)
    pooled = []
    for at, (sketch, one) in enumerate(zip(sketches, bands, strict=True)):
        end = len(one.edges) - 1
        sketch.add_missing(counts[at, -1], noises[at, -1])
        own = sketch.pooled(one.edges, counts[at, :end], noises[at, -1])
        own_noises = noises[at, :end] * own.noise / noises[at, -1]
        pooled.append((own.values, own_noises))
        scores[at, :end] = own.values / own_noises
        odds[at, :end] = one.odds
    for sketch, one, figures, occupied in zip(sketches, bands, pooled, occupied_bands(scores, odds), strict=True):
        sketch.add_tally(Tally(one.edges, *figures, occupied[: len(one.edges) - 1]))


def edges_around(cuts: Floats, support: Support) -> Floats:
    """The edges of the bands that these cuts make of a column's possible values, with the likely spikes apart."""
    cuts = np.unique(cuts)
    outer = np.array([2 * cuts[0] - cuts[1], 2 * cuts[-1] - cuts[-2]]) if len(cuts) > 1 else cuts + np.array([-1, 1])
    spikes = support.spike_cuts
    if not support.feature.bounds:
        spikes = spikes[(outer[0] < spikes) & (spikes < outer[1])]
    edges: Floats = np.unique(support.aligned(np.concatenate([outer, cuts, spikes])).clip(*support.outer_edges))
    return edges
