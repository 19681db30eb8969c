"""From histograms to primary clusters. Runs are in half bins."""

import numpy as np
import pytest

from covey_core.clustering.index.background import Chance, find_backgrounds
from covey_core.clustering.index.densities import BinDensities, automatic_depth
from covey_core.clustering.index.primary import (
    ColumnRuns,
    automatic_runs,
    find_runs,
    level_runs,
    smooth_comb,
    threshold_runs,
)
from covey_core.clustering.index.stability import fingerprint_stabilities
from covey_core.clustering.index.summary import summarise
from covey_core.clustering.index.valleys import cut_at_valleys
from covey_core.kernels.cpu.fingerprints import MAX_PRIMARY_CLUSTERS, MISSING
from covey_core.queries.grid import Grid

NO_NOISE = Chance(noise=0.0, z=3.0)


def histogram(*stretches):
    """Each stretch is the rows per bin and a number of bins."""
    return np.concatenate([np.full(n_bins, float(height)) for height, n_bins in stretches])


def cuts_of(counts, background=0.0, chance=NO_NOISE):
    (cuts,) = cut_at_valleys(counts[None], np.array([background]), chance)
    return np.flatnonzero(cuts).tolist()


def runs_of(counts, min_count=1):
    (column,) = automatic_runs(counts[None], noise=0.0, min_count=min_count)
    return column.runs


@pytest.mark.parametrize(
    ("n_rows", "noise", "depth"), [(4096, 0, 7), (4096, 63.5, 5), (10, 0, 4), (4096, 1e9, 4), (1e9, 0, 10)]
)
def test_bins_grow_in_number_with_the_rows_and_shrink_with_the_noise(n_rows, noise, depth):
    assert automatic_depth(n_rows, noise) == depth


def test_the_papers_rule_merges_adjacent_bins_above_the_threshold():
    counts = np.array([9.0, 6, 5, 0, 7, 0, 8, 8])
    assert threshold_runs(counts, min_density=5, min_count=1).runs == [(0, 4), (8, 10), (12, 16)]
    assert threshold_runs(counts, min_density=5, min_count=8).runs == [(0, 2), (12, 16)]


def test_of_too_many_runs_the_largest_are_kept():
    counts = np.zeros(600)
    counts[::2] = np.arange(1, 301)
    runs = threshold_runs(counts, min_density=0, min_count=1).runs
    assert runs == [(4 * number, 4 * number + 2) for number in range(300 - MAX_PRIMARY_CLUSTERS, 300)]


def test_neighbouring_levels_stay_apart():
    assert level_runs(np.array([50.0, 50, 4, 50]), threshold=4).runs == [(0, 2), (2, 4), (6, 8)]


def test_a_comb_is_smoothed_unless_it_is_short_or_irregular():
    comb = np.tile([90.0, 0, 0], 10)
    np.testing.assert_allclose(smooth_comb(comb, 0)[:-1], 30)
    assert smooth_comb(comb[:21], 0).tolist() == comb[:21].tolist()
    irregular = np.bincount([0, 2, 9, 12, 24, 26, 41, 47, 70]) * 90.0
    assert smooth_comb(irregular, 0).tolist() == irregular.tolist()


def test_a_flat_valley_is_cut_once_in_its_middle():
    assert cuts_of(histogram((100, 10), (0, 12), (100, 10))) == [16]
    assert cuts_of(histogram((100, 10), (0, 12), (100, 10), (5, 8), (300, 10))) == [16, 36]


def test_a_shallow_valley_is_cut_only_if_the_background_fills_it():
    counts = histogram((1000, 10), (400, 12), (1000, 10))
    assert cuts_of(counts) == []
    assert cuts_of(counts, background=400) == [16]


def test_a_valley_that_chance_or_noise_explains_is_not_cut():
    assert cuts_of(histogram((1, 10), (0, 12), (1, 10))) == []
    assert cuts_of(histogram((100, 10), (0, 12), (100, 10)), chance=Chance(noise=100.0, z=3.0)) == []


