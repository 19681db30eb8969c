"""scikit-learn estimators: the same methods, run exactly on one array in this process."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.metrics import euclidean_distances
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from covey_core.devices import Device, check_device, open_table
from covey_core.driver import Run
from covey_core.errors import DataError, StudyFailed
from covey_core.kernels.arrays import Array, Floats, Groups
from covey_core.kernels.nearest import cost_of
from covey_core.kernels.pool import map_rows
from covey_core.kernels.rows import has_infinity
from covey_core.privacy.accounting import NoisePlan
from covey_core.queries.query import answer_exactly
from covey_core.queries.table import Table
from covey_core.study import PlshMethod, Study, load_study

from . import few_rows
from .model import Model
from .reservoir import Reservoir

_PLSH_SETTINGS = PlshMethod.model_fields.keys() - {"name", "k"}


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
        return Model(model)

    @property
    def cluster_centers_(self) -> Floats:
        check_is_fitted(self)
        return self.model_.centers

    def predict(self, X: Any) -> Groups:
        """The cluster of each row; -1 is noise."""
        check_is_fitted(self)
        return self.model_.file.label(self._table(self._validated(X, reset=False)))


class IndexClustering(_Clusterer):
    """Index Clustering: finds the clusters that gaps in single columns set apart, and calls the rest noise.

    Parameters are those of a study's `index` method, and None derives one from the data. `partial_fit` keeps a
    uniform sample of at most `stream_values` values, so a stream within that size gives what `fit` gives.

    After fitting: `labels_` (of the last rows given), `cluster_centers_` and `model_`.
    """

    def __init__(
        self,
        depth: int | None = None,
        min_density: float | None = None,
        min_cluster_size: int | None = None,
        tolerance: int | None = None,
        stream_values: int = 2**24,
        device: Device = "auto",
    ) -> None:
        self.device = device
        self.depth = depth
        self.min_density = min_density
        self.min_cluster_size = min_cluster_size
        self.tolerance = tolerance
        self.stream_values = stream_values

    def _method(self, share_kept: float = 1.0) -> dict[str, Any]:
        return {
            "name": "index",
            "depth": self.depth,
            "min_density": self.min_density and self.min_density * share_kept,
            "min_cluster_size": self.min_cluster_size and max(1, round(self.min_cluster_size * share_kept)),
            "tolerance": self.tolerance,
        }

    def fit(self, X: Any, y: Any = None) -> Self:
        rows = self._validated(X, reset=True)
        table = self._table(rows)
        self._model: Model | None = self._run(table, self._method())
        self._labels: Groups | None = self._model.file.label(table)
        self._sample = Reservoir(self.stream_values // rows.shape[1], rows)
        return self

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Take in more rows. The clusters are worked out when they are next used."""
        started = hasattr(self, "_sample")
        self._last_rows = self._validated(X, reset=not started).copy()
        if started:
            self._sample.add(self._last_rows)
        else:
            self._sample = Reservoir(self.stream_values // self.n_features_in_, self._last_rows)
        self._model = self._labels = None
        return self

    @property
    def model_(self) -> Model:  # type: ignore[override]
        check_is_fitted(self)
        if self._model is None:
            share = len(self._sample.rows) / self._sample.n_seen
            file = self._run(self._table(self._sample.rows), self._method(share)).file
            clusters = [cluster.replace(size=round(cluster.size / share)) for cluster in file.clusters]
            self._model = Model(file.replace(clusters=clusters, unclustered=round((file.unclustered or 0) / share)))
        return self._model

    @property
    def labels_(self) -> Groups:
        check_is_fitted(self)
        if self._labels is None:
            self._labels = self.model_.file.label(self._table(self._last_rows))
        return self._labels


class ModeClustering(_Clusterer):
    """Finds the groups that valleys in the density set apart, of any shape, and how many there are.

    Given `n_clusters`, it returns its best that many. After fitting: `labels_`, `cluster_centers_` and `model_`.
    """

    def __init__(self, n_clusters: int | None = None, *, random_state: Any = None, device: Device = "auto") -> None:
        self.device = device
        self.n_clusters = n_clusters
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        table = self._table(self._validated(X, reset=True))
        self.model_ = self._run(table, {"name": "modes", "k": self.n_clusters}, _seed_from(self.random_state))
        self.labels_ = self.model_.file.label(table)
        return self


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
        method = PlshMethod.parse(
            {"k": k} | {name: getattr(self, name) for name in _PLSH_SETTINGS}, "PLSHKMeans", DataError
        )
        self._settings = dict(method), _seed_from(self.random_state)
        plain = isinstance(method.k, int) and method == PlshMethod(k=method.k) and self.device != "cuda"
        if plain and (solution := few_rows.solve(rows, method.ks[0], self._settings[1])):
            self._fitted: Model | few_rows.Solution = solution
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
