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

from ..queries.groupings import Grouping
from ..queries.query import BUDGET_PARTS, MAX_SET_UP_BYTES, TIMING_PARTS, Query, total_work
from ..queries.work import Work
from ..study import Study
from .accounting import NoisePlan

# The shares of TIMING_PARTS. Rounds are many, and divide theirs as they divide the budget.
_READING_SHARE = 0.2
_ROUNDS_SHARE = 0.7
_LABELLING_SHARE = 0.1

# A delay cannot be negative, so its mean lies this many σ above zero. About one draw in 10^12 is cut off there.
_MEAN_IN_SIGMAS = 7

_CELL_SECONDS = 20e-6  # To read and convert one cell, be it odd or the first of its kind.
_LABEL_WORK = Work(lane_steps=50)  # To write one line of labels.

MAX_ROW_SECONDS = 0.05  # Ten times what the widest study within the limits asks of a row.
MAX_MEAN_SECONDS = 300.0  # Half of the default time limit of a round.


@dataclass(frozen=True)
class Delay:
    """A random wait, in seconds. An exact study has none, since its coordinator may see every row anyway."""

    sigma: float = 0.0

    @classmethod
    def _hiding(cls, study: Study, row_seconds: float, share: float) -> Self:
        if not study.private:
            return cls()
        rho = share * float(NoisePlan(study.privacy).rho(TIMING_PARTS))
        return cls(study.privacy.rows_per_person * row_seconds / math.sqrt(2 * rho))

    @classmethod
    def after_reading(cls, study: Study) -> Self:
        n_cells = len(study.column_names) + 2  # With the person and the id.
        return cls._hiding(study, n_cells * _CELL_SECONDS, _READING_SHARE)

    @classmethod
    def after_round(cls, study: Study, queries: Sequence[Query]) -> Self:
        cost = max(1, sum(query.cost for query in queries))
        return cls._hiding(study, total_work(queries).row_seconds, _ROUNDS_SHARE * cost / BUDGET_PARTS)

    @classmethod
    def after_labelling(cls, study: Study, grouping: Grouping) -> Self:
        return cls._hiding(study, (grouping.work + _LABEL_WORK).row_seconds, _LABELLING_SHARE)

    @property
    def mean(self) -> float:
        return _MEAN_IN_SIGMAS * self.sigma

    def draw(self) -> float:
        return max(0.0, secrets.SystemRandom().normalvariate(self.mean, self.sigma))

    @contextmanager
    def afterwards(self) -> Iterator[None]:
        """Wait once the block has ended, whether or not it failed. A request to stop does not wait."""
        try:
            yield
        except Exception:
            time.sleep(self.draw())
            raise
        time.sleep(self.draw())


def too_heavy(study: Study, work: Work, delay: Delay) -> str | None:
    """Why a site would not take on this work, or None if it would."""
    if work.set_up_bytes > MAX_SET_UP_BYTES:
        return f"needs more than {MAX_SET_UP_BYTES >> 20} MB at a site"
    if study.private and work.row_seconds > MAX_ROW_SECONDS:
        return "is too much work for each row"
    if delay.mean > MAX_MEAN_SECONDS:
        return "is too much work for each person to be hidden with so little budget"
    return None
