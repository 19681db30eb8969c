"""The rounds that find numeric columns' quartiles under noise: signs about the best guess so far, and a new fit."""

from dataclasses import dataclass, field

import numpy as np

from covey_core.base.arrays import Floats, Integers
from covey_core.columns.encoding import FeatureEncoding
from covey_core.disclosure.columns import RawNumbers
from covey_core.disclosure.distributions import Distribution
from covey_core.disclosure.presence import ClusterSizes
from covey_core.disclosure.shapes import ColumnShapes
from covey_core.disclosure.values import PossibleValues
from covey_core.fitting.steps import Steps

from .fit import fit_distributions, with_modest_tails
from .guesses import Guess
from .labelled import LabelledRows
from .reach import with_reach
from .signs import Reading, Signs, presence_of

# Fitted: benchmarks/studies.py, as are the next two.
_ROUND_SHARES = 0.25, 0.35, 0.4
_QUARTILES_WEIGHT = 0.2  # Against the median's 1, where the budget is short.
_SPARSEST = 0.25  # A column with a smaller share of values gets no more budget for it.
_GOOD_RANK_ERROR = 0.014  # Arbitrary: a median that is this sure leaves budget for further cuts.
# Fitted: benchmarks/study_intervals.py. The last cuts lie so many errors from the median, and at least so far in rank.
_CHECKED_ERRORS = 7
_LEAST_CHECKED = 0.1
_DEEPEST = 4  # Arbitrary: 15 cuts. More would follow an odd shape sooner, and take the sites longer.


@dataclass(repr=False)
class _Search:
    """What is known about one column."""

    possible: PossibleValues
    guess: Guess
    distributions: list[Distribution]
    cuts: list[Floats] = field(default_factory=list)
    readings: list[Reading] = field(default_factory=list)

    @property
    def median_noise(self) -> float:
        """The noise so far in the number of a cluster's values that lie below its median."""
        return float(sum(reading.noises[0] ** -2 for reading in self.readings) ** -0.5 / 2)

    def next_cuts(self, depth: int, *, last: bool) -> Floats:
        """(clusters, cuts), at even ranks. The last round's close in on a median that is well known.

        Values may be heaped on round numbers with few between them, which only a cut on either side can show.
        """
        ranks = np.tile(np.arange(1, 1 << depth) / (1 << depth), (len(self.distributions), 1))
        if last:
            n_values = np.array([[one.n_values] for one in self.distributions]).clip(1)
            span = (_CHECKED_ERRORS * self.median_noise / n_values).clip(_LEAST_CHECKED)
            middle = ranks.shape[1] // 2
            beside = [middle - 1, middle + 1]
            ranks[:, beside] = ranks[:, beside].clip(0.5 - span, 0.5 + span)
        cuts = np.array([one.quantiles(own) for one, own in zip(self.distributions, ranks, strict=True)])
        # With fewer digits than a linear algebra library could change in a replay.
        unit = min(self.possible.hair, np.ptp(self.guess.knots) / 2**20) / 4
        return self.possible.nearest_cuts((cuts / unit).round() * unit)

    def refit(self, sizes: ClusterSizes) -> None:
        presence = presence_of(self.readings, sizes)
        cuts = np.hstack(self.cuts)
        self.distributions = fit_distributions(self.guess, self.distributions, cuts, self.readings, presence)

    def result(self, sizes: ClusterSizes, shapes: ColumnShapes) -> RawNumbers:
        presence = presence_of(self.readings, sizes)
        possible = with_reach(self.possible, self.guess, np.hstack(self.cuts), self.readings, presence)
        deviation = float(shapes.deviations[possible.feature])
        error = float(shapes.errors[possible.feature])
        guessed = self.guess.below_at(np.array([one.knots for one in self.distributions]))
        distributions = list(map(with_modest_tails, self.distributions, guessed))
        return RawNumbers(possible, presence, distributions, self.median_noise, deviation, deviation_error=error)


def measure_noisy_numbers(
    encoding: FeatureEncoding,
    shapes: ColumnShapes,
    features: Integers,
    centers: tuple[Floats, Floats],
    rows: LabelledRows,
) -> Steps[list[RawNumbers]]:
    """These numeric features. `centers` has the clusters' means and their errors, as (clusters, features), or NaN."""
    searches = [
        _start(PossibleValues.of(encoding, shapes, feature), shapes, means, errors, rows.sizes)
        for feature, means, errors in zip(features.tolist(), centers[0].T, centers[1].T, strict=True)
    ]
    weights = 1 / shapes.present[features].clip(_SPARSEST, 1)
    signs = Signs.weighted(weights, _depth_weights(rows, weights))
    for number, share in enumerate(_ROUND_SHARES, 1):
        last = number == len(_ROUND_SHARES)
        cuts = np.stack([search.next_cuts(signs.depth, last=last) for search in searches], axis=1)
        total = yield from rows.ask(signs.statistic(encoding.in_table[features], rows.by_group(cuts)), share)
        for search, own_cuts, reading in zip(searches, cuts.swapaxes(0, 1), signs.readings(total), strict=True):
            search.cuts.append(own_cuts)
            search.readings.append(reading)
            search.refit(rows.sizes)
    return [search.result(rows.sizes, shapes) for search in searches]


def _start(
    possible: PossibleValues, shapes: ColumnShapes, means: Floats, errors: Floats, sizes: ClusterSizes
) -> _Search:
    guess = Guess.of(possible, shapes, means, errors, sizes.rows.clip(1))
    no_errors = np.zeros(len(guess.knots))
    return _Search(possible, guess, [Distribution(guess.knots, below, no_errors, 0) for below in guess.below])


def _depth_weights(rows: LabelledRows, column_weights: Floats) -> Floats:
    """The budget of the median, of the quartiles and of any further cuts, in proportion."""
    smallest = max(rows.sizes.rows.min(), rows.n_rows / rows.n_clusters / 4)
    rank_error = rows.budget.noise(1.0) * np.sqrt(column_weights.sum()) / 2 / smallest
    spare = (_GOOD_RANK_ERROR / rank_error) ** 2
    fits = int(np.log2(rows.entries_per_group / len(column_weights)))
    depth = int(np.clip(np.log2(spare), 2, max(min(_DEEPEST, fits), 2)))
    quartiles = np.clip(spare / 2, _QUARTILES_WEIGHT, 1)
    return np.array([1, quartiles, quartiles / 2, quartiles / 2])[:depth]