def test_a_wide_cluster_in_one_column_is_not_taken_for_background():
    usual = histogram((10, 20), (1000, 10), (10, 20))
    wide = histogram((50, 20), (1000, 10), (50, 20))
    backgrounds = find_backgrounds(np.array([usual, usual, usual, wide]), NO_NOISE)
    assert [background.per_bin for background in backgrounds] == [10, 10, 10, 12.5]
    assert backgrounds[0].n_bins == 50
    assert backgrounds[0].min_density == pytest.approx(15 + 3 * 10**0.5)


def test_a_uniform_column_is_a_cluster_and_not_background():
    (background,) = find_backgrounds(histogram((100, 50))[None], NO_NOISE)
    assert background.per_bin == 0


def test_a_run_is_padded_by_half_its_width_up_to_halfway_to_the_next():
    assert runs_of(histogram((0, 20), (100, 8), (0, 20))) == [(32, 64)]
    assert runs_of(histogram((0, 20), (100, 8), (0, 3), (100, 8), (0, 1))) == [(32, 59), (59, 80)]


def test_background_narrows_the_padding():
    # A hundredth of the core's 10,000 rows, over 40 background rows a bin, is 2 half bins.
    assert runs_of(histogram((40, 20), (1000, 10), (40, 20))) == [(38, 62)]


def test_without_noise_one_outlying_row_does_not_move_a_run():
    counts = histogram((0, 20), (100, 8), (0, 20))
    with_outlier = counts.copy()
    with_outlier[33] = 1
    assert runs_of(with_outlier, min_count=10) == runs_of(counts, min_count=10)
    assert runs_of(with_outlier, min_count=1) != runs_of(counts, min_count=1)


def test_dips_are_cut_only_while_few_columns_have_gaps():
    dip = histogram((0, 16), (1000, 10), (100, 12), (1000, 10), (0, 15), (1, 1))
    gap = histogram((0, 16), (1000, 10), (0, 12), (1000, 10), (0, 15), (1, 1))
    for n_gaps, n_runs in [(5, 2), (6, 1)]:
        columns = automatic_runs(np.array([dip] + [gap] * n_gaps), noise=0.0, min_count=1)
        assert [len(column.runs) for column in columns] == [n_runs] + [2] * n_gaps


def test_a_summary_of_a_categorical_and_a_numeric_column():
    densities = BinDensities(
        grid=Grid(columns=[0, 1], first=[0, 0], exponent=[0, 0], depth=2),
        counts=np.array([[70.0, 30, 0, 0], [20, 30, 0, 25]]),
        n_missing=np.array([0.0, 25]),
        n_levels=np.array([2, 0]),
        noise=0.0,
        n_rows=100,
    )
    summary = summarise(densities, find_runs(densities, min_density=5, min_count=1))
    assert [sizes.tolist() for sizes in summary.sizes] == [[70, 30], [50, 25]]
    assert summary.share_present.tolist() == [1, 0.75]
    assert summary.match_chances(np.array([[0, 0], [MISSING, 1]])).tolist() == [[0.5, 0.5], [1, 0.25]]
    assert not summary.touches_next.any()


def test_stability_is_the_best_column_toward_the_closest_rival():
    counts = np.array([[100.0, 40, 80, 0, 50], [100, 10, 100, 0, 0]])
    columns = [ColumnRuns([(0, 3), (3, 7), (7, 10)], span=10), ColumnRuns([(0, 3), (3, 6)], span=10)]
    fingerprints = np.array([[0, 0], [1, 0], [0, 1], [2, MISSING]], np.uint8)
    assert fingerprint_stabilities(counts, columns, fingerprints, fingerprints).tolist() == [0.5, 0.5, 0.9, 1]
    assert np.isnan(fingerprint_stabilities(counts, columns, fingerprints[:1], fingerprints[:1])).all()
