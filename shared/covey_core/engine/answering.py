"""Exact answers to queries over a table."""

from collections.abc import Sequence

import numpy as np

from covey_core.base.arrays import Integers
from covey_core.kernels.cpu.pool import map_shares
from covey_core.queries.query import Query, merge_answers

from .table import Block, Table


def answer_exactly(queries: Sequence[Query], table: Table) -> list[Integers]:
    """Each query's sums over the table's rows, without noise or masks. The queries must all have the same sample.

    Each thread takes some blocks, and runs every query on a block while that block is in the processor's cache.
    """

    def add_blocks(blocks: Sequence[Block]) -> list[Integers]:
        answers = [np.zeros(query.shape, np.int64) for query in queries]
        with table.arithmetic():
            for decoy in table.decoys():
                for query, sums in zip(queries, answers, strict=True):
                    decoy.add(query, sums)
                    sums.fill(0)  # This also touches every page, so that no row is the first to.
            for block in blocks:
                for query, sums in zip(queries, answers, strict=True):
                    block.add(query, sums)
                block.settle()
        return answers

    blocks = table.sampled(queries[0].sample).blocks
    answers_by_thread = map_shares(add_blocks, blocks)
    return merge_answers(queries, answers_by_thread)
