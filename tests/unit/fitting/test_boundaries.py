"""Listing, measuring and joining the boundaries between parts, and the stabilities that follow from them."""

import numpy as np
import pytest

from covey_core.design.privacy import Privacy
from covey_core.fitting.boundaries import Boundaries
from covey_core.fitting.budget import Budget
from covey_core.fitting.stability import has_valley, part_stabilities
from covey_core.privacy.accounting import NoisePlan
from covey_core.queries.query import BUDGET_PARTS
from covey_core.queries.statistics import Total
from support import plain_space


def on_a_line(places, *, private=False, step=0.0, piles=None):
    centers = np.array(places, float)[:, None]
    sizes = np.full(len(places), 1000.0)
    pile_of_cell = None if piles is None else np.array(piles)
    return Boundaries(plain_space(1), centers, sizes, np.array([step]), 2, private=private, pile_of_cell=pile_of_cell)


def measure(boundaries, densities, noise=0.0):
    """Answer with a histogram per pair, given its density as a function of the place. Returns what was asked."""
    steps = boundaries.measure(Budget(NoisePlan(Privacy(level="exact")), BUDGET_PARTS), 1.0, 0.5)
    statistic = next(steps).queries[0].statistic
    edges = np.concatenate([-statistic.edges[::-1], [0], statistic.edges])
    middles = (edges[1:] + edges[:-1]) / 2
    counts = np.concatenate([density(middles) * np.diff(edges) for density in densities])
    with pytest.raises(StopIteration):
        steps.send([Total(counts[None], noise)])
    return statistic


def even(height):
    return lambda places: np.full(len(places), height)


def dip(floor):
    return lambda places: np.where(abs(places) < 0.6, floor, 5000.0)


def test_gaps_and_stretches_are_as_worked_by_hand():
    boundaries = on_a_line([0, 1, 4, 6])  # Their spacings are 1, 1, 2 and 2.
    assert boundaries.pairs.tolist() == [[0, 1], [0, 2], [0, 3], [1, 2], [1, 3], [2, 3]]
    assert boundaries.gaps.tolist() == [1, 4, 6, 3, 5, 2]
    assert boundaries.stretch.tolist() == [1, 2, 3, 1.5, 2.5, 1]


def test_under_noise_a_pair_with_a_cell_between_is_left_out():
    assert on_a_line([0, 1, 2, 3], private=True).pairs.tolist() == [[0, 1], [1, 2], [2, 3]]


def test_parts_in_different_piles_are_never_neighbours():
    boundaries = on_a_line([0, 1, 2, 3], piles=[0, 0, 1, 1])
    assert boundaries.pairs.tolist() == [[0, 1], [2, 3]]
    boundaries.join_pile(1)
    assert boundaries.parts.tolist() == [0, 1, 2, 2]
    assert boundaries.sizes.tolist() == [1000, 1000, 2000, 0]
    assert boundaries.pairs.tolist() == [[0, 1]]


def test_a_join_adds_up_histograms_toward_a_shared_neighbour_and_keeps_the_shorter_gap():
    boundaries = on_a_line([0, 4, 1])

    def in_lower_part(places):
        return np.where(places < 0, 100.0, 0)

    # Part 1 is the higher of (0, 1) and the lower of (1, 2), so both its sides fill only if one is turned round.
    measure(boundaries, [in_lower_part, even(0), in_lower_part], noise=3)
    boundaries.join(1)
    assert boundaries.parts.tolist() == [0, 1, 0]
    assert boundaries.sizes.tolist() == [2000, 1000, 0]
    assert boundaries.pairs.tolist() == [[0, 1]]
    assert boundaries.gaps.tolist() == [3]
    assert boundaries.noise_variances.tolist() == [18]
    assert boundaries.verdicts.contact == pytest.approx([100])


def test_only_unchanged_parts_are_averaged_with_their_earlier_histogram():
    boundaries = on_a_line([0, 1, 2, 3], private=True)
    measure(boundaries, [even(100)] * 3, noise=2)
    boundaries.join(2)
    measure(boundaries, [even(200)] * 2, noise=4)
    assert boundaries.verdicts.contact == pytest.approx([0.8 * 100 + 0.2 * 200, 200])
    assert boundaries.noise_variances == pytest.approx([1 / (1 / 4 + 1 / 16), 16])


@pytest.mark.parametrize(("step", "unit"), [(0, 2), (1, 2), (5, 5)])
def test_a_histograms_unit_is_at_least_the_lattices_step(step, unit):
    assert measure(on_a_line([0, 2], step=step), [even(100)]).units.tolist() == [unit]


def test_a_contact_is_prominent_if_it_is_fair_for_either_part():
    boundaries = on_a_line([0, 1, 2])
    measure(boundaries, [even(1000), even(20), even(100)])
    assert boundaries.prominence == pytest.approx([1, 20 / (0.4 * 100), 1])


@pytest.mark.parametrize(("floor", "stability", "structured"), [(0, 1, True), (1250, 0.75, True), (5000, 0, False)])
def test_stability_is_the_depth_of_the_valley(floor, stability, structured):
    boundaries = on_a_line([0, 1])
    measure(boundaries, [dip(floor)])
    assert part_stabilities(boundaries) == pytest.approx([stability] * 2)
    assert has_valley(boundaries) is structured


def test_a_part_is_as_stable_as_its_weakest_boundary():
    boundaries = on_a_line([0, 1, 2], private=True)
    measure(boundaries, [even(5000), dip(0)], noise=1)
    assert part_stabilities(boundaries) == pytest.approx([0, 0, 1])


def test_noise_can_hide_stability_and_structure():
    boundaries = on_a_line([0, 1], private=True)
    measure(boundaries, [dip(0)], noise=100)
    assert np.isnan(part_stabilities(boundaries)).all()
    assert has_valley(boundaries) is None
