"""Find the columns in which rows may be piled. A spike is one of the few values that nearly all of a column has."""

from dataclasses import dataclass

import numpy as np

from covey_core.base.arrays import Array, Floats, Integers
from covey_core.columns.encoding import FeatureEncoding
from covey_core.disclosure.ranges import ColumnRanges
from covey_core.fitting.lattice import FineHistograms

from . import tuning


@dataclass(frozen=True)
class Spikes:
    """One column's spikes, in rising order."""

    position: int  # Of the column among the histograms.
    runs: list[tuple[int, int]]  # [start, end) in bins.
    values: Floats  # After the feature's transform.
    sizes: Floats  # In rows.
    is_flag: bool  # Some are neighbouring whole numbers, as 0 and 1 are.
    is_score: bool  # Many are evenly spaced.

    @property
    def variance(self) -> float:
        """The column's variance, if every row lay on its spike."""
        mean = np.average(self.values, weights=self.sizes)
        return float(np.average((self.values - mean) ** 2, weights=self.sizes))


def piled_columns(encoding: FeatureEncoding, ranges: ColumnRanges, histograms: FineHistograms) -> list[Spikes]:
    """The columns with a few values that are not steps of a scale. Flags count only if nothing else varies."""
    columns = [_spikes(encoding, ranges, histograms, position) for position in range(len(histograms.counts))]
    few_valued = [column for column in columns if column and len(column.runs) > 1 and not column.is_score]
    not_flags = [column for column in few_valued if not column.is_flag]
    if not_flags:
        return not_flags
    only_flags_vary = len(few_valued) == np.count_nonzero(varying_features(ranges, histograms))
    return few_valued if only_flags_vary and len(few_valued) > 1 else []


def varying_features(ranges: ColumnRanges, histograms: FineHistograms | None) -> Array:
    """Per feature, whether it is usable, and does not have nearly all of its values in one bin."""
    varying: Array = ranges.usable.copy()
    if histograms:
        n_values = ranges.n_rows - histograms.missing
        varying[histograms.grid.columns] = histograms.counts.max(axis=1) < tuning.PILED_SHARE * n_values
    return varying


def fewest_piled_rows(ranges: ColumnRanges, noise: float) -> float:
    """The rows that a spike or a pile needs: enough to be published, and to stand out from this noise."""
    return max(ranges.privacy.min_rows, tuning.PILE_SIGNIFICANCE * noise)


def _spikes(
    encoding: FeatureEncoding, ranges: ColumnRanges, histograms: FineHistograms, position: int
) -> Spikes | None:
    """One column's spikes, or None if its rows are spread out."""
    fewest_rows = fewest_piled_rows(ranges, histograms.noise)
    starts, ends, sizes = _filled_runs(histograms.counts[position], histograms.noise, fewest_rows)
    n_values = ranges.n_rows - histograms.missing[position]
    are_few = 0 < len(sizes) <= tuning.MAX_PILES
    hold_nearly_all = sizes.sum() >= tuning.PILED_SHARE * n_values - fewest_rows
    if not (are_few and hold_nearly_all and _are_far_apart(starts, ends)):
        return None

    feature = histograms.grid.columns[position]
    edges = histograms.edges[position]
    lows = encoding.value_in_data_units(feature, edges[starts])
    highs = encoding.value_in_data_units(feature, edges[ends])
    return Spikes(
        position=position,
        runs=list(zip(starts.tolist(), ends.tolist(), strict=True)),
        values=(edges[starts] + edges[ends]) / 2,
        sizes=sizes,
        is_flag=_has_whole_neighbours(lows, highs),
        is_score=_is_evenly_spaced(lows, highs),
    )


def _filled_runs(counts: Floats, noise: float, fewest_rows: float) -> tuple[Integers, Integers, Floats]:
    """The first bin, the end and the rows of each run of bins that stand out from the noise, if it has enough rows."""
    filled = counts > tuning.PILE_SIGNIFICANCE * noise
    changes = np.flatnonzero(np.diff(filled, prepend=False, append=False))
    starts, ends = changes.reshape(-1, 2).T
    below_edge = np.append(0, counts.cumsum())
    sizes = below_edge[ends] - below_edge[starts]
    kept = sizes >= fewest_rows
    return starts[kept], ends[kept], sizes[kept]


def _are_far_apart(starts: Integers, ends: Integers) -> bool:
    """Whether every two neighbouring runs of bins are much farther apart than they are wide."""
    widths = ends - starts - 1  # A single value can fill one bin.
    wider = np.maximum(widths[1:], widths[:-1])
    n_empty = starts[1:] - ends[:-1]
    return bool((n_empty >= tuning.SPIKE_EMPTY_BINS + tuning.SPIKE_EMPTY_BINS_PER_WIDTH * wider).all())


def _distance_bounds(lows: Floats, highs: Floats) -> tuple[Floats, Floats]:
    """The shortest and the longest that the distance can be between neighbouring values, each in its [low, high)."""
    return lows[1:] - highs[:-1], highs[1:] - lows[:-1]


def _has_whole_neighbours(lows: Floats, highs: Floats) -> bool:
    """Whether some two neighbouring values can be whole numbers that are 1 apart."""
    shortest, longest = _distance_bounds(lows, highs)
    can_be_whole = np.ceil(lows - 1e-9) < highs
    can_be_one_apart = (shortest < 1) & (longest > 1)
    return bool((can_be_one_apart & can_be_whole[1:] & can_be_whole[:-1]).any())


def _is_evenly_spaced(lows: Floats, highs: Floats) -> bool:
    """Whether several of the distances between neighbouring values, and half of all, can equal the smallest."""
    shortest, longest = _distance_bounds(lows, highs)
    n_even = np.count_nonzero(shortest < longest.min(initial=np.inf))
    return bool(n_even >= max(tuning.EVEN_DISTANCES, len(shortest) / 2))
