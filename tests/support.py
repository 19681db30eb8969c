"""Small builders that several test files share."""

import subprocess
import sys
import time

import numpy as np

from covey_core.queries.query import Query, answer_exactly
from covey_core.queries.space import Space
from covey_core.queries.table import Table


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


def run(module, *arguments, **options):
    command = [sys.executable, "-m", module, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return result
