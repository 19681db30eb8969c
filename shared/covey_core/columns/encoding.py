"""How a study's features map to table columns and to the coordinates of a centre."""

import numpy as np

from covey_core.base.arrays import NUMERIC, Floats
from covey_core.design.study import Study

FORWARD: dict[str, np.ufunc] = {"log": np.log, "log1p": np.log1p}
_BACKWARD: dict[str, np.ufunc] = {"log": np.exp, "log1p": np.expm1}


class FeatureEncoding:
    """A table has a column per feature. A centre has a coordinate per numeric feature and per level."""

    def __init__(self, study: Study, *, described: bool = False) -> None:
        """With `described`, the same for the study's [describe] columns."""
        features = study.describe if described else study.features
        self.names, self.features = list(features), list(features.values())
        self.in_table = np.arange(len(features)) + described * len(study.features)
        self.n_levels = np.array([len(feature.levels or ()) for feature in self.features], np.int64)
        self.numeric = self.n_levels == 0
        widths = np.maximum(self.n_levels, 1)
        self.starts = np.cumsum(widths) - widths
        self.feature_of = np.repeat(np.arange(len(widths)), widths)
        position = np.arange(widths.sum()) - self.starts[self.feature_of]
        self.level_of = np.where(self.numeric[self.feature_of], NUMERIC, position)

    def levels_of(self, feature: int | np.integer) -> slice:
        return slice(self.starts[feature], self.starts[feature] + self.n_levels[feature])

    def value_in_data_units(self, feature: int, values: Floats) -> Floats:
        transform = self.features[feature].transform
        converted: Floats = _BACKWARD[transform](values.clip(max=690)) if transform else values
        return converted

    def to_data_units(self, centers: Floats) -> Floats:
        return self._apply(_BACKWARD, centers)

    def margins_in_data_units(self, centers: Floats, margins: Floats) -> Floats:
        """Undoing a logarithm makes the upper side the wider, so that side is the margin."""
        return self.to_data_units(centers + margins) - self.to_data_units(centers)

    def from_data_units(self, centers: Floats) -> Floats:
        return self._apply(FORWARD, centers)

    def _apply(self, functions: dict[str, np.ufunc], centers: Floats) -> Floats:
        result = centers.copy()
        for start, feature in zip(self.starts, self.features, strict=True):
            if feature.transform:
                with np.errstate(over="ignore"):
                    result[:, start] = functions[feature.transform](centers[:, start]).clip(max=1e300)
        return result
