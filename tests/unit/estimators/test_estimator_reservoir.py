import numpy as np
import pytest

from covey.estimators.reservoir import Reservoir

STREAM = np.arange(20_000.0)[:, None]


def test_a_stream_within_the_capacity_is_kept_in_order():
    reservoir = Reservoir(10, STREAM[:3])
    reservoir.add(STREAM[3:8])
    np.testing.assert_array_equal(reservoir.rows, STREAM[:8])


@pytest.mark.parametrize("n_first", [100, 15_000])
def test_every_quarter_of_a_long_stream_is_equally_likely_to_be_kept(n_first):
    reservoir = Reservoir(2_000, STREAM[:n_first])
    for batch in np.array_split(STREAM[n_first:], 7):
        reservoir.add(batch)
    assert reservoir.n_seen == len(STREAM)
    np.testing.assert_allclose(np.histogram(reservoir.rows, 4, (0, len(STREAM)))[0], 500, rtol=0.12)
