"""The step between a column's neighbouring values."""

import math

import numpy as np
import pytest

from covey_core.columns.encoding import FeatureEncoding
from covey_core.columns.features import Feature
from covey_core.design.privacy import Privacy
from covey_core.disclosure.ranges import ColumnRanges
from covey_core.disclosure.shapes import RANKS, ColumnShapes
from covey_core.fitting.lattice import FineHistograms, lattice_steps
from covey_core.queries.grid import Grid
from support import plain_space

GRID = Grid(columns=[0], first=[0], exponent=[-2], depth=5)  # 32 bins, each a quarter wide.


def step_of(filled_bins, *, elsewhere=0.0, noise=0.0, scale=1.0, feature=None, decimals=0.0):
    counts = np.full((1, 32), elsewhere)
    counts[0, filled_bins] = 500
    low, high = np.zeros(1), np.full(1, 8.0)
    quantiles = np.zeros((1, len(RANKS)))
    shapes = ColumnShapes(high, high, high, quantiles, np.array([decimals]), low, high)
    ranges = ColumnRanges(counts.sum(), low, high, low, high, np.ones(1, bool), [], Privacy(), shapes)
    histograms = None if feature else FineHistograms(GRID, GRID.edges, counts, np.zeros(1), noise)
    space = plain_space(1).replace(scale=np.array([scale]))
    return lattice_steps(FeatureEncoding({"x": feature or Feature()}), ranges, space, histograms)[0]


def test_whole_numbers_are_one_scaled_unit_apart_even_if_one_is_absent():
    assert step_of([0, 4, 8, 16, 20], scale=3) == 3


@pytest.mark.parametrize("filled_bins", [range(4, 20), [8], [0, 4, 10, 11, 12]])
def test_there_is_no_step_unless_several_isolated_bins_hold_most_values(filled_bins):
    assert step_of(list(filled_bins)) == 0


def test_bins_within_the_noise_count_as_empty():
    assert step_of([0, 8, 16, 24], elsewhere=12) == 0
    assert step_of([0, 8, 16, 24], elsewhere=12, noise=10) == 2


def test_levels_are_a_lattice_without_any_histogram():
    assert step_of([], feature=Feature(levels=["a", "b"])) == math.sqrt(2)


def test_the_decimals_give_a_step_that_the_histogram_hides_and_the_histogram_a_wider_one():
    assert step_of(list(range(4, 20)), decimals=0.1) == 0.1
    assert step_of([0, 8, 16, 24], decimals=1.0) == 2


def test_a_logarithms_step_is_that_among_its_low_values():
    assert step_of([], feature=Feature(transform="log"), decimals=0.1) == pytest.approx(math.log(1.05 / 0.95))
    assert step_of([], feature=Feature(transform="log1p"), decimals=1.0) == pytest.approx(math.log(1.5 / 0.5))
