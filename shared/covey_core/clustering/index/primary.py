"""Step 2: each column's primary clusters, which are runs of adjacent dense bins."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from covey_core.base.arrays import Array, Floats
from covey_core.disclosure.ranges import spare_rows
from covey_core.disclosure.rules import widened_run
from covey_core.disclosure.significance import significance
from covey_core.kernels.cpu.fingerprints import MAX_PRIMARY_CLUSTERS

from . import tuning
from .background import Background, Chance, find_backgrounds
from .densities import BinDensities
from .valleys import cut_at_valleys

Runs = list[tuple[int, int]]  # [start, end) in half bins, so that two runs can share a one-bin gap.


@dataclass(frozen=True)
class ColumnRuns:
    """One column's primary clusters, in order, and the background under them."""

    runs: Runs
    span: float  # The half bins over which background rows would spread.
    n_background_rows: float = 0.0

    @property
    def bins(self) -> list[slice]:
        """For each run, the whole bins that it reaches into."""
        return [slice(start // 2, (end + 1) // 2) for start, end in self.runs]


def find_runs(densities: BinDensities, min_density: float | None, min_count: int) -> list[ColumnRuns]:
    """Every column's primary clusters. Numeric ones follow the paper's rule if the study sets `min_density`."""
    numeric_counts = densities.counts[densities.numeric]
    if min_density is None and len(numeric_counts):
        numeric_runs = iter(automatic_runs(numeric_counts, densities.noise, min_count))
    else:
        numeric_runs = (threshold_runs(counts, min_density or 0, min_count) for counts in numeric_counts)

    z = significance(int(densities.n_levels.sum()) + 1, tuning.FALSE_ALARMS)
    level_threshold = max(min_density or 0, min_count - 1, z * densities.noise)
    return [
        level_runs(counts[:n_levels], level_threshold) if n_levels else next(numeric_runs)
        for counts, n_levels in zip(densities.counts, densities.n_levels, strict=True)
    ]


def level_runs(counts: Floats, threshold: float) -> ColumnRuns:
    """A categorical column's primary clusters. Levels have no order, so each dense one stands alone."""
    dense = np.flatnonzero(counts > threshold).tolist()
    runs = [(2 * level, 2 * level + 2) for level in dense]
    return ColumnRuns(runs, span=2 * max(len(dense), 1))


def threshold_runs(counts: Floats, min_density: float, min_count: int) -> ColumnRuns:
    """The paper's Algorithm 2: merge adjacent bins that hold more than `min_density` rows."""
    dense = (counts > min_density) & (counts >= min_count)  # A thinner end would show an extreme.
    changes = np.flatnonzero(np.diff(dense, prepend=False, append=False))
    bounds = changes.reshape(-1, 2).tolist()
    largest = sorted(bounds, key=lambda run: -counts[run[0] : run[1]].sum())[:MAX_PRIMARY_CLUSTERS]
    runs = [(2 * start, 2 * end) for start, end in sorted(largest)]
    return ColumnRuns(runs, span=2 * len(counts))


def automatic_runs(counts: Floats, noise: float, min_count: int) -> list[ColumnRuns]:
    """Cut each column at its valleys, then trim each part to where it rises above the background.

    `counts` is (columns, bins), and `noise` the standard deviation of the privacy noise in each.
    """
    chance = Chance(noise, z=significance(counts.size, tuning.FALSE_ALARMS))
    counts = np.array([smooth_comb(column, chance.noise_floor) for column in counts])
    backgrounds = find_backgrounds(counts, chance)
    cuts = _choose_cuts(counts, backgrounds, chance)
    columns = []
    for column_counts, column_cuts, background in zip(counts, cuts, backgrounds, strict=True):
        cores = _dense_cores(column_counts, column_cuts, background, chance, min_count)
        runs = _padded_runs(cores, background, len(column_counts))
        n_background_rows = background.per_bin * background.n_bins
        columns.append(ColumnRuns(runs, span=2 * background.n_bins, n_background_rows=n_background_rows))
    return columns


def smooth_comb(counts: Floats, noise_floor: float) -> Floats:
    """The histogram, smoothed if it is a comb.

    Whole numbers fill every few bins and none between. Unless they are spread out, each would be a primary cluster.
    """
    teeth = np.flatnonzero(counts > noise_floor)
    spacings = np.diff(teeth)
    if len(teeth) < tuning.COMB_MIN_TEETH or (spacings == 1).mean() > tuning.COMB_MAX_TOUCHING:
        return counts
    usual = int(np.median(spacings))
    if (abs(spacings - usual) <= 1).mean() < tuning.COMB_MIN_REGULAR:
        return counts
    return np.convolve(counts, np.full(usual, 1 / usual), "same")


def _choose_cuts(counts: Floats, backgrounds: list[Background], chance: Chance) -> Array:
    """Whether each bin starts a new part: at every valley, or only at the gaps if enough columns have some."""
    valleys = cut_at_valleys(counts, np.array([background.per_bin for background in backgrounds]), chance)
    min_densities = np.array([background.min_density for background in backgrounds])
    gaps = valleys & (counts <= min_densities[:, None] + chance.z)  # A few stray rows do not close a gap.
    # A dip may be a wide cluster under two narrow ones. With enough real gaps, that risk is not worth taking.
    return gaps if gaps.any(axis=1).sum() >= tuning.ENOUGH_COLUMNS_WITH_GAPS else valleys


@dataclass(frozen=True)
class _Core:
    """The bins [start, end) that hold nearly all of a part's dense rows."""

    start: int
    end: int
    n_rows: float


def _dense_cores(counts: Floats, cuts: Array, background: Background, chance: Chance, min_count: int) -> list[_Core]:
    """The core of each of a column's parts that has enough rows."""
    ends_show_values = min_count > 1 and not chance.noise
    cores = []
    for start, end in pairwise([0, *np.flatnonzero(cuts).tolist(), len(counts)]):
        rows_so_far = _dense_rows(counts[start:end], background).cumsum()
        n_rows = rows_so_far[-1]
        if n_rows < max(min_count, chance.noise_floor):
            continue
        spare = spare_rows(n_rows, min_count)
        first = start + int(np.searchsorted(rows_so_far, spare, "right"))
        last = start + int(np.searchsorted(rows_so_far, n_rows - spare))
        if ends_show_values:
            first, last = widened_run(first, last)
        cores.append(_Core(max(first, start), min(last + 1, end), n_rows))
    return cores


def _dense_rows(counts: Floats, background: Background) -> Floats:
    """A part's counts, with 0 in the bins that are not dense. A low part is measured against its own peak."""
    valley_height = background.per_bin + counts.max() / tuning.PEAK_OVER_VALLEY
    return np.where(counts > min(background.min_density, valley_height), counts, 0)


def _padded_runs(cores: list[_Core], background: Background, n_bins: int) -> Runs:
    """The cores in half bins, each with padding for its tails that stops halfway to the next core."""
    if not cores:
        return []
    halfway = [before.end + after.start for before, after in pairwise(cores)]  # Twice the mean, so in half bins.
    runs = []
    for core, (lowest, highest) in zip(cores, pairwise([0, *halfway, 2 * n_bins]), strict=True):
        padding = _padding(core, background)
        runs.append((max(2 * core.start - padding, lowest), min(2 * core.end + padding, highest)))
    return runs


def _padding(core: _Core, background: Background) -> int:
    """The half bins on each side of a core: half its width, unless that would let in much of the background."""
    padding: float = core.end - core.start
    if background.per_bin:
        padding = min(padding, tuning.PADDING_IMPURITY * core.n_rows / background.per_bin)
    return max(1, int(padding))
