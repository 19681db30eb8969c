"""Describe columns without noise: by their orders of magnitude, unless a range is declared, and then by zooming."""

from dataclasses import replace

import numpy as np

from covey_core.base.arrays import Floats, Integers
from covey_core.columns.encoding import FeatureEncoding
from covey_core.design.privacy import Privacy
from covey_core.disclosure.ranges import central_ranges, clipping_bounds
from covey_core.disclosure.shapes import OUTLYING_SHARE
from covey_core.fitting.steps import Round, Steps
from covey_core.queries.grid import Grid
from covey_core.queries.groupings import AllRows
from covey_core.queries.query import Query
from covey_core.queries.statistics import Histograms, Magnitudes, Recorded, Statistic, Total

from .decimals import decimals_of, n_strays, step_of
from .description import Description, Flaw, of_levels
from .distribution import Distribution, reached_bounds
from .locating import magnitude_edges
from .support import Support, is_only_zero
from .tallies import Tally

_MAX_ZOOMS = 4  # Arbitrary: each one takes a round.
_DEPTH = 8  # Arbitrary: a histogram has 2^depth bins.
_LEAST_FILLED = 1 / 8  # Arbitrary: a central range that fills less of its histogram gets another.


class ExactColumns:
    """One run of these steps."""

    def __init__(self, encoding: FeatureEncoding, n_rows: float, privacy: Privacy, tail: float) -> None:
        self._encoding = encoding
        self._n_rows = n_rows
        self._privacy = privacy
        self._tail = tail
        self._low, self._high = np.array([feature.bounds or (np.nan, np.nan) for feature in encoding.features]).T.copy()
        self._tallies: dict[int, list[Tally]] = {at: [] for at in np.flatnonzero(encoding.numeric).tolist()}
        self._decimals: dict[int, Floats] = {}
        self._present = np.ones(len(encoding.features))
        self._counted = False

    def describe(self) -> Steps[list[Description]]:
        """A description of each feature."""
        numeric = self._encoding.numeric
        unknown = np.flatnonzero(numeric & np.isnan(self._low))
        if len(unknown):
            magnitudes = Magnitudes(columns=self._encoding.in_table[unknown])
            total = yield from self._ask(magnitudes, "finding bounds", 0.05)
            self._narrow(unknown, total, magnitudes.edges)
            self._file(unknown, total, np.tile(magnitude_edges(), (len(unknown), 1)))

        coarse = np.flatnonzero(numeric & ~np.isnan(self._low))
        for _ in range(_MAX_ZOOMS):
            if not len(coarse):
                break
            grid = Grid.covering(self._encoding.in_table[coarse], self._low[coarse], self._high[coarse], _DEPTH)
            total = yield from self._ask(Histograms(grid=grid), "narrowing bounds", 0.1)
            edges = grid.edges
            self._narrow(coarse, total, edges)
            self._file(coarse, total, edges)
            coarse = coarse[(self._high - self._low)[coarse] <= _LEAST_FILLED * (edges[:, -1] - edges[:, 0])]
        if not self._counted:
            yield from self._ask(None, "finding bounds", 0.05)
        return [self._description(at) if numeric[at] else of_levels(self._present[at]) for at in range(len(numeric))]

    def _ask(self, statistic: Statistic | None, stage: str, progress: float) -> Steps[Total]:
        """One round, the first of which also counts the decimals and the missing values."""
        encoding = self._encoding
        numeric = np.flatnonzero(encoding.numeric & (not self._counted))
        categorical = np.flatnonzero(~encoding.numeric & (not self._counted))
        self._counted = True
        statistics = [statistic] if statistic else []
        if len(numeric):
            statistics.append(decimals_of(encoding.in_table[numeric], [encoding.features[at] for at in numeric]))
        if len(categorical):
            statistics.append(Recorded(columns=encoding.in_table[categorical]))
        totals = yield Round(stage, progress, [Query(grouping=AllRows(), statistic=one) for one in statistics])
        if len(numeric):
            decimals = totals[1].values.reshape(len(numeric), -1)
            self._decimals = dict(zip(numeric.tolist(), decimals, strict=True))
            self._present[numeric] = 1 - decimals[:, -1] / decimals.sum(axis=1).clip(1)
        if len(categorical):
            self._present[categorical] = ((1 + totals[-1].values[0] / self._n_rows) / 2).clip(0, 1)
        return totals[0]

    def _narrow(self, features: Integers, total: Total, edges: Floats) -> None:
        self._low[features], self._high[features] = central_ranges(total, edges, self._tail, self._privacy)

    def _file(self, features: Integers, total: Total, edges: Floats) -> None:
        histograms = total.values.reshape(len(features), -1)[:, :-1]
        for at, counts, own_edges in zip(features.tolist(), histograms, edges, strict=True):
            self._tallies[at].append(Tally(own_edges, counts, np.zeros(len(counts)), counts > 0))

    def _description(self, at: int) -> Description:
        if np.isnan(self._low[at]):
            return Description(self._present[at], flaw=Flaw.TOO_FEW_VALUES)
        support = Support(self._encoding.features[at], step_of(self._decimals[at], 0.0) or 0.0)
        floor, ceiling = np.clip(clipping_bounds(self._low[at], self._high[at], self._privacy), *support.bounds)
        counted = _merged(self._tallies[at])
        counted = replace(counted, edges=support.aligned(counted.edges).clip(*support.outer_edges))
        exact = Distribution(counted.edges, counted.counts)
        ends = exact.at([OUTLYING_SHARE, 1 - OUTLYING_SHARE]).clip(floor, ceiling)
        mean, deviation = Distribution(exact.edges.clip(*ends), exact.masses).moments
        fewest = self._privacy.min_rows + n_strays(self._decimals[at], support.step)
        lowest_sure, highest_sure = support.values_at(*reached_bounds([counted], fewest))
        (median,) = support.rounded(exact.at([0.5]))
        return Description(
            present=self._present[at],
            low=max(self._low[at], floor),
            high=min(self._high[at], ceiling),
            floor=floor,
            ceiling=ceiling,
            mean=mean,
            deviation=deviation,
            error=0.0,
            quantiles=exact.quantiles(support, floor, ceiling),
            step=support.step,
            lowest_sure=min(lowest_sure, median),
            highest_sure=max(highest_sure, median),
            flaw=Flaw.ALL_ZEROS if is_only_zero(self._low[at], self._high[at]) else None,
        )


def _merged(tallies: list[Tally]) -> Tally:
    """One tally with the cuts of all. Exact counts of the same rows agree on how many lie below a cut."""
    outer = min(tally.edges[0] for tally in tallies), max(tally.edges[-1] for tally in tallies)
    cuts = np.concatenate([outer, *(tally.edges[1:-1] for tally in tallies)])
    below = np.concatenate([[0, tallies[0].counts.sum()], *(tally.counts[:-1].cumsum() for tally in tallies)])
    edges, first = np.unique(cuts, return_index=True)
    counts = np.diff(np.maximum.accumulate(below[first]))
    return Tally(edges, counts, np.zeros(len(counts)), counts > 0)
