"""Names for array types."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Groups = NDArray[np.int32]  # One group number per row; -1 is no group.
Tiles = NDArray[np.float32]  # (tiles, dimensions, LANES): row r is lane r % LANES of tile r // LANES.

NUMERIC = -1
