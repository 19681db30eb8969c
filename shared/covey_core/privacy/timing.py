"""Random delays that hide one person in the time that a site takes.

A time is released like a total. One person adds at most a known amount to it, so it gets Gaussian noise of a scale
that follows from that amount and from a share of the study's budget. The site waits that long before its next request.
"""

import math
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

import numpy as np

from covey_core.design.study import Study
from covey_core.engine.blinding import Blinding
from covey_core.queries.groupings import Grouping
from covey_core.queries.query import BUDGET_PARTS, MAX_SET_UP_BYTES, TIMING_PARTS, Query, total_work
from covey_core.queries.work import Work

from .accounting import NoisePlan

# The shares of TIMING_PARTS. Rounds are many, and divide theirs as they divide the budget.
_READING_SHARE = 0.2
_ROUNDS_SHARE = 0.6
_LABELLING_SHARE = 0.1
_BLOCKS_SHARE = 0.1  # For two noisy counts of rows: those that count, and all that are labelled.
_FIRST_TRY_SHARE = 0.9  # Of a step's share. The rest is for tries after a failure, of which there may be any number.

# A delay cannot be negative, so its mean lies this many σ above zero. About one draw in 10^12 is cut off there.
_MEAN_IN_SIGMAS = 7

_CELL_SECONDS = 60e-6  # To read one cell. An unreadable one, which is the slowest, took 24e-6.
_LABEL_WORK = Work(lane_steps=50)  # To write one line of labels.

_MOST_SPARE_BYTES = 16 << 20  # Over a thousand times what a tile of 30 columns takes.

MAX_ROW_SECONDS = 0.05  # Far above what a method asks of a row, even at the limits on k and columns.
MAX_MEAN_SECONDS = 300.0  # Half of the default time limit of a round.


def _sigma(study: Study, per_row: float, share: float) -> float:
    """The Gaussian noise that hides a person whose rows each add `per_row`, for this share of TIMING_PARTS."""
    rho = share * float(NoisePlan(study.privacy).rho(TIMING_PARTS))
    return study.privacy.rows_per_person * per_row / math.sqrt(2 * rho)


def reading_seconds(study: Study) -> float:
    """The most time that reading one more row can add."""
    n_cells = len(study.column_names) + 2  # With the person and the id.
    return n_cells * _CELL_SECONDS


def blinding_for(study: Study, key: bytes) -> Blinding | None:
    """An exact study has none, so that its model is the same however the rows are split among sites."""
    if not study.private:
        return None
    row_width = max(study.n_table_columns, len(study.columns))
    return Blinding(key, row_width, _sigma(study, 1, _BLOCKS_SHARE / 2))


@dataclass(frozen=True)
class Delay:
    """A random wait, in seconds. An exact study has none, since its coordinator may see every row anyway."""

    sigma: float = 0.0

    @classmethod
    def _hiding(cls, study: Study, row_seconds: float, share: float) -> Self:
        return cls(_sigma(study, row_seconds, _FIRST_TRY_SHARE * share) if study.private else 0.0)

    @classmethod
    def after_reading(cls, study: Study) -> Self:
        return cls._hiding(study, reading_seconds(study), _READING_SHARE)

    @classmethod
    def after_round(cls, study: Study, queries: Sequence[Query]) -> Self:
        cost = max(1, sum(query.cost for query in queries))
        return cls._hiding(study, total_work(queries).row_seconds, _ROUNDS_SHARE * cost / BUDGET_PARTS)

    @classmethod
    def after_labelling(cls, study: Study, grouping: Grouping) -> Self:
        return cls._hiding(study, (grouping.work + _LABEL_WORK).row_seconds, _LABELLING_SHARE)

    def on_try(self, number: int) -> Self:
        """The delay of a step's later try. The shares 1/2, 1/6, 1/12, ... of what the first one left add up to 1."""
        if number == 1:
            return self
        share = (1 - _FIRST_TRY_SHARE) / (number * (number - 1))
        return type(self)(self.sigma * math.sqrt(_FIRST_TRY_SHARE / share))

    @property
    def mean(self) -> float:
        return _MEAN_IN_SIGMAS * self.sigma

    def draw(self) -> float:
        return max(0.0, secrets.SystemRandom().normalvariate(self.mean, self.sigma))


@contextmanager
def hidden_by(delay: Delay) -> Iterator[None]:
    """Hold a random amount of memory while the block runs, and wait after it, whether or not it failed.

    Under a cap on memory, chance then decides a close call, and not one person's row.
    """
    try:
        _spare = np.ones(secrets.randbelow(_MOST_SPARE_BYTES) if delay.sigma else 0, np.uint8)
        yield
    except Exception:  # A request to stop is no Exception, and does not wait.
        time.sleep(delay.draw())
        raise
    time.sleep(delay.draw())


def too_heavy(study: Study, work: Work, delay: Delay) -> str | None:
    """Why a site would not take on this work, or None if it would."""
    if work.set_up_bytes > MAX_SET_UP_BYTES:
        return f"needs more than {MAX_SET_UP_BYTES >> 20} MB at a site"
    if study.private and work.row_seconds > MAX_ROW_SECONDS:
        return "is too much work for each row"
    if delay.mean > MAX_MEAN_SECONDS:
        return "is too much work for each person to be hidden with so little budget"
    return None


def too_heavy_to_read(study: Study) -> str | None:
    """Why no site would read its rows for this study, or None if one would."""
    if problem := too_heavy(study, Work(), Delay.after_reading(study)):
        return f"reading the study's columns {problem}; use fewer columns or rows_per_person, or a larger epsilon"
    return None
