"""Histograms as they may be drawn: no bar that is small, that noise alone could make, or that has an open end."""

from dataclasses import dataclass

import numpy as np

from covey_core.base.arrays import Floats

from .description import Column, Histogram
from .digits import significant
from .figures import SURE_DIGITS
from .summaries import dense_counts
from .values import PossibleValues

_SHOWN_BINS = 32
_FALSE_BARS = 0.002  # Arbitrary: per column. More would draw thinner tails, and now and then patients who do not exist.


@dataclass(frozen=True, repr=False)
class Bins:
    """Equal bins' counts. The first and the last also hold every value beyond them."""

    counts: Floats  # (clusters, bins), or one row if `pooled`.
    edges: Floats
    noise: float
    pooled: bool = False

    def added_to(self, column: Column, possible: PossibleValues, min_count: int) -> Column:
        """The column with a few wide bins, over the span in which any is dense."""
        closed = self.counts.copy()
        closed[:, [0, -1]] = 0
        merged = 1 if self.noise else max(1, closed.shape[1] // _SHOWN_BINS)
        counts = dense_counts(closed.reshape(len(closed), -1, merged).sum(axis=2), self.noise, min_count, _FALSE_BARS)
        filled = np.flatnonzero(counts.any(axis=0))
        if not len(filled):
            return column
        rows = counts[:, filled[0] : filled[-1] + 1].tolist()
        edges = possible.in_data_units(self.edges[::merged][filled[0] : filled[-1] + 2])
        ends = possible.within_declared_range(edges[[0, -1]])
        if ends[0] < edges[1] and ends[1] > edges[-2]:  # A bar whose rows all lie at a bound keeps its width.
            edges = np.array([ends[0], *edges[1:-1], ends[1]])
        shown_edges = [significant(edge, SURE_DIGITS) for edge in edges]
        if self.pooled:
            return column.replace(pooled_histogram=Histogram(edges=shown_edges, rows=rows[0]))
        clusters = [summary.replace(histogram=own) for summary, own in zip(column.clusters, rows, strict=True)]
        return column.replace(edges=shown_edges, clusters=clusters)

    def central_deviation(self, min_count: int) -> float:
        """The standard deviation of exact counts, with the outer rows counted where `min_count` of them reach."""
        running = self.counts.sum(axis=0).cumsum()
        if running[-1] < 2 * min_count:
            return 0.0
        first, last = np.searchsorted(running, [min_count, running[-1] - min_count + 1])
        positions = np.arange(len(running)).clip(first, last)
        weights = np.diff(running, prepend=0)
        variance = np.average((positions - np.average(positions, weights=weights)) ** 2, weights=weights)
        return float(np.sqrt(variance) * (self.edges[1] - self.edges[0]))
