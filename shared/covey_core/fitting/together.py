"""Run several independent steps in the same rounds."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from covey_core.queries.statistics import Total

from .steps import Round, Steps


def together(all_steps: Sequence[Steps[Any]]) -> Steps[list[Any]]:
    """Each one's result, in as many rounds as the longest takes. They must all be on the same sample."""
    results: dict[int, Any] = {}
    replies: dict[int, list[Total] | None] = dict.fromkeys(range(len(all_steps)))
    while True:
        asked: dict[int, Round] = {}
        for position, reply in replies.items():
            steps = all_steps[position]
            try:
                asked[position] = next(steps) if reply is None else steps.send(reply)
            except StopIteration as end:
                results[position] = end.value
        if not asked:
            return [results[position] for position in range(len(all_steps))]

        first = next(iter(asked.values()))
        totals = iter((yield replace(first, queries=[query for one in asked.values() for query in one.queries])))
        replies = {position: [next(totals) for _ in one.queries] for position, one in asked.items()}
