"""Primary clusters: runs of adjacent dense bins, column by column."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from covey_core.base.arrays import Array, Floats
from covey_core.disclosure.ranges import spare_rows
from covey_core.disclosure.rules import widened_run
from covey_core.disclosure.significance import significance
from covey_core.kernels.cpu.fingerprints import MAX_PRIMARY_CLUSTERS

Runs = list[tuple[int, int]]  # [start, end) in half bins, so that two runs can share a one-bin gap.

_VALLEY_DEPTH = 4  # A valley is at most a quarter as dense as the lower of its two peaks.
_VALLEY_WIDTHS = (2, 4, 8)  # In bins. Narrower dips come from values that were rounded.
_ENOUGH_GAPS = 6  # columns
_MAX_BACKGROUND = 0.4  # An even floor that holds more of the rows than this is a cluster, not noise.


@dataclass(frozen=True)
class Column:
    runs: Runs
    span: float  # The half bins over which background rows would spread.
    background: float = 0.0  # How many rows seem to be spread evenly.


def level_runs(counts: Floats, threshold: float) -> Column:
    """Levels have no order, so each dense one stands alone."""
    dense = np.flatnonzero(counts > threshold).tolist()
    return Column([(2 * level, 2 * level + 2) for level in dense], 2 * max(len(dense), 1))


def threshold_runs(counts: Floats, min_density: float, min_count: int) -> Column:
    """The paper's rule: merge adjacent bins with more than `min_density` rows. A thinner end would show an extreme."""
    dense = (counts > min_density) & (counts >= min_count)
    bounds = np.flatnonzero(np.diff(dense, prepend=False, append=False)).reshape(-1, 2).tolist()
    by_size = sorted(bounds, key=lambda run: -counts[run[0] : run[1]].sum())[:MAX_PRIMARY_CLUSTERS]
    runs = [(2 * start, 2 * end) for start, end in sorted(by_size)]
    return Column(runs, 2 * len(counts))


def automatic_runs(counts: Floats, noise: float, min_count: int) -> list[Column]:
    """Cut each column at its valleys, then trim each part to where it rises above the background."""
    z = significance(counts.size, 0.02)
    counts = np.array([_fill_comb(column, z * noise) for column in counts])
    floors, spans = np.array([_floor(column, z * noise) for column in counts]).T
    # Background rows lie under every column alike; a higher floor in one column is a wide cluster.
    backgrounds = np.minimum(floors, 1.25 * np.quantile(floors * spans, 0.25) / spans)
    thresholds = 1.5 * backgrounds + z * np.sqrt(backgrounds + noise**2)
    cuts = _cut_at_valleys(counts, backgrounds, noise, z)
    # A dip may be a wide cluster under two narrow ones. With enough real gaps, that risk is not worth taking.
    gaps = cuts & (counts <= thresholds[:, None] + z)
    if gaps.any(axis=1).sum() >= _ENOUGH_GAPS:
        cuts = gaps
    least = max(min_count, z * noise)
    coarse = min_count > 1 and not noise
    return [
        Column(
            _trim(column, np.flatnonzero(cut), threshold, background, least, min_count, coarse),
            2 * span,
            background * span,
        )
        for column, cut, threshold, background, span in zip(counts, cuts, thresholds, backgrounds, spans, strict=True)
    ]


def _fill_comb(counts: Floats, threshold: float) -> Floats:
    """Whole numbers fill every few bins and none between. Spread them, or each would be a cluster."""
    steps = np.diff(np.flatnonzero(counts > threshold))
    if len(steps) < 7 or (steps == 1).mean() > 0.25:
        return counts
    spacing = int(np.median(steps))
    if (abs(steps - spacing) <= 1).mean() < 0.75:
        return counts
    return np.convolve(counts, np.full(spacing, 1 / spacing), "same")


