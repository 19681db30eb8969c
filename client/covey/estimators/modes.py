"""The `modes` method as an estimator."""

from typing import Any, Self

from covey_core.engine.devices import Device

from .base import Clusterer, seed_from


class ModeClustering(Clusterer):
    """Finds the groups that valleys in the density set apart, of any shape, and how many there are.

    Given `n_clusters`, it returns its best that many. After fitting: `labels_`, `cluster_centers_` and `model_`.
    """

    def __init__(self, n_clusters: int | None = None, *, random_state: Any = None, device: Device = "auto") -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state
        self.device = device

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the clusters of X, which is (n_samples, n_features). `y` is ignored."""
        rows = self._validated(X, reset=True)
        table = self._table(rows)
        self.model_ = self._run(table, {"name": "modes", "k": self.n_clusters}, seed_from(self.random_state))
        self.labels_ = self.model_.file.label(table)
        return self
