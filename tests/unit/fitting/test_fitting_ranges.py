"""Noise in one bin of a column's magnitudes does not set that column's range."""

import numpy as np
import pytest

from covey_core.fitting.ranges import without_far_false_alarms
from covey_core.queries.groupings import AllRows
from covey_core.queries.statistics import Magnitudes, Total
from support import answer

NOISE = 20
DOUBTFUL = 5 * NOISE  # More than a bin needs, and as much as noise gives in one study of some thousands.


def kept(rows, false_alarm=None):
    """The values, of those in `rows` and `false_alarm`, whose bins are kept. `rows` has each value's count."""
    magnitudes = Magnitudes(columns=[0])
    counts = rows | ({false_alarm: DOUBTFUL} if false_alarm else {})
    histograms = {value: answer(AllRows(), magnitudes, [[value]]) for value in counts}
    total = Total(sum(float(count) * histograms[value] for value, count in counts.items()), NOISE)
    cleaned = without_far_false_alarms(total, 4.3, magnitudes.edges, sum(rows.values()))
    return {value for value in counts if value is not np.nan and (cleaned.values * histograms[value]).any()}


@pytest.mark.parametrize("false_alarm", [1e13, -1e7, 2e5])
def test_a_doubtful_bin_far_above_the_values_is_dropped(false_alarm):
    assert kept({70.0: 3_000, 140.0: 900}, false_alarm) == {70.0, 140.0}


def test_a_column_of_zeros_or_gaps_gets_no_range_from_noise():
    assert kept({np.nan: 3_000}, 1e13) == set()
    assert kept({0.0: 3_000}, 1e13) == {0.0}


def test_tails_sparse_columns_and_certain_far_groups_stay():
    assert kept({70.0: 3_000, 200.0: DOUBTFUL, -30.0: DOUBTFUL}) == {70.0, 200.0, -30.0}
    assert kept({10.0: 3_000, 600.0: 1.1 * DOUBTFUL}) == {10.0, 600.0}
    assert kept({np.nan: 3_000, 5e4: DOUBTFUL}) == {5e4}
    assert kept({0.0: 3_000, 1.0: DOUBTFUL}) == {0.0, 1.0}
    assert kept({70.0: 3_000, 1e6: 2 * DOUBTFUL}) == {70.0, 1e6}
