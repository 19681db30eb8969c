"""CPU kernels. They import only numpy and numba, check no bounds, and release the GIL.

A row's result never depends on its position or on other rows: the privacy guarantee relies on it.

Most kernels take these arrays:

- `values`, (rows, columns): C-contiguous, with NaN for a missing value.
- `tiles`, (tiles, dims, LANES): float32 points, as `tiles.encode` writes them. Row r is lane r % LANES of tile
  r // LANES. A `tile` is one of these, (dims, LANES).
- `groups`, (rows,): each row's group, or -1 for a row that is left out.

A kernel writes only to the arguments that its docstring names after "Writes", "Adds to" or "Updates".

Two habits are there for speed. An index is cast to `np.uint64`, which spares numba its check for a negative one.
And `a if condition else b` in an inner loop compiles to a select, so that the loop can run on vectors.
"""