def _cut_at_valleys(counts: Floats, backgrounds: Floats, noise: float, z: float) -> Array:
    """Marks the bins that start a new part. Each pass cuts every column's deepest remaining valley."""
    cuts = np.zeros(counts.shape, bool)
    running = np.pad(counts.cumsum(axis=1), [(0, 0), (1, 0)])
    bins, active = np.arange(counts.shape[1]), np.arange(len(counts))
    windows = {
        width: (running[:, (bins + width // 2).clip(max=len(bins))] - running[:, (bins - width // 2).clip(0)]).clip(0)
        for width in _VALLEY_WIDTHS
    }
    for _ in range(MAX_PRIMARY_CLUSTERS - 1):
        part, depth = cuts[active].cumsum(axis=1), np.zeros((len(active), len(bins)))
        for width, all_sums in windows.items():
            sums = all_sums[active]
            lift = part * (sums.max() + 1)  # Keeps a running maximum from crossing a cut.
            left = np.maximum.accumulate(sums + lift, axis=1) - lift
            right = np.maximum.accumulate((sums - lift)[:, ::-1], axis=1)[:, ::-1] + lift
            peak = np.minimum(left, right).clip(0)
            clear = peak - sums > z * np.sqrt(peak + sums + 2 * width * noise**2 + 1)
            floor = width * backgrounds[active, None]
            deep = (sums - floor) * _VALLEY_DEPTH <= peak - floor
            depth += np.where(clear & deep & (2 * sums <= peak), 1 - sums / (peak + 1), 0)
        found = depth.max(axis=1) > 0
        if not found.any():
            break
        active, depth = active[found], depth[found]
        # The middle of a flat valley, not its first bin.
        deepest = (depth == depth.max(axis=1, keepdims=True)).cumsum(axis=1)
        cuts[active, (2 * deepest > deepest[:, -1:]).argmax(axis=1)] = True
    return cuts


def _floor(counts: Floats, threshold: float) -> tuple[float, int]:
    """The rows per bin in the emptiest tenth of the column's span, and that span in bins."""
    filled = np.flatnonzero(counts > threshold)
    inside = counts[filled[0] + 1 : filled[-1]] if len(filled) else filled
    if len(inside) < 8:
        return 0.0, len(inside) + 2
    width = max(2, len(inside) // 10)
    floor = max(0.0, np.convolve(inside, np.ones(width), "valid").min() / width)
    # A tail that sinks into the privacy noise also ends at about the threshold.
    return (floor if floor > 2.5 * threshold and floor * len(inside) <= _MAX_BACKGROUND * counts.sum() else 0.0), len(
        inside
    ) + 2


def _trim(
    counts: Floats, cuts: Array, threshold: float, background: float, least: float, min_count: int, coarse: bool
) -> Runs:
    """Each part's dense core, with room for its tails. With `coarse`, no run's end shows a row's value."""
    cores, margins = [], []
    for start, end in pairwise([0, *cuts.tolist(), len(counts)]):
        part = counts[start:end]
        running = np.where(part > min(threshold, background + part.max() / _VALLEY_DEPTH), part, 0).cumsum()
        mass = running[-1]
        if mass < least:
            continue
        spare = spare_rows(mass, min_count)
        first, last = int(np.searchsorted(running, spare, "right")), int(np.searchsorted(running, mass - spare))
        if coarse:
            first, last = widened_run(start + first, start + last)
            first = max(first - start, 0)
            last = min(last - start, len(part) - 1)
        cores.append((2 * (start + first), 2 * (start + last + 1)))
        # Room for the tails: half the core's width, unless that would let in much of the background.
        room = min(last + 1 - first, 0.01 * mass / background) if background else last + 1 - first
        margins.append(max(1, int(room)))
    middles = [(before[1] + after[0]) // 2 for before, after in pairwise(cores)]
    limits = pairwise([0, *middles, 2 * len(counts)])
    return [
        (int(max(start - margin, lowest)), int(min(end + margin, highest)))
        for (start, end), margin, (lowest, highest) in zip(cores, margins, limits, strict=False)
    ]
