"""The `plsh` method as an estimator."""

from typing import Any, Literal, Self, get_args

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
from .base import Clusterer, seed_from

Algorithm = Literal["auto", "plsh", "direct"]
_ALGORITHMS = get_args(Algorithm)
_ADVICE = 'use algorithm="auto" or "plsh"'

# The parameters that only PLSH reads, and their defaults.
_PLSH_DEFAULTS = {name: field.default for name, field in PlshSettings.model_fields.items() if name not in ("name", "k")}


class PLSHKMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Clusterer):  # type: ignore[misc]
    """k-means that starts from product-LSH representatives, and so finds small, far clusters.

    `n_clusters` is a study's `k`: a number, or `(fewest, most)` to choose among. The parameters from
    `max_cluster_share` to `bicriteria` are those of a study's `plsh` method, and None derives one from the data. With
    `bicriteria`, the centres are the whole cover, which has more than `n_clusters`. A missing value is left out of
    distances.

    `algorithm` says how the centres are found:

    - "plsh" hashes the rows, clusters the buckets' representatives and refines the centres, as a study does.
    - "direct" runs k-means++ and Lloyd's algorithm on the rows themselves, and keeps the better of two starts. It is
      quicker on a small table. It works on one of any size, but holds several copies of it. It raises ValueError if
      `n_clusters` is a range, a `plsh` parameter is not at its default, `device` is "cuda", X contains NaN (in
      `predict` too), or the rows differ but their typical distance from their mean is not between 1e-15 and 1e15.
    - "auto", the default, is "direct" where that can be used, the rows differ, and rows × columns × (`n_clusters` + 8)
      is at most 50 million, such as 150,000 × 20 with 8 clusters. Otherwise it is "plsh".

    After fitting: `labels_`, `cluster_centers_`, `inertia_`, `model_`, and `algorithm_`, which is "plsh" or "direct".
    """

    def __init__(
        self,
        n_clusters: int | tuple[int, int] = 8,
        *,
        algorithm: Algorithm = "auto",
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
        self.n_clusters = n_clusters
        self.algorithm = algorithm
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
        self.device = device

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.algorithm != "direct"
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the clusters of X, which is (n_samples, n_features). `y` is ignored."""
        rows = self._validated(X, reset=True)
        self._method = self._checked_settings(len(rows))
        self._seed = seed_from(self.random_state)
        self._fitted: Model | direct.DirectFit

        if direct_fit := self._try_direct(rows):
            self.algorithm_ = "direct"
            self._fitted = direct_fit
            self.labels_ = direct_fit.labels
            self.inertia_ = direct_fit.cost
        else:
            table = self._table(rows)
            self._fitted = self._run(table, dict(self._method), self._seed)
            self.algorithm_ = "plsh"
            self.labels_ = self._fitted.file.label(table)
            self.inertia_ = self._cost(rows, self.labels_)
        self._n_features_out = len(self._fitted.centers)
        return self

    def _validated(self, X: Any, *, reset: bool) -> Array:
        rows = super()._validated(X, reset=reset)
        if self.algorithm == "direct" and np.isnan(rows).any():
            raise DataError(f'algorithm="direct" cannot be used, since X contains NaN; {_ADVICE}')
        return rows

    def _checked_settings(self, n_rows: int) -> PlshSettings:
        """The parameters as a study's settings. Raises an error for any that is wrong, or that would be ignored."""
        if not isinstance(self.algorithm, str) or self.algorithm not in _ALGORITHMS:
            raise DataError(f'algorithm must be "auto", "plsh" or "direct", not {self.algorithm!r}')
        k = self.n_clusters
        if isinstance(k, int | np.integer) and n_rows < k:
            raise DataError(f"n_samples={n_rows} should be >= n_clusters={k}")
        given = {name: getattr(self, name) for name in _PLSH_DEFAULTS}
        method = PlshSettings.parse({"k": k, **given}, "PLSHKMeans", DataError)
        if self.algorithm == "direct" and (unusable := self._needing_plsh(method)):
            raise DataError(f'algorithm="direct" cannot go with {", ".join(unusable)}; {_ADVICE}')
        check_device(self.device)
        return method

    def _needing_plsh(self, method: PlshSettings) -> list[str]:
        """The parameters that the direct algorithm would ignore, in words."""
        changed = [name for name, default in _PLSH_DEFAULTS.items() if getattr(method, name) != default]
        needing = [f"{name}={getattr(method, name)!r}" for name in changed]
        if isinstance(method.k, tuple):
            needing.append("a range of n_clusters")
        if self.device == "cuda":
            needing.append('device="cuda"')
        return needing

    def _try_direct(self, rows: Array) -> direct.DirectFit | None:
        """The direct algorithm's clusters, or None if PLSH is to find them."""
        k = self._method.ks[0]
        if self.algorithm == "plsh":
            return None
        if self.algorithm == "auto":
            suited = direct.is_small(rows, k) and not self._needing_plsh(self._method)
            return direct.fit(rows, k, self._seed) if suited else None
        if direct_fit := direct.fit(rows, k, self._seed):
            return direct_fit
        if (rows == rows[0]).all():
            return direct.fit_equal_rows(rows)
        raise DataError(
            'algorithm="direct" cannot be used, since the typical distance of the rows from their mean is not between '
            f"{direct.MIN_SPREAD:g} and {direct.MAX_SPREAD:g}; rescale X, or {_ADVICE}"
        )

    @property
    def cluster_centers_(self) -> Floats:
        """The centres, as (n_clusters, n_features), largest cluster first."""
        check_is_fitted(self, "_fitted")
        return self._fitted.centers

    @property
    def model_(self) -> Model:  # type: ignore[override]
        """The clusters as a model. A direct fit makes it only on request, since that takes longer than a small fit."""
        check_is_fitted(self, "_fitted")
        if isinstance(self._fitted, Model):
            return self._fitted
        study = self._study(dict(self._method), self._seed)
        return Model(self._fitted.model_file(study))

    def transform(self, X: Any) -> Floats:
        """Each row's distance to each centre, as (n_samples, n_clusters). A missing value counts as the mean."""
        check_is_fitted(self)
        rows = self._validated(X, reset=False)
        centers = self.cluster_centers_
        mean = np.average(centers, axis=0, weights=self.model_.sizes)
        distances: Floats = euclidean_distances(np.nan_to_num(rows - mean), np.nan_to_num(centers - mean))
        return distances

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the k-means cost of the rows."""
        labels = self.predict(X)
        return -self._cost(self._validated(X, reset=False), labels)

    def _cost(self, rows: Array, labels: Groups) -> float:
        """The sum of squared distances from the rows to their centres."""
        centers = self.cluster_centers_
        return sum(map_rows(lambda rows, labels: cost_of(rows, centers, labels), rows, labels))
