"""How features map to the columns of a site's table, and to the coordinates of a centre."""

from collections.abc import Mapping

import numpy as np

from covey_core.base.arrays import NUMERIC, Floats

from .features import Feature

FORWARD: dict[str, np.ufunc] = {"log": np.log, "log1p": np.log1p}
_BACKWARD: dict[str, np.ufunc] = {"log": np.exp, "log1p": np.expm1}
LARGEST_LOGARITHM = 690  # exp(690) is about 1e300, which is still finite.


class FeatureEncoding:
    """The one-hot encoding of some features. A centre has a coordinate per numeric feature, and one per level.

    Per feature: `names`, `features`, `in_table` (its column), `n_levels`, `numeric` and `starts` (its first
    coordinate). Per coordinate: `feature_of`, and `level_of`, which is NUMERIC for a number.
    """

    def __init__(self, features: Mapping[str, Feature], first_in_table: int = 0) -> None:
        self.names = list(features)
        self.features = list(features.values())
        self.in_table = first_in_table + np.arange(len(features))
        self.n_levels = np.array([len(feature.levels or ()) for feature in self.features], np.int64)
        self.numeric = self.n_levels == 0
        widths = np.maximum(self.n_levels, 1)
        self.starts = np.cumsum(widths) - widths
        self.feature_of = np.repeat(np.arange(len(widths)), widths)
        position = np.arange(widths.sum()) - self.starts[self.feature_of]
        self.level_of = np.where(self.numeric[self.feature_of], NUMERIC, position)

    def levels_of(self, feature: int | np.integer) -> slice:
        """A categorical feature's coordinates."""
        return slice(self.starts[feature], self.starts[feature] + self.n_levels[feature])

    def value_in_data_units(self, feature: int, values: Floats) -> Floats:
        """One feature's values with its transform undone."""
        transform = self.features[feature].transform
        if not transform:
            return values
        converted: Floats = _BACKWARD[transform](values.clip(max=LARGEST_LOGARITHM))
        return converted

    def to_data_units(self, centers: Floats) -> Floats:
        """Centres, as (clusters, coordinates), with every transform undone."""
        return self._apply(_BACKWARD, centers)

    def margins_in_data_units(self, centers: Floats, margins: Floats) -> Floats:
        """The margins of transformed centres. Undoing a logarithm makes the upper side the wider, so that counts."""
        return self.to_data_units(centers + margins) - self.to_data_units(centers)

    def from_data_units(self, centers: Floats) -> Floats:
        """The inverse of `to_data_units`."""
        return self._apply(FORWARD, centers)

    def _apply(self, functions: dict[str, np.ufunc], centers: Floats) -> Floats:
        result = centers.copy()
        for start, feature in zip(self.starts, self.features, strict=True):
            if feature.transform:
                with np.errstate(over="ignore"):
                    result[:, start] = functions[feature.transform](centers[:, start]).clip(max=1e300)
        return result
