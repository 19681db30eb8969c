"""Small builders that several test files share."""

import os
import subprocess
import sys
import time

import numpy as np
import pytest

from covey.site import approval
from covey.tables.dataset import Dataset
from covey.tables.forms import settle
from covey.tables.reading import read
from covey.tables.sources import open_source
from covey_core.base.errors import DataError
from covey_core.engine.answering import answer_exactly
from covey_core.engine.table import Table
from covey_core.queries.query import Query
from covey_core.queries.space import Space


def need(found, program):
    """CI installs every program, so there a missing one is a failure."""
    if not found:
        (pytest.fail if os.environ.get("COVEY_TEST_ALL") else pytest.skip)(f"{program} is not installed")
    return found


def read_table(source, study, person=None, **options):
    """The values and the reading, with no warning and no refusal of a misreading."""
    batches = []
    reading = read(open_source(source, person=person), study, batches.append, **options)
    return np.vstack(batches), reading


def settled_csv(path, text):
    """Write `text` to `path`, and return the data set with its form settled."""
    path.write_text(text, "utf-8")
    return settle(Dataset(path=path))


def values_or_error(dataset, study):
    try:
        return read_table(dataset, study)[0]
    except DataError as error:
        return str(error)


def blobs(centers, sizes, spread=1.0, seed=0):
    centers = np.asarray(centers, float)
    labels = np.repeat(np.arange(len(centers)), sizes)
    return centers[labels] + np.random.default_rng(seed).normal(0, spread, (len(labels), centers.shape[1])), labels


def plain_space(n_dims):
    ones = np.ones(n_dims)
    return Space(columns=np.arange(n_dims), levels=-ones, low=-1e99 * ones, high=1e99 * ones, fill=0 * ones, scale=ones)


def answer(grouping, statistic, rows):
    return answer_exactly([Query(grouping=grouping, statistic=statistic)], Table(np.asarray(rows)))[0]


def assign_rows(grouping, table):
    return np.concatenate([block.assign(grouping) for block in table.blocks])


def least_coverage(n_intervals):
    """The share of so many 95% intervals that must cover the truth: four standard errors under 95%."""
    return 0.95 - 4 * (0.95 * 0.05 / n_intervals) ** 0.5


def run(module, *arguments, **options):
    command = [sys.executable, "-m", module, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


def approve_by_hand(home, study_id):
    with approval.reviewing(home, home.config(), approval.fetch_proposal(home, study_id)) as review:
        approval.approve(home, review)


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return result
