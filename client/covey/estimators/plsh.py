"""The `plsh` method as an estimator."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.metrics import euclidean_distances
from sklearn.utils.validation import check_is_fitted

from covey.model import Model
from covey_core.base.arrays import Array, Floats, Groups
from covey_core.base.errors import DataError
from covey_core.clustering.plsh.settings import PlshSettings
from covey_core.engine.devices import Device, check_device
from covey_core.kernels.cpu.nearest import cost_of
from covey_core.kernels.cpu.pool import map_rows

from . import direct
from .base import _Clusterer, _seed_from

_PLSH_SETTINGS = PlshSettings.model_fields.keys() - {"name", "k"}


class PLSHKMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _Clusterer):  # type: ignore[misc]
    """k-means that starts from product-LSH representatives, and so finds small, far clusters.

    Parameters are those of a study's `plsh` method, and None derives one from the data. With `bicriteria`, the
    centres are the whole cover, which has more than `n_clusters`. A missing value is left out of distances.

    After fitting: `labels_`, `cluster_centers_`, `inertia_` and `model_`.
    """

    def __init__(
        self,
        n_clusters: int | tuple[int, int] = 8,
        *,
        max_cluster_share: float | None = None,
        representatives: str = "means",
        rows_per_bucket: int = 2,
        hashes: int = 3,
        hash_dims: int = 2,
        width: float | None = None,
        runs: int | None = None,
        lloyd_rounds: int | None = None,
        projection_dims: int | None = None,
        bicriteria: bool = False,
        random_state: Any = None,
        device: Device = "auto",
    ) -> None:
        self.device = device
        self.n_clusters = n_clusters
        self.max_cluster_share = max_cluster_share
        self.representatives = representatives
        self.rows_per_bucket = rows_per_bucket
        self.hashes = hashes
        self.hash_dims = hash_dims
        self.width = width
        self.runs = runs
        self.lloyd_rounds = lloyd_rounds
        self.projection_dims = projection_dims
        self.bicriteria = bicriteria
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        rows, k = self._validated(X, reset=True), self.n_clusters
        if isinstance(k, int | np.integer) and len(rows) < k:
            raise DataError(f"n_samples={len(rows)} should be >= n_clusters={k}")
        check_device(self.device)
        method = PlshSettings.parse(
            {"k": k} | {name: getattr(self, name) for name in _PLSH_SETTINGS}, "PLSHKMeans", DataError
        )
        self._settings = dict(method), _seed_from(self.random_state)
        plain = isinstance(method.k, int) and method == PlshSettings(k=method.k) and self.device != "cuda"
        if plain and (solution := direct.solve(rows, method.ks[0], self._settings[1])):
            self._fitted: Model | direct.Solution = solution
            self.labels_, self.inertia_ = solution.labels, solution.cost
        else:
            table = self._table(rows)
            self._fitted = self._run(table, *self._settings)
            self.labels_ = self._fitted.file.label(table)
            self.inertia_ = self._cost(rows, self.labels_)
        self._n_features_out = len(self._fitted.centers)
        return self

    @property
    def cluster_centers_(self) -> Floats:
        check_is_fitted(self, "_fitted")
        return self._fitted.centers

    @property
    def model_(self) -> Model:  # type: ignore[override]
        check_is_fitted(self, "_fitted")
        return (
            self._fitted if isinstance(self._fitted, Model) else Model(self._fitted.model(self._study(*self._settings)))
        )

    def transform(self, X: Any) -> Floats:
        """Each row's distance to each centre."""
        check_is_fitted(self)
        rows, centers = self._validated(X, reset=False), self.cluster_centers_
        mean = np.average(centers, axis=0, weights=self.model_.sizes)
        distances: Floats = euclidean_distances(np.nan_to_num(rows - mean), np.nan_to_num(centers - mean))
        return distances

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the k-means cost of the rows."""
        labels = self.predict(X)
        return -self._cost(self._validated(X, reset=False), labels)

    def _cost(self, rows: Array, labels: Groups) -> float:
        centers = self.cluster_centers_
        return sum(map_rows(lambda rows, labels: cost_of(rows, centers, labels), rows, labels))
