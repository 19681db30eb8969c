"""Cut histograms at their valleys. A part is the bins between two cuts.

A valley is a gap if it sinks to the background, and otherwise only a dip.
"""

import numpy as np

from covey_core.base.arrays import Array, Floats, Integers
from covey_core.kernels.cpu.fingerprints import MAX_PRIMARY_CLUSTERS

from . import tuning
from .background import Chance


def cut_at_valleys(counts: Floats, backgrounds: Floats, chance: Chance) -> Array:
    """Whether each bin starts a new part. Each pass cuts every column at its deepest remaining valley.

    `counts` and the result are (columns, bins), and `backgrounds` has each column's background rows per bin.
    """
    windows = {width: _window_sums(counts, width) for width in tuning.VALLEY_WIDTHS}
    cuts = np.zeros(counts.shape, bool)
    unfinished = np.arange(len(counts))
    for _ in range(MAX_PRIMARY_CLUSTERS - 1):
        parts = cuts[unfinished].cumsum(axis=1)
        depths = np.zeros(parts.shape)
        for width, sums in windows.items():
            depths += _depths(sums[unfinished], width, parts, backgrounds[unfinished], chance)
        has_valley = depths.max(axis=1) > 0
        if not has_valley.any():
            break
        unfinished = unfinished[has_valley]
        cuts[unfinished, _middle_of_deepest(depths[has_valley])] = True
    return cuts


def _window_sums(counts: Floats, width: int) -> Floats:
    """For each bin, the rows in the `width` bins around its lower edge."""
    n_bins = counts.shape[1]
    rows_before = np.pad(counts.cumsum(axis=1), [(0, 0), (1, 0)])
    starts = (np.arange(n_bins) - width // 2).clip(0)
    ends = (np.arange(n_bins) + width // 2).clip(max=n_bins)
    sums: Floats = (rows_before[:, ends] - rows_before[:, starts]).clip(0)
    return sums


def _depths(sums: Floats, width: int, parts: Integers, backgrounds: Floats, chance: Chance) -> Floats:
    """About 1 − valley / peak for each window that is a valley, and 0 for the others."""
    peaks = _lower_peaks(sums, parts)
    # The difference of two Poisson counts, each with the privacy noise of `width` bins.
    deviations = np.sqrt(peaks + sums + 2 * width * chance.noise**2 + 1)
    significant = peaks - sums > chance.z * deviations
    background = width * backgrounds[:, None]
    deep_above_background = (sums - background) * tuning.PEAK_OVER_VALLEY <= peaks - background
    deep_with_background = sums * tuning.PEAK_OVER_VALLEY_WITH_BACKGROUND <= peaks
    return np.where(significant & deep_above_background & deep_with_background, 1 - sums / (peaks + 1), 0)


def _lower_peaks(sums: Floats, parts: Integers) -> Floats:
    """For each window, the lower of the highest window on its left and the highest on its right, within its part."""
    # Lifting each part above all earlier ones keeps a running maximum from crossing a cut.
    lift = parts * (sums.max() + 1)
    left = np.maximum.accumulate(sums + lift, axis=1) - lift
    right = np.maximum.accumulate((sums - lift)[:, ::-1], axis=1)[:, ::-1] + lift
    peaks: Floats = np.minimum(left, right).clip(0)
    return peaks


def _middle_of_deepest(depths: Floats) -> Integers:
    """Each column's deepest bin. In a flat valley that is the middle one, not the first."""
    n_deepest_so_far = (depths == depths.max(axis=1, keepdims=True)).cumsum(axis=1)
    past_half = 2 * n_deepest_so_far > n_deepest_so_far[:, -1:]
    middles: Integers = past_half.argmax(axis=1)
    return middles
