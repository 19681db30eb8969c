"""Ties, and which parts are joined."""

import numpy as np
import pytest
from modes_support import finish, search_of, true_totals

from covey_core.clustering.modes import tuning
from covey_core.clustering.modes.joining import join_parts
from covey_core.clustering.modes.ties import is_flat, is_open, tie_strengths
from covey_core.fitting.boundaries import Boundaries
from support import plain_space


def one_pair(*, evidence=-2.0, contact=500.0, peak=500.0, stretch=1.0, noise=0.0):
    """Two cells that are 2 apart, of 100 and 400 rows, with this verdict on their boundary."""
    centers = np.array([[0.0], [2.0]])
    boundaries = Boundaries(plain_space(1), centers, np.array([100.0, 400]), np.zeros(1), 1, private=bool(noise))
    boundaries.verdicts.evidence[:] = evidence
    boundaries.verdicts.contact[:] = contact
    boundaries.verdicts.peak[:] = peak
    boundaries.stretch[:] = stretch
    boundaries.noise_variances[:] = noise**2
    return boundaries


def parts_of(spans, k=None, pile_of_cell=None, **privacy):
    """Join cells of width 1 over spans of a line, each given as (start, end, rows per cell). Returns their parts."""
    rows = np.concatenate([np.arange(start + 0.5 / size, end, 1 / size) for start, end, size in spans])[:, None]
    centers = np.concatenate([np.arange(start + 0.5, end) for start, end, _ in spans])[:, None]
    sizes = np.concatenate([np.full(end - start, float(size)) for start, end, size in spans])
    search = search_of(rows, k, **privacy)
    budget = search.budget
    boundaries = Boundaries(
        plain_space(1), centers, sizes, np.zeros(1), tuning.RANKS, private=budget.private, pile_of_cell=pile_of_cell
    )
    finish(join_parts(boundaries, k, budget, search.tuned), rows)
    return np.unique(boundaries.parts, return_inverse=True)[1].tolist()


def test_a_tie_is_as_worked_by_hand():
    assert tie_strengths(one_pair(contact=90)) == pytest.approx([(90 + 10) / (2**2 * 100**0.65 * 400**0.35)])


@pytest.mark.parametrize(
    ("verdict", "opened"),
    [
        pytest.param({}, True, id="no valley"),
        pytest.param({"evidence": 1}, False, id="a valley"),
        pytest.param({"stretch": 3}, False, id="a wide gap"),
        pytest.param({"peak": 2000}, False, id="little contact beside the peak"),
        pytest.param({"contact": 20, "peak": 20}, False, id="little contact beside a cell"),
    ],
)
def test_what_closes_a_boundary(verdict, opened):
    assert is_open(one_pair(**verdict), tuning.EXACT).tolist() == [opened]


def test_under_noise_less_evidence_closes_a_boundary_and_a_contact_must_stand_out():
    assert is_open(one_pair(evidence=0), tuning.EXACT).all()
    assert not is_open(one_pair(evidence=0, noise=1), tuning.PRIVATE).any()
    assert is_open(one_pair(noise=1), tuning.PRIVATE).all()
    assert not is_open(one_pair(noise=100), tuning.PRIVATE).any()


def test_a_thin_shapes_pieces_are_flat_though_closed():
    thin = one_pair(contact=40, peak=40, noise=1)
    assert is_flat(thin, tuning.PRIVATE).all()
    assert not is_open(thin, tuning.PRIVATE).any()


@pytest.mark.parametrize("privacy", [{}, {"level": "private"}])
def test_an_even_line_is_one_cluster_and_empty_space_makes_two(privacy):
    assert parts_of([(0, 8, 200)], **privacy) == [0] * 8
    assert parts_of([(0, 4, 200), (6, 10, 200)], **privacy) == [0] * 4 + [1] * 4


def test_a_thinly_filled_valley_separates_too():
    parts = parts_of([(0, 4, 400), (4, 5, 40), (5, 9, 400)])
    assert parts[:4] == [0] * 4
    assert parts[5:] == [max(parts)] * 4 != parts[:4]


def test_given_k_the_narrowest_gap_is_crossed():
    assert parts_of([(0, 3, 200), (5, 8, 200), (20, 23, 200)], k=2) == [0] * 6 + [1] * 3


def test_given_k_joining_stops_there_even_without_a_valley():
    assert set(parts_of([(0, 9, 200)], k=3)) == {0, 1, 2}


def test_piles_are_never_joined():
    assert parts_of([(0, 6, 200)], pile_of_cell=np.repeat([0, 1], 3)) == [0, 0, 0, 1, 1, 1]


def test_a_part_at_most_doubles_before_it_is_measured_again():
    rows = np.arange(0.0025, 8, 0.005)[:, None]
    search = search_of(rows)
    centers = np.arange(0.5, 8)[:, None]
    boundaries = Boundaries(plain_space(1), centers, np.full(8, 200.0), np.zeros(1), tuning.RANKS, private=False)
    steps = join_parts(boundaries, 1, search.budget, search.tuned)  # With k = 1, nothing else would stop it.
    steps.send(true_totals(next(steps), rows))
    assert boundaries.cells_per_part.max() == 2
