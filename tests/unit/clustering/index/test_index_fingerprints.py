"""The search for frequent fingerprints, against sums in plain Python, and the treatment of strays."""

import math
from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from covey_core.clustering.index import tuning
from covey_core.clustering.index.fingerprints import Candidates, FingerprintSearch, extended_key, first_key
from covey_core.clustering.index.strays import automatic_tolerance, chances_of_misses, without_strays
from covey_core.clustering.index.summary import PrimarySummary
from covey_core.design.privacy import Privacy
from covey_core.fitting.budget import Budget
from covey_core.kernels.cpu.fingerprints import MISSING
from covey_core.privacy.accounting import NoisePlan
from covey_core.queries.grid import Grid, PrimaryClusters
from covey_core.queries.query import BUDGET_PARTS
from covey_core.queries.statistics import Total


def summary_of(n_columns, **changes):
    """Columns with two equal primary clusters each, a gap between them, and no background."""
    zeros = np.zeros(n_columns)
    grid = Grid(columns=np.arange(n_columns), first=zeros, exponent=zeros, depth=1)
    background_chance = np.ones((n_columns, MISSING + 1))
    background_chance[:, :2] = 0.5
    summary = PrimarySummary(
        primaries=PrimaryClusters(grid=grid, ids=np.tile([0, 1], (n_columns, 1))),
        n_rows=1000,
        n_background_rows=0,
        sizes=[np.array([500.0, 500])] * n_columns,
        share_present=np.ones(n_columns),
        background_chance=background_chance,
        touches_next=np.zeros(background_chance.shape, bool),
    )
    return replace(summary, **changes)


def ids_of(word):
    """A fingerprint is written as a digit per column, with ? for a missing value."""
    return [MISSING if letter == "?" else int(letter) for letter in word]


def candidates_of(counts):
    return Candidates(np.array([ids_of(word) for word in counts], np.uint8), np.array(list(counts.values()), float))


def counts_of(candidates):
    words = ["".join("?" if id_ == MISSING else str(id_) for id_ in ids) for ids in candidates.fingerprints]
    return dict(zip(words, candidates.counts, strict=True))


def total_of(query, rows):
    grouping = query.grouping
    sums = np.zeros((grouping.slots, query.statistic.width))
    for word, n_rows in rows.items():
        ids = np.array(ids_of(word))
        if MISSING in ids[grouping.multipliers > 0]:
            continue
        slot = ids @ grouping.multipliers % grouping.slots
        if query.statistic.kind == "count":
            sums[slot] += n_rows
        else:
            present = np.flatnonzero(ids != MISSING)
            sums[slot, 2 * present + ids[present]] += n_rows
    return Total(sums if grouping.listed is None else sums[grouping.listed], noise=0.0)


def search(rows, min_cluster_size=None, tuned=tuning.EXACT, **changes):
    """The fingerprints that are found with their counts, and the number of rounds."""
    summary = summary_of(len(next(iter(rows))), n_rows=sum(rows.values()), **changes)
    budget = Budget(NoisePlan(Privacy(level="exact")), BUDGET_PARTS)
    steps = FingerprintSearch(summary, min_cluster_size, min_count=5, tuned=tuned).run(budget, np.random.default_rng(0))
    totals = None
    for n_rounds in range(100):
        try:
            totals = [total_of(query, rows) for query in steps.send(totals).queries]
        except StopIteration as end:
            return counts_of(end.value), n_rounds
    raise AssertionError("the search does not end")


def test_few_columns_need_one_round_and_rare_fingerprints_are_left_out():
    found, n_rounds = search({"011": 300, "100": 600, "111": 11})
    assert list(found.items()) == [("100", 600), ("011", 300)]
    assert n_rounds == 1


def test_a_set_size_is_lowered_by_the_share_of_rows_that_have_no_slot():
    found, _ = search({"00": 401, "01": 50, "10": 49, "0?": 500}, min_cluster_size=100)
    assert found == {"00": 401, "01": 50}


def test_votes_pass_over_strays_and_leave_an_unrecorded_column_open():
    found, n_rounds = search({"0" * 20: 590, "0" * 19 + "1": 10, "1" * 19 + "?": 400})
    assert found == {"0" * 20: 600, "1" * 19 + "?": 400}
    assert n_rounds == 2


def test_a_second_pass_parts_fingerprints_that_differ_outside_the_key():
    rows = {"0" * 20: 500, "0" * 19 + "1": 100, "1" * 20: 400}
    assert search(rows) == (rows, 4)


def test_the_last_pass_keeps_a_split_slots_majority():
    rows = {"0" * 20: 500, "0" * 19 + "1": 100, "1" * 20: 400}
    found, _ = search(rows, tuned=replace(tuning.EXACT, n_passes=1))
    assert found == {"0" * 20: 600, "1" * 20: 400}


def test_a_slot_that_the_background_explains_is_no_cluster():
    # Each slot expects 100 background rows, and so needs more than 2 × 100 + 4 × 10.
    found, _ = search({"00": 900, "01": 241, "10": 240, "11": 100}, n_background_rows=400)
    assert found == {"00": 900, "01": 241}


def test_the_first_key_has_the_most_even_columns_that_enough_rows_have():
    sizes = [np.array(pair, float) for pair in [(990, 10), (500, 500), (600, 400)]]
    assert first_key(summary_of(3, sizes=sizes, share_present=np.full(3, 0.6))).tolist() == [False, True, True]
    assert first_key(summary_of(3, sizes=sizes, share_present=np.full(3, 0.1))).tolist() == [False, True, False]


def test_the_key_grows_by_a_column_for_each_split_slot_and_a_limited_number_more():
    split = np.zeros((3, 40), bool)
    split[1, 2:30] = True
    split[2, 39] = True
    key = extended_key(np.arange(40) == 0, split)
    assert np.flatnonzero(key).tolist() == [0, *range(2, 3 + tuning.MAX_KEY_COLUMNS), 39]


@pytest.mark.parametrize(
    ("other", "count", "across_dips", "is_strays"),
    [
        ("1100000000", 100, False, True),
        ("1110000000", 100, False, False),
        ("1100000000", 101, True, False),
        ("1000000000", 900, True, True),
        ("1000000000", 900, False, False),
        ("?????00000", 900, False, True),
    ],
)
def test_strays_differ_little_and_are_far_rarer_or_lie_across_dips(other, count, across_dips, is_strays):
    summary = summary_of(10, touches_next=np.full((10, MISSING + 1), across_dips))
    kept = counts_of(without_strays(summary, candidates_of({"0" * 10: 1000, other: count})))
    assert list(kept) == (["0" * 10] if is_strays else ["0" * 10, other])


def test_chances_of_misses_agree_with_listing_every_outcome():
    matches = [0.1, 0.5, 1.0, 0.25]
    expected = np.zeros(5)
    for misses in product([False, True], repeat=4):
        expected[sum(misses)] += math.prod(np.where(misses, np.subtract(1, matches), matches))
    np.testing.assert_allclose(chances_of_misses(np.array([matches]), most=2), [expected[:3]])


def test_more_background_lowers_the_tolerance():
    # At most 2, 3 and 4 misses in 20 fair columns have the chances 0.0002, 0.0013 and 0.0059.
    candidates = candidates_of({"0" * 20: 500, "1" * 20: 500})
    summaries = [summary_of(20, n_background_rows=n_rows) for n_rows in (0, 50, 300, 900)]
    assert [automatic_tolerance(summary, candidates) for summary in summaries] == [5, 3, 2, 1]
