"""The `modes` method as an estimator."""

from typing import Any, Self

from covey_core.engine.devices import Device

from .base import _Clusterer, _seed_from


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
