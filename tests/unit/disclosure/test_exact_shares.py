"""Exact shares, taken together with a cluster's size, pin no small count."""

from collections import defaultdict

import numpy as np
import pytest

from covey_core.disclosure.exact_shares import exact_shares
from covey_core.disclosure.shifts import RawAgreement
from covey_core.study.file import load_study


@pytest.mark.parametrize("size", [33, 49])
def test_no_split_of_two_levels_and_gaps_is_the_only_one_with_its_small_count(size):
    splits_by_figures = defaultdict(list)
    for no in range(size + 1):
        for yes in range(size + 1 - no):
            split = no, yes, size - no - yes
            splits_by_figures[repr(exact_shares(np.array([split], float), 10))].append(split)
    for splits in splits_by_figures.values():
        for counts in zip(*splits, strict=True):
            assert len(set(counts)) > 1 or not 0 < counts[0] < 10


def test_the_interval_of_an_agreement_does_not_count_the_few_who_disagree():
    study = load_study({"method": {"k": 2}, "features": {"x": {}}, "privacy": {"level": "exact"}})
    published = {RawAgreement(np.array([[20.0 - few, few], [0, 20]]), 0).publish(study, []) for few in range(5)}
    assert len(published) == 1


def test_the_commonest_level_is_not_shown_below_another_and_its_interval_holds():
    splits = np.random.default_rng(0).multinomial(60, [0.3, 0.25, 0.2, 0.13, 0.12, 0], 300)
    n_covered = 0
    for split in splits:
        shares = exact_shares(split[None].astype(float), 10).of_values[0]
        commonest = shares[split.argmax()]
        assert commonest.value >= max(share.value for share in shares) - 0.05  # It may have a digit less.
        n_covered += commonest.low <= split.max() / 60 <= commonest.high
    assert n_covered >= 0.95 * len(splits)
