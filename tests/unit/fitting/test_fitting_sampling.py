import numpy as np
import pytest

from covey_core.design.privacy import Privacy
from covey_core.fitting.budget import Budget
from covey_core.fitting.sampling import choose_complete_rows, choose_sample, on_some_rows
from covey_core.fitting.scaling import Scaling
from covey_core.privacy.accounting import BUDGET_PARTS, NoisePlan
from covey_core.queries.space import Space
from covey_core.queries.statistics import Total


def budget_at(level):
    return Budget(NoisePlan(Privacy(level=level)), BUDGET_PARTS)


def answered(steps, count):
    """The result of steps whose every query is answered with this count, and those queries."""
    queries = []
    try:
        asked = next(steps)
        while True:
            queries += asked.queries
            asked = steps.send([Total(np.array([[float(count)]]), 0.0)])
    except StopIteration as end:
        return end.value, queries


def scaling_with(n_values):
    """That of 1,000 rows of ten columns."""
    ones = np.ones(10)
    columns = np.arange(10)
    space = Space(columns=columns, levels=-ones, low=-ones, high=ones, fill=np.zeros(10), scale=ones, skip_missing=True)
    ones = np.ones(len(columns))
    return Scaling(space, columns, 1000, n_values, spread=1, unit=1, notes=[], present=ones, errors=0 * ones)


@pytest.mark.parametrize(("n_sampled", "sample"), [(1250, 3), (1280, 3), (1400, 0), (0, 0)])
def test_a_sample_is_used_only_if_it_has_the_expected_size(n_sampled, sample):
    chosen, (query,) = answered(choose_sample(10_000, 1000, budget_at("exact")), n_sampled)
    assert query.sample == 3
    assert chosen == sample


@pytest.mark.parametrize(("n_rows", "level"), [(1999, "exact"), (10_000, "private")])
def test_no_sample_is_tried_if_it_would_be_too_small(n_rows, level):
    assert answered(choose_sample(n_rows, 1000, budget_at(level)), 0) == (0, [])


def test_complete_rows_have_most_of_the_usual_number_of_values():
    (needs, scaling), _ = answered(choose_complete_rows(scaling_with(8), budget_at("exact")), 600)
    assert needs.least == 7
    assert scaling.n_rows == 600


@pytest.mark.parametrize(("n_values", "n_complete", "n_queries"), [(10, 1000, 0), (8, 1000, 1), (8, 250, 1)])
def test_all_rows_are_used_if_all_or_few_are_complete(n_values, n_complete, n_queries):
    (needs, scaling), queries = answered(choose_complete_rows(scaling_with(n_values), budget_at("exact")), n_complete)
    assert needs is None
    assert scaling.n_rows == 1000
    assert len(queries) == n_queries


def test_steps_on_a_sample_keep_their_own_conditions_and_result():
    steps = on_some_rows(choose_complete_rows(scaling_with(8), budget_at("exact")), sample=2)
    (needs, _), (query,) = answered(steps, 600)
    assert query.sample == 2
    assert query.needs.least == needs.least == 7
