"""Label a table's rows by a published rule, and measure how far they lie from the centres."""

from collections.abc import Sequence

import numpy as np

from covey_core.base.arrays import Floats, Groups
from covey_core.kernels.cpu.nearest import own_and_rival
from covey_core.kernels.cpu.pool import map_shares
from covey_core.kernels.cpu.rows import finish_labels
from covey_core.queries.groupings import Grouping
from covey_core.queries.space import Space

from .table import Block, Table

NOISE = -1  # The label of a row that is in no cluster.


def label_rows(table: Table, grouping: Grouping, cluster_of_group: Sequence[int], n_features: int) -> Groups:
    """Each row's cluster. A row is noise if its group is not listed, or if it has no value of any feature."""
    clusters = np.array([*cluster_of_group, NOISE], np.int32)
    labels = np.empty(sum(map(len, table.blocks)), np.int32)

    def label(blocks: Sequence[Block]) -> None:
        with table.arithmetic():
            for block in blocks:
                groups = block.assign(grouping)
                finish_labels(block.values, n_features, groups, clusters, labels[block.first_row :])
                block.settle()

    map_shares(label, table.blocks)
    return labels


def distances_to_centers(table: Table, labels: Groups, space: Space, centers: Floats) -> tuple[Floats, Floats]:
    """Each row's distance to its cluster's centre, and how much further the nearest other centre is."""
    points = np.ascontiguousarray(centers, np.float32)
    distances = np.empty((len(labels), 2))

    def measure(blocks: Sequence[Block]) -> None:
        for block in blocks:
            rows = slice(block.first_row, block.first_row + len(block))
            own_and_rival(block.points(space), points, space.skip_missing, labels[rows], distances[rows])
            block.settle()

    map_shares(measure, table.blocks)
    own, rival = distances.T
    return own, np.where(np.isfinite(rival), rival - own, np.nan)
