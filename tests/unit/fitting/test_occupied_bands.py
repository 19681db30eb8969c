"""Faint bands count together, and a lone false alarm does not."""

import numpy as np

from covey_core.fitting.columns.tallies import FAR_ODDS, USUAL_ODDS, occupied_bands


def occupied(scores, odds=USUAL_ODDS):
    """The occupied ones of 30 bands. `scores` has some bands' counts, in standard deviations."""
    counts = np.zeros((1, 30))
    counts[0, list(scores)] = list(scores.values())
    return np.flatnonzero(occupied_bands(counts, np.full(30, odds))).tolist()


def test_a_lone_band_needs_more_evidence_far_from_where_values_usually_are():
    assert occupied({7: 4.5}) == []
    assert occupied({7: 5.5}) == [7]
    assert occupied({7: 5.5}, FAR_ODDS) == []
    assert occupied({7: 7}, FAR_ODDS) == [7]


def test_faint_bands_make_a_run_together_and_extend_one():
    assert occupied({5: 3.5, 6: 3.5, 7: 3.5, 8: 3.5}) == [5, 6, 7, 8]
    assert occupied({5: 40, 6: 3, 20: 3}) == [5, 6]


def test_noise_alone_occupies_hardly_any_column():
    noise = np.random.default_rng(0).normal(size=(5_000, 30))
    assert occupied_bands(noise, np.full(30, USUAL_ODDS)).any(axis=1).sum() <= 1
