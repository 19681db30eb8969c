"""What the estimators share."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from covey.model import Model
from covey_core.base.arrays import Array, Floats, Groups
from covey_core.base.errors import DataError, StudyFailed
from covey_core.design.study import Study
from covey_core.engine.answering import answer_exactly
from covey_core.engine.devices import Device, open_table
from covey_core.engine.table import Table
from covey_core.kernels.cpu.pool import map_rows
from covey_core.kernels.cpu.rows import has_infinity
from covey_core.privacy.accounting import NoisePlan
from covey_core.study.file import load_study
from covey_core.study.runner import Run
from covey_core.tasks.cluster.result import ModelFile

_MAX_NAME_LENGTH = 200  # Of a study's features.


def seed_from(random_state: Any) -> int:
    """A study's seed for scikit-learn's `random_state`: None, a number or a RandomState."""
    if isinstance(random_state, int) and random_state >= 0:  # Seeding a RandomState takes longer than a small fit.
        return random_state
    return int(check_random_state(random_state).randint(2**31))


class Clusterer(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """An estimator that fits by running an exact study, with the array as its only site."""

    model_: Model
    device: Device

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _validated(self, X: Any, *, reset: bool) -> Array:
        """X as an array of floats, which may hold NaN. `reset` records its columns, instead of checking them."""
        rows: Array = validate_data(
            self, X, reset=reset, dtype=[np.float64, np.float32], order="C", ensure_all_finite=False
        )
        if any(map_rows(has_infinity, rows)):
            raise DataError("Input X contains infinity or a value too large for its dtype")
        return rows

    def _table(self, rows: Array) -> Table:
        return open_table(rows, self.device)

    def _study(self, method: dict[str, Any], seed: int) -> Study:
        """The study of the fitted columns by this method. Nothing is hidden or described: the caller holds the rows."""
        settings = {
            "method": method,
            "features": {name: {} for name in self._feature_names()},
            "seed": seed,
            "scale": "none",
            "privacy": {"level": "exact", "min_count": 1},
            "report": {"share": 0},
        }
        return load_study(settings)

    def _feature_names(self) -> list[str]:
        """The fitted columns' own names if a study allows them all, and else x0, x1 and so on."""
        names = list(getattr(self, "feature_names_in_", []))
        if names and all(name.strip() and name.isprintable() and len(name) <= _MAX_NAME_LENGTH for name in names):
            return names
        return [f"x{number}" for number in range(self.n_features_in_)]

    def _run(self, table: Table, method: dict[str, Any], seed: int = 0) -> Model:
        """Run the method's study to its end, with every round answered from `table`."""
        study = self._study(method, seed)
        try:
            run = Run(study, ["local"], NoisePlan(study.privacy))
            result = None
            while result is None:
                sums = answer_exactly(run.round.queries, table)
                result = run.advance(sums)
        except StudyFailed as failure:
            raise DataError(str(failure)) from None
        assert isinstance(result, ModelFile)
        return Model(result)

    @property
    def cluster_centers_(self) -> Floats:
        """The clusters' means, as (n_clusters, n_features), largest cluster first."""
        check_is_fitted(self)
        return self.model_.centers

    def predict(self, X: Any) -> Groups:
        """The cluster of each row; -1 is noise."""
        check_is_fitted(self)
        rows = self._validated(X, reset=False)
        return self.model_.file.label(self._table(rows))
