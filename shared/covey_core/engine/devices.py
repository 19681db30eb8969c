"""Choose where a table's sums are done."""

import math
import warnings
from functools import cache
from importlib.util import find_spec
from typing import Literal

import numpy as np

from covey_core.base.arrays import Array
from covey_core.base.errors import ConfigError
from covey_core.queries import groupings, statistics
from covey_core.queries.grid import Grid, PrimaryClusters
from covey_core.queries.query import Query
from covey_core.queries.space import Space

from .answering import answer_exactly
from .blinding import Blinding
from .table import Table

Device = Literal["auto", "cpu", "cuda"]

_WORTH_A_CARD = 1 << 22  # The fewest values for which "auto" takes the card.


def open_table(
    values: Array,
    device: Device,
    counted: Array | None = None,
    first_row: int = 0,
    room: float = math.inf,
    blinding: Blinding | None = None,
) -> Table:
    """A table of these values that sums on the chosen device. `room` is the bytes that the CPU keeps between rounds."""
    check_device(device)
    if device == "cuda" or (device == "auto" and values.size >= _WORTH_A_CARD and not _card_problem()):
        from .card import CardTable

        return CardTable(values, counted, first_row, blinding=blinding)
    return Table(values, counted, first_row, room, blinding)


def check_device(device: str) -> None:
    """Raise ConfigError unless this is a device's name, and that device can be used."""
    if device not in ("auto", "cpu", "cuda"):
        raise ConfigError(f'device must be "auto", "cpu" or "cuda", not {device!r}')
    if device == "cuda" and (problem := _card_problem()):
        raise ConfigError(f'device = "cuda" cannot be used: {problem}')


@cache
def _card_problem() -> str | None:
    """Why the card cannot be used, or None if it can. It warns if there is a card that fails its check."""
    if not find_spec("numba_cuda"):
        return "numba-cuda is missing; in Covey's folder, run pip install '.[gpu]'"
    try:
        from numba import cuda

        if not cuda.is_available():
            return "no NVIDIA card with a working driver was found"
        problem = None if _card_agrees() else "the card's sums differ from the CPU's"
    except Exception as error:  # Drivers and toolkits fail in many ways.
        first_line = str(error).strip().partition("\n")[0]
        problem = f"the card failed its check: {first_line}"
    if problem:
        warnings.warn(f"the GPU is not used: {problem}", stacklevel=2)
    return problem


def _card_agrees() -> bool:
    """Whether the card gives the CPU's sums on a made-up table, which is checked before it is given real rows."""
    from .card import CardTable

    rows = np.random.default_rng(0).integers(-8, 8, (200, 3)) / 4
    ones = np.ones(3)
    space = Space(columns=np.arange(3), levels=-ones, low=-9 * ones, high=9 * ones, fill=ones / 8, scale=ones)
    grid = Grid.covering(np.arange(3), -2 * ones, 1.9 * ones, 2)
    primaries = PrimaryClusters(grid=grid, ids=np.tile([0, 0, 1, 2], (3, 1)))
    nearest = groupings.Nearest(space=space, centers=rows[:5])
    buckets = groupings.Buckets(space=space, seed=0, hashes=2, hash_dims=2, width=1, slots=9, listed=np.arange(5))
    slots = groupings.FingerprintSlots(primaries=primaries, multipliers=np.array([1, 3, 0]), slots=9)
    listed = groupings.FingerprintList(primaries=primaries, fingerprints=primaries.ids[:2, 1:], tolerance=1)
    pairs: list[tuple[groupings.Grouping, statistics.Statistic]] = [
        (nearest, statistics.ClippedSums(space=space, anchors=rows[:5], radii=np.array([8.0]), count_unit=1)),
        (nearest, statistics.Distances(space=space, anchors=rows[:5], first_bin=-8, n_bins=20)),
        (buckets, statistics.Count()),
        (slots, statistics.PrimaryCounts(primaries=primaries)),
        (listed, statistics.Histograms(grid=grid)),
    ]
    queries = [Query(grouping=grouping, statistic=statistic) for grouping, statistic in pairs]
    on_card = answer_exactly(queries, CardTable(rows))
    on_cpu = answer_exactly(queries, Table(rows))
    return all(map(np.array_equal, on_card, on_cpu))
