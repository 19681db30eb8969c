"""What the statistics that describe columns add up."""

import numpy as np
import pytest

from covey_core.kernels.cpu.offsets import UNIT
from covey_core.kernels.cpu.summaries import LOG, LOG1P, PLAIN
from covey_core.queries.groupings import AllRows
from covey_core.queries.statistics import Decimals, JointMoments, WeightedBands
from support import answer


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_decimals_are_those_of_the_data_s_units(dtype):
    values = np.array([3, 140, 0.1, 36.6, 7.41, 0.025, np.pi, 1e-5, np.nan])
    rows = np.column_stack([-values, np.log(values), np.log1p(values), 0 * values]).astype(dtype)
    counts = answer(AllRows(), Decimals(columns=range(4), transforms=[PLAIN, LOG, LOG1P, PLAIN]), rows)
    assert counts.reshape(4, -1).tolist() == [[2, 2, 1, 1, 2, 0, 1]] * 3 + [[0, 0, 0, 0, 0, 8, 1]]


def test_a_row_s_weights_are_shortened_only_if_they_are_too_long_together():
    bands = WeightedBands(columns=[0, 1], cuts=[1, 5], weights=[10, UNIT, 20, 30, UNIT, 40])
    assert answer(AllRows(), bands, [[0.0, np.nan], [np.nan, 4.9]]).tolist() == [[10, 0, 20, 30, 0, 40]]
    both_high = answer(AllRows(), bands, [[1.0, 5.0]])[0]
    np.testing.assert_allclose(both_high, np.array([0, 1, 0, 0, 1, 0]) * UNIT / 2**0.5, atol=2)


def test_joint_moments_are_those_of_the_values_within_each_layer_s_bounds():
    values = np.array([9.0, 12, 30, np.nan])
    weights = {"first_weights": [0.01, 0.02], "second_weights": [0.003, 0.004]}
    moments = JointMoments(columns=[0], middle=[10], scale=[0.5], low=[8, 0], high=[14, 20], **weights)
    z = np.array([[-0.5, 1, 2], [-0.5, 1, 5]])
    expected = np.array([z.sum(axis=1), (z**2 - 1).sum(axis=1)]) * list(weights.values())
    np.testing.assert_allclose(answer(AllRows(), moments, values[:, None])[0], expected.ravel() * UNIT, atol=3)


def test_settings_that_do_not_fit_the_columns_are_refused():
    with pytest.raises(ValueError, match="do not fit"):
        WeightedBands(columns=[0, 1], cuts=[1, 2, 3], weights=[1] * 6)
    with pytest.raises(ValueError, match="too large"):
        WeightedBands(columns=[0], cuts=[1], weights=[1, 1, UNIT + 1])
    with pytest.raises(ValueError, match="one layer or two"):
        layers = dict.fromkeys(["low", "high", "first_weights", "second_weights"], (1, 1, 1))
        JointMoments(columns=[0], middle=[0], scale=[1], **layers)
    with pytest.raises(ValueError, match="unknown"):
        Decimals(columns=[0], transforms=[3])
