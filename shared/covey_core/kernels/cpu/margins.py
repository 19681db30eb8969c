"""How deep each point lies inside its own part, seen from the parts next to it. A part is a run of cells."""

import numpy as np

from covey_core.base.arrays import Array, Floats, Groups, Integers, Tiles

from .jit import kernel
from .nearest import has_gaps, tile_distances
from .simd import LANES, load, splat, store, where_less

_LEAST_SEEN = 0.5  # A row says nothing about a boundary if it lacks most of what the two cells differ in.


@kernel
def center_gaps(centers: Array) -> Floats:
    """The distance between every two centres."""
    gaps = np.zeros((len(centers), len(centers)))
    for a in range(len(centers)):
        for b in range(a):
            squared = 0.0
            for j in range(centers.shape[1]):
                squared += (np.float64(centers[a, j]) - centers[b, j]) ** 2
            gaps[a, b] = gaps[b, a] = np.sqrt(squared)
    return gaps


@kernel
def _rank_runs(squares: Array, starts: Integers, distances: Array, cells: Array) -> None:
    """Per lane, the nearest cell of each of the nearest runs, in order. A rank that no run fills has cell -1."""
    distances[:], cells[:] = np.inf, -1
    for run in range(len(starts) - 1):
        best, cell = splat(np.inf), splat(-1.0)
        for c in range(starts[run], starts[run + 1]):
            squared = load(squares, c)
            cell = where_less(squared, best, splat(c), cell)
            best = where_less(squared, best, squared, best)
        for rank in range(len(cells)):
            held, held_cell = load(distances, rank), load(cells, rank)
            store(distances, rank, where_less(best, held, best, held))
            store(cells, rank, where_less(best, held, cell, held_cell))
            cell = where_less(best, held, held_cell, cell)
            best = where_less(best, held, held, best)


@kernel
def _share_seen(tile: Array, lane: int, one: Array, other: Array) -> float:
    """How much of the squared distance between two centres lies in coordinates that the row has."""
    seen = whole = 1e-60
    for j in range(len(tile)):
        squared = (np.float64(one[j]) - other[j]) ** 2
        whole += squared
        seen += squared * (tile[j, lane] != 0)
    return seen / whole


@kernel
def _depth(squares: Array, lane: int, own: int, front: int, other: int, gaps: Floats, seen: float) -> float:
    """How far a point of cell `own` is from cell `other`, whose nearest cell in the point's part is `front`."""
    far, near = max(gaps[own, other], 1e-30), max(gaps[front, other], 1e-30)
    beyond = np.float64(squares[other, lane])
    direct = (beyond - squares[own, lane]) / (2 * far * seen)
    depth: float = max(direct, (beyond - squares[front, lane]) / (2 * near * seen))
    # Behind the front cell, measure along the chord: a fixed direction would bunch up a part that curves away.
    if depth > near / 2 and far**2 > gaps[own, front] ** 2 + near**2:
        depth = direct + (far - near) / 2
    return depth


@kernel
def add_margins(
    tiles: Tiles,
    groups: Groups,
    skip_missing: bool,
    centers: Array,
    inflation: Floats,
    parts: Integers,
    starts: Integers,
    gaps: Floats,
    fronts: Integers,
    pair_of: Integers,
    units: Floats,
    edges: Floats,
    ranks: int,
    counts: Integers,
) -> None:
    """Add 1 to one bin for each of a point's `ranks` nearest other parts, if that pair has a histogram.

    A pair's histogram runs from deep in its lower-numbered part to deep in the other. `edges` are the bins' far
    edges on one side, in the pair's unit.
    """
    squares = np.empty((len(centers), LANES), np.float32)
    distances, cells = np.empty((ranks + 1, LANES), np.float32), np.empty((ranks + 1, LANES), np.float32)
    everything, side = np.array([0, len(centers)]), len(edges)
    for t in range(len(tiles)):
        tile_groups = groups[t * LANES : (t + 1) * LANES]
        tile_distances(tiles[t], centers, skip_missing, squares)
        complete = not (skip_missing and has_gaps(tiles[t]))
        _rank_runs(squares, everything, distances[:1], cells[:1])
        for r in range(LANES):
            nearest = max(int(cells[0, r]), 0)
            squares[nearest, r] *= inflation[nearest]
        _rank_runs(squares, starts, distances, cells)
        for r in range(len(tile_groups)):
            own = int(cells[0, r])
            for rank in range(1, ranks + 1):
                other = int(cells[rank, r])
                if min(own, other, tile_groups[r]) < 0:
                    break
                pair = pair_of[parts[own], parts[other]]
                seen = 1.0 if complete else _share_seen(tiles[t], r, centers[own], centers[other])
                if pair < 0 or seen < _LEAST_SEEN:
                    continue
                depth = _depth(squares, r, own, fronts[other, parts[own]], other, gaps, seen) / units[pair]
                step = 0
                for i in range(side):
                    step += depth >= edges[i]
                if step < side:
                    index = side + step if own > other else side - 1 - step
                    counts[tile_groups[r], 2 * side * pair + index] += 1
