"""Finding cuts, and putting a rule into words."""

import numpy as np
import pytest
from modes_support import finish, search_of

from covey_core.clustering.modes.cuts import with_cuts
from covey_core.clustering.modes.rule import Cell, Cut, ModesRule
from covey_core.fitting.coordinates import coordinates_of

LINE = np.linspace(-1, 1, 400)[:, None]


def rule_of(search, points):
    """The rule with one cell for each cluster."""
    cells = [Cell(point=point, leaf=0, cluster=cluster) for cluster, point in enumerate(points)]
    return ModesRule(coordinates=coordinates_of(search.scaling.space, search.scaling.used), cuts=[], cells=cells)


def words_for(clusters, points=None, **options):
    """Each cluster's description, once cuts have been sought."""
    rows = np.vstack(clusters)
    search = search_of(rows, **options)
    rule = rule_of(search, points or [np.nanmean(cluster, axis=0).tolist() for cluster in clusters])
    sizes = np.array([len(cluster) for cluster in clusters], float)
    return finish(with_cuts(search, rule, sizes), rows).describe(search.study)


def test_a_cut_lies_in_the_middle_of_the_empty_space():
    assert words_for([LINE + 2, LINE + 8]) == ["x0 < 5", "x0 >= 5"]


def test_a_cut_at_zero_has_no_sign():
    assert words_for([LINE - 3, LINE + 3]) == ["x0 < 0", "x0 >= 0"]


def test_a_cut_is_round_in_the_datas_units():
    clusters = [LINE + np.log(100) - 2, LINE + np.log(100) + 2]
    assert words_for(clusters, features={"dose": {"transform": "log"}}) == ["dose < 100", "dose >= 100"]


def test_a_cut_can_test_a_level():
    clusters = [np.zeros((50, 1)), np.ones((50, 1))]
    words = words_for(clusters, [[1, 0], [0, 1]], features={"arm": {"levels": ["a", "b"]}})
    assert words == ["arm = a", "arm != a"]


def test_an_oblique_boundary_stays_with_its_cells():
    diagonal = np.hstack([LINE, LINE])
    words = words_for([diagonal + np.array([0.2, -0.2]), diagonal + np.array([-0.2, 0.2])])
    assert words == ["nearest to its 1 of 2 cell centres (an oblique or curved boundary)"] * 2


@pytest.mark.parametrize(("n_missing", "column"), [(0, "x0"), (100, "x1")])
def test_the_widest_space_is_cut_unless_its_column_is_often_missing(n_missing, column):
    low = np.hstack([LINE, LINE])
    high = low + np.array([10, 3])
    high[:n_missing, 0] = np.nan
    assert words_for([low, high])[0].startswith(column)


def test_there_are_no_cuts_if_the_noise_would_hide_misplaced_rows():
    assert all(words.startswith("nearest") for words in words_for([LINE + 2, LINE + 8], level="private"))


def test_a_tighter_bound_replaces_an_earlier_one():
    search = search_of(LINE)
    cuts = [Cut(column=0, threshold=1, failed=2, passed=1), Cut(column=0, threshold=5, failed=3, passed=4)]
    cells = [Cell(point=[3.0 * leaf], leaf=leaf, cluster=leaf) for leaf in range(3)]
    rule = rule_of(search, [[0]]).replace(cuts=cuts, cells=cells)
    assert rule.describe(search.study) == ["x0 < 1", "x0 >= 1 and x0 < 5", "x0 >= 5"]


def test_a_hidden_clusters_cells_stay_as_noise():
    rule = rule_of(search_of(LINE), [[0], [1], [2]])
    assert [cell.cluster for cell in rule.keeping([2, 0]).cells] == [1, None, 0]
