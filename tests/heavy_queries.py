"""A heavy query of every kind."""

import numpy as np

from covey_core.fitting.profiles import level_grid
from covey_core.queries import groupings, statistics
from covey_core.queries.grid import PrimaryClusters
from covey_core.queries.query import Query
from covey_core.queries.space import Projection, Space

N_COLUMNS = 100
_COLUMNS = np.arange(N_COLUMNS)
_ONES = np.ones(N_COLUMNS)
# So small a scale makes squared differences subnormal, which is the slowest case on many processors.
SPACE = Space(columns=_COLUMNS, levels=-_ONES, low=-99 * _ONES, high=99 * _ONES, fill=0 * _ONES, scale=1e-30 * _ONES)
_POOLED = statistics.Distances(space=SPACE, anchors=[_ONES], first_bin=0, n_bins=1, pooled=True)
_PRIMARIES = PrimaryClusters(grid=level_grid(_COLUMNS, 8), ids=np.zeros((N_COLUMNS, 256)))


def _centers(count, seed=0):
    return 1e-18 * (1 + 0.01 * np.random.default_rng(seed).random((count, N_COLUMNS)))


def nearest(seed=0):
    return Query(grouping=groupings.Nearest(space=SPACE, centers=_centers(1_000, seed)), statistic=_POOLED)


def fingerprint_list(seed=0):
    """Of all kinds, this one comes closest to its bound."""
    listed = np.random.default_rng(seed).integers(9, size=(4_900, N_COLUMNS))
    grouping = groupings.FingerprintList(primaries=_PRIMARIES, fingerprints=listed, tolerance=0)
    return Query(grouping=grouping, statistic=_POOLED)


def margins(seed=0):
    cells = np.arange(groupings.MAX_CENTERS)
    statistic = statistics.BoundaryHistograms(
        space=SPACE,
        centers=_centers(len(cells), seed),
        inflation=np.ones(len(cells)),
        parts=cells,
        pairs=[1],
        units=[1],
        edges=np.arange(64),
        ranks=16,
    )
    return Query(grouping=groupings.AllRows(), statistic=statistic)


def of_every_kind():
    cells = np.arange(groupings.MAX_CENTERS)
    projected = SPACE.replace(projection=Projection(dims=N_COLUMNS, seed=0))
    by_grouping = {
        "buckets": groupings.Buckets(space=projected, seed=0, hashes=16, hash_dims=4, width=1, slots=9),
        "fingerprint slots": groupings.FingerprintSlots(primaries=_PRIMARIES, multipliers=_ONES, slots=9),
        "cohort stages": groupings.CohortStages(group_of_stage=np.arange(202)),
        "regions": groupings.Regions(
            space=SPACE, centers=_centers(len(cells)), leaf_of_cell=0 * cells, group_of_cell=cells
        ),
    }
    by_statistic = {
        "histograms": statistics.Histograms(grid=level_grid(_COLUMNS, 10)),
        "band scores": statistics.BandScores(
            columns=_COLUMNS, cuts=np.zeros((1, N_COLUMNS, 64)), scores=np.ones((N_COLUMNS, 66, 66))
        ),
        "decimals": statistics.Decimals(columns=_COLUMNS, transforms=_COLUMNS % 3),
        "weighted bands": statistics.WeightedBands(
            columns=_COLUMNS, cuts=np.zeros(N_COLUMNS * 64), weights=np.full(N_COLUMNS * 66, 2**20)
        ),
        "joint moments": statistics.JointMoments(
            columns=_COLUMNS,
            low=-_ONES,
            high=_ONES,
            middle=0 * _ONES,
            scale=_ONES,
            first_weights=_ONES,
            second_weights=_ONES,
        ),
        "primary counts": statistics.PrimaryCounts(primaries=_PRIMARIES),
        "magnitudes": statistics.Magnitudes(columns=_COLUMNS),
        "site counts": statistics.SiteCounts(n_sites=1_000),
        "recorded": statistics.Recorded(columns=_COLUMNS),
        "moments": statistics.Moments(columns=_COLUMNS, middle=0 * _ONES, reach=_ONES),
        "offsets": statistics.ClippedSums(space=SPACE, anchors=_centers(1), radii=[1e-30], count_unit=1),
        "distances": _POOLED,
        "densities": statistics.Densities(space=SPACE, directions=_centers(2), origin=[-1, -1], n_bins=2),
    }
    return {
        "nearest": nearest(),
        "fingerprint list": fingerprint_list(),
        **{name: Query(grouping=one, statistic=statistics.Count()) for name, one in by_grouping.items()},
        "margins": margins(),
        **{name: Query(grouping=groupings.AllRows(), statistic=one) for name, one in by_statistic.items()},
    }
