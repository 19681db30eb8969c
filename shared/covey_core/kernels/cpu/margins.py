"""How deep each point lies inside its own part, seen from the parts next to it.

A part is a run of consecutively numbered Voronoi cells. A point's depth is its distance to the boundary.
"""

import numpy as np

from covey_core.base.arrays import Array, Floats, Groups, Integers, Tiles

from .jit import kernel
from .nearest import has_missing, tile_distances
from .simd import LANES, load, maximum, minimum, splat, store, where_less

_LEAST_SEEN = 0.5  # A row says nothing about a boundary if it lacks most of what the two cells differ in.
# Floors that keep two centres in one place from causing a division by zero.
_LEAST_GAP = 1e-30
_LEAST_SQUARED_GAP = 1e-60


@kernel
def center_gaps(centers: Array) -> Floats:
    """The distance between every two of `centers`, (cells, dims), as (cells, cells)."""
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
    """Find each lane's nearest runs of cells, in order, and the nearest cell of each.

    `squares` is (cells, LANES), and run i has the cells from starts[i] up to starts[i + 1]. Writes `cells` and their
    squared `distances`, both (ranks, LANES). A rank that no run fills has cell -1.
    """
    distances[:] = np.inf
    cells[:] = -1
    for run in range(len(starts) - 1):
        best = splat(np.inf)
        cell = splat(-1.0)
        for c in range(starts[run], starts[run + 1]):
            squared = load(squares, c)
            cell = where_less(squared, best, splat(c), cell)
            best = minimum(squared, best)
        # An insertion sort: each rank keeps the nearer of the two, and the farther moves on to the next rank.
        for rank in range(len(cells)):
            held = load(distances, rank)
            held_cell = load(cells, rank)
            store(distances, rank, minimum(best, held))
            store(cells, rank, where_less(best, held, cell, held_cell))
            cell = where_less(best, held, held_cell, cell)
            best = maximum(held, best)


@kernel
def _share_seen(tile: Array, lane: int, one: Array, other: Array) -> float:
    """The share of the squared distance between two centres that lies in coordinates that the lane's row has."""
    seen = whole = _LEAST_SQUARED_GAP
    for j in range(len(tile)):
        squared = (np.float64(one[j]) - other[j]) ** 2
        whole += squared
        is_known = tile[j, lane] != 0
        seen += squared * is_known  # A condition here becomes a jump, which scattered missing values make slow.
    return seen / whole


@kernel
def _depth(squares: Array, lane: int, own: int, front: int, other: int, gaps: Floats, seen: float) -> float:
    """How far a point of cell `own` is from the boundary with cell `other`, of another part.

    `front` is the cell of the point's part that is nearest to `other`, and `seen` comes from `_share_seen`.
    """
    own_gap = max(gaps[own, other], _LEAST_GAP)
    front_gap = max(gaps[front, other], _LEAST_GAP)
    # The distances to the planes halfway from `other` to each of the two.
    to_other = np.float64(squares[other, lane])
    by_own = (to_other - squares[own, lane]) / (2 * own_gap * seen)
    by_front = (to_other - squares[front, lane]) / (2 * front_gap * seen)
    depth: float = max(by_own, by_front)
    # Behind the front cell, measure along the chord: a fixed direction would bunch up a part that curves away.
    if depth > front_gap / 2 and own_gap**2 > gaps[own, front] ** 2 + front_gap**2:
        depth = by_own + (own_gap - front_gap) / 2
    return depth


@kernel
def _edges_passed(depth: float, edges: Floats) -> int:
    """How many of `edges` are at most `depth`. Adding up every comparison runs on vectors, unlike a search."""
    n_passed = 0
    for i in range(len(edges)):
        n_passed += depth >= edges[i]
    return n_passed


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
    """Count each point's depth in one histogram for each of its `ranks` nearest other parts, if that pair has one.

    - `centers`, (cells, dims), and `gaps`, (cells, cells): the cells' centres, and the distances between them.
    - `inflation`, (cells,): a factor on the squared distance of the points that are nearest to the cell.
    - `parts`, (cells,), and `starts`, (parts + 1,): each cell's part, and each part's first cell.
    - `fronts`, (cells, parts): the part's cell that is nearest to the cell.
    - `pair_of`, (parts, parts): the number of the pair's histogram, or -1.
    - `units`, (pairs,), and `edges`, (bins,): each pair's unit of depth, and in it the far edges of one side's bins.

    Adds to `counts`, (groups, pairs × 2 × bins). A pair's histogram runs from deep in its lower-numbered part to deep
    in the other.
    """
    squares = np.empty((len(centers), LANES), np.float32)
    distances = np.empty((ranks + 1, LANES), np.float32)
    cells = np.empty((ranks + 1, LANES), np.float32)
    all_as_one_run = np.array([0, len(centers)])
    n_bins = len(edges)
    for t in range(len(tiles)):
        tile_groups = groups[t * LANES : (t + 1) * LANES]
        tile_distances(tiles[t], centers, skip_missing, squares)
        complete = not (skip_missing and has_missing(tiles[t]))
        _rank_runs(squares, all_as_one_run, distances[:1], cells[:1])
        for r in range(LANES):
            nearest = max(int(cells[0, r]), 0)
            squares[nearest, r] *= inflation[nearest]
        _rank_runs(squares, starts, distances, cells)

        for r in range(len(tile_groups)):
            own = int(cells[0, r])
            for rank in range(1, ranks + 1):
                other = int(cells[rank, r])
                if min(own, other, tile_groups[r]) < 0:  # The parts have run out, or the row is left out.
                    break
                pair = pair_of[parts[own], parts[other]]
                seen = 1.0 if complete else _share_seen(tiles[t], r, centers[own], centers[other])
                if pair < 0 or seen < _LEAST_SEEN:
                    continue
                front = fronts[other, parts[own]]
                depth = _depth(squares, r, own, front, other, gaps, seen)
                step = _edges_passed(depth / units[pair], edges)
                if step < n_bins:
                    index = n_bins + step if own > other else n_bins - 1 - step
                    counts[tile_groups[r], 2 * n_bins * pair + index] += 1
