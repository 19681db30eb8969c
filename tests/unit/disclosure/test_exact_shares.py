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
