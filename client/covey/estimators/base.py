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


def _seed_from(random_state: Any) -> int:
    if isinstance(random_state, int) and random_state >= 0:  # Seeding a RandomState takes longer than a small fit.
        return random_state
    return int(check_random_state(random_state).randint(2**31))


class _Clusterer(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    model_: Model
    device: Device

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _validated(self, X: Any, *, reset: bool) -> Array:
        rows: Array = validate_data(
            self, X, reset=reset, dtype=[np.float64, np.float32], order="C", ensure_all_finite=False
        )
        if any(map_rows(has_infinity, rows)):
            raise DataError("Input X contains infinity or a value too large for its dtype")
        return rows

    def _table(self, rows: Array) -> Table:
        return open_table(rows, self.device)

    def _study(self, method: dict[str, Any], seed: int) -> Study:
        """Nothing is hidden or described: the caller holds the rows."""
        names = getattr(self, "feature_names_in_", [])
        if not len(names) or not all(name.strip() and name.isprintable() and len(name) <= 200 for name in names):
            names = [f"x{number}" for number in range(self.n_features_in_)]
        settings = {
            "seed": seed,
            "scale": "none",
            "privacy": {"level": "exact", "min_count": 1},
            "report": {"share": 0},
        }
        return load_study({"method": method, "features": {name: {} for name in names}, **settings})

    def _run(self, table: Table, method: dict[str, Any], seed: int = 0) -> Model:
        study = self._study(method, seed)
        try:
            run = Run(study, ["local"], NoisePlan(study.privacy))
            while not (model := run.advance(answer_exactly(run.round.queries, table))):
                pass
        except StudyFailed as failure:
            raise DataError(str(failure)) from None
        assert isinstance(model, ModelFile)
        return Model(model)

    @property
    def cluster_centers_(self) -> Floats:
        check_is_fitted(self)
        return self.model_.centers

    def predict(self, X: Any) -> Groups:
        """The cluster of each row; -1 is noise."""
        check_is_fitted(self)
        return self.model_.file.label(self._table(self._validated(X, reset=False)))
