"""The check of a query against its study fails closed, for kinds that do not exist yet too."""

from typing import Literal

import numpy as np
import pytest

from covey_core.base.documents import one_of
from covey_core.engine.table import Table
from covey_core.queries.access import why_not_allowed
from covey_core.queries.grid import Grid
from covey_core.queries.groupings import AllRows, CohortStages, Nearest
from covey_core.queries.query import Completeness, Query
from covey_core.queries.reads import Reads
from covey_core.queries.statistics import Count, Histograms, Recorded, SiteCounts, Statistic
from covey_core.queries.work import Work
from covey_core.study.file import load_study
from support import plain_space

FEATURES = {"a": {}, "b": {}}
CLUSTERING = load_study({"features": FEATURES})
COUNTING = load_study({"features": FEATURES, "method": {"name": "count"}})
COUNT = Query(grouping=AllRows(), statistic=Count())


class Silent(Statistic):
    """It reads a column, and does not say so."""

    kind: Literal["events"] = "events"
    time_column: int

    @property
    def width(self):
        return 1

    @property
    def l2_sensitivity_squared(self):
        return 1

    def work(self, n_groups):
        return Work(lane_steps=1)

    def add(self, rows, groups, sums):
        rows.take(np.array([self.time_column]))


class Declared(Silent):
    @property
    def reads(self):
        return Reads.of(np.array([self.time_column]))


class Permitted(Declared):
    permission = "values"


def unlisted(statistic):
    return Query.model_construct(grouping=AllRows(), statistic=statistic)


def test_a_statistic_that_does_not_say_what_it_reads_cannot_be_made():
    with pytest.raises(TypeError, match="reads"):
        Silent(time_column=0)


def test_a_statistic_without_a_permission_is_never_allowed():
    with pytest.raises(AttributeError, match="permission"):
        why_not_allowed(unlisted(Declared(time_column=0)), CLUSTERING)


def test_a_statistic_that_leaves_out_a_declaration_cannot_be_listed():
    with pytest.raises(TypeError, match="Declared must set permission and words"):
        one_of([Count, Declared], "kind")


def test_a_column_is_checked_whatever_its_field_is_called():
    assert why_not_allowed(unlisted(Permitted(time_column=1)), CLUSTERING) is None
    for column in (999, 2, -1):
        assert "outside the study" in why_not_allowed(unlisted(Permitted(time_column=column)), CLUSTERING)


def test_a_statistic_that_is_not_listed_is_no_query():
    with pytest.raises(ValueError, match="events"):
        Query(grouping=AllRows(), statistic=Permitted(time_column=0))


@pytest.mark.parametrize("column", [2, 999, -1])
def test_a_block_hands_no_kernel_a_column_that_it_lacks(column):
    (block,) = Table(np.zeros((5, 2))).blocks
    with pytest.raises(IndexError):
        block.take(np.array([column]))
    with pytest.raises(IndexError):
        block.points(plain_space(1).replace(columns=[column]))


def test_a_count_may_ask_nothing_about_values():
    grid = Grid(columns=[0], first=[0], exponent=[0], depth=1)
    assert why_not_allowed(COUNT.replace(statistic=Recorded(columns=[0, 1])), COUNTING) is None
    assert why_not_allowed(COUNT.replace(needs=Completeness(columns=[0], least=1)), COUNTING) is None
    for query in (
        COUNT.replace(statistic=Histograms(grid=grid)),
        COUNT.replace(grouping=Nearest(space=plain_space(2), centers=[[0, 0]])),
        COUNT.replace(sample=1),
    ):
        assert "columns' values" in why_not_allowed(query, COUNTING)
    assert "single sites" in why_not_allowed(COUNT.replace(statistic=SiteCounts(n_sites=2)), COUNTING)


def test_only_a_count_sees_the_cohorts_stages_and_never_as_a_column():
    by_stage = COUNT.replace(grouping=CohortStages(group_of_stage=[0, 1]))
    assert why_not_allowed(by_stage, COUNTING) is None
    assert "outside the cohort" in why_not_allowed(by_stage, CLUSTERING)
    assert "outside the study" in why_not_allowed(COUNT.replace(statistic=Recorded(columns=[2])), COUNTING)
