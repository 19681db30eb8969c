"""The rounds that find numeric columns' quartiles without noise: fine histograms, and a closer look at full bins."""

import math
from dataclasses import dataclass

import numpy as np

from covey_core.base.arrays import Floats, Integers
from covey_core.columns.encoding import FeatureEncoding
from covey_core.disclosure.columns import RawNumbers
from covey_core.disclosure.distributions import QUARTILES, Distribution
from covey_core.disclosure.histograms import Bins
from covey_core.disclosure.presence import Presence
from covey_core.disclosure.ranges import ColumnRanges
from covey_core.disclosure.values import PossibleValues
from covey_core.fitting.steps import Steps
from covey_core.queries.statistics import BandScores

from .labelled import LabelledRows
from .pictures import count_bins

_FULL_BIN = 0.03  # Arbitrary: the most that a quartile's rank can be off. Less takes a closer look at more columns.
_CLOSER_LOOKS = 2  # Arbitrary: each takes a round, and makes a bin nine times as narrow.
_EVEN_CUTS = 8  # Derived: with two more, for three quartiles of a cluster and of all rows, they fit one statistic.
_FEW_HISTOGRAMS = 64  # Arbitrary: so many get the finer bins, whose answer is then still short.
_MOST_CLOSER_ENTRIES = 12_000  # Arbitrary: 200 columns, whose scores make a request of 8 MB.


@dataclass
class _Counts:
    """The values of one column that lie below each knot. Both arrays are (clusters, knots)."""

    possible: PossibleValues
    knots: Floats
    below: Floats

    @property
    def distributions(self) -> list[Distribution]:
        return [Distribution.of_counts(*own) for own in zip(self.knots, self.below, strict=True)]

    def closer_cuts(self, min_count: int) -> Floats | None:
        """(clusters, cuts) around the clusters' quartiles and the overall ones; None if all are known well enough."""
        parts = self.distributions
        if not (shown := [part for part in parts if part.n_values >= min_count]):
            return None
        pooled = Distribution.pooled(shown)
        if all(self._is_settled(part) for part in [*shown, pooled]):
            return None
        return np.sort([np.append(self._cuts(part), self._cuts(pooled)) for part in parts])

    def _is_settled(self, distribution: Distribution) -> bool:
        start, end, share = distribution.brackets(QUARTILES)
        below, above = self.possible.cuts_around((start + end) / 2)
        one_value = (below <= start) & (end <= above)
        return bool((one_value | (share <= np.maximum(_FULL_BIN, distribution.sampling_errors(QUARTILES)))).all())

    def _cuts(self, distribution: Distribution) -> Floats:
        start, end, _ = distribution.brackets(QUARTILES)
        even = self.possible.nearest_cuts(np.linspace(start, end, _EVEN_CUTS + 2)[1:-1])
        shared = self.possible.nearest_shared((start + end) / 2).clip(start, end)
        return np.concatenate([*even, *self.possible.cuts_around(shared)])


def measure_exact_numbers(
    encoding: FeatureEncoding, ranges: ColumnRanges, features: Integers, rows: LabelledRows, room: float
) -> Steps[list[RawNumbers]]:
    """These numeric features, with answers of at most `room` entries for each group."""
    finest = 1024 if rows.grouping.n_groups * len(features) <= _FEW_HISTOGRAMS else 256
    depth = int(math.log2(min(finest, room / len(features) - 1)))
    histograms, missing = yield from count_bins(encoding, ranges, features, rows, depth)
    columns = [
        _from_bins(PossibleValues.of(encoding, ranges.shapes, feature), bins, ranges)
        for feature, bins in zip(features.tolist(), histograms, strict=True)
    ]
    unsettled = columns
    for _ in range(_CLOSER_LOOKS):
        unsettled = yield from _look_closer(encoding, unsettled, rows, room)

    results = []
    for column, bins, n_missing in zip(columns, histograms, missing, strict=True):
        presence = Presence.counted(bins.counts.sum(axis=1), n_missing)
        deviation = float(ranges.shapes.deviations[column.possible.feature])
        results.append(RawNumbers(column.possible, presence, column.distributions, 0.0, deviation, bins))
    return results


def _from_bins(possible: PossibleValues, bins: Bins, ranges: ColumnRanges) -> _Counts:
    knots = possible.equivalent_cuts(bins.edges)
    # The outer bins hold every value beyond them.
    knots[0] = min(knots[0], ranges.floor[possible.feature])
    knots[-1] = max(knots[-1], ranges.ceiling[possible.feature])
    below = np.pad(bins.counts.cumsum(axis=1), [(0, 0), (1, 0)])
    return _Counts(possible, np.tile(knots, (len(below), 1)), below)


def _look_closer(
    encoding: FeatureEncoding, columns: list[_Counts], rows: LabelledRows, room: float
) -> Steps[list[_Counts]]:
    """Count below more cuts in those of the columns that need it, and return those."""
    wanted = [(column, column.closer_cuts(rows.privacy.min_rows)) for column in columns]
    asked = [(column, cuts) for column, cuts in wanted if cuts is not None]
    n_cuts = 2 * len(QUARTILES) * (_EVEN_CUTS + 2)
    if not (asked := asked[: int(min(room, _MOST_CLOSER_ENTRIES) / n_cuts)]):
        return []
    is_below = np.arange(n_cuts + 2)[:, None] <= np.arange(n_cuts)
    statistic = BandScores(
        columns=encoding.in_table[[column.possible.feature for column, _ in asked]],
        cuts=rows.by_group(np.stack([cuts for _, cuts in asked], axis=1)),
        scores=np.tile(is_below, (len(asked), 1, 1)),
    )
    total = yield from rows.ask(statistic, 0)
    counts = total.values.reshape(rows.n_clusters, len(asked), n_cuts).swapaxes(0, 1)
    for (column, cuts), below in zip(asked, counts, strict=True):
        column.knots = np.hstack([column.knots, cuts])
        column.below = np.hstack([column.below, below])
    return [column for column, _ in asked]
