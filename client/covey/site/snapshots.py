"""A study works on its rows as they were at approval, whatever happens to the source or the agent."""

from pathlib import Path

import numpy as np

from covey_core.kernels.arrays import Array
from covey_core.queries.table import Table

from ..files import replacing
from ..tables.reading import Reading


def counted_table(values: Array, counted: Array) -> Table:
    return Table(values if counted.all() else values[counted])


class Snapshots:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._loaded: dict[str, Table] = {}

    def _path(self, study_id: str) -> Path:
        return self._folder / f"{study_id}.npz"

    def save(self, study_id: str, reading: Reading) -> None:
        with replacing(self._path(study_id)) as file:
            np.savez(file, values=reading.values, counted=reading.counted)

    def counted_rows(self, study_id: str) -> Table:
        if study_id not in self._loaded:
            with np.load(self._path(study_id)) as arrays:
                self._loaded[study_id] = counted_table(arrays["values"], arrays["counted"])
        return self._loaded[study_id]

    def all_rows(self, study_id: str) -> Table:
        self._loaded.pop(study_id, None)
        with np.load(self._path(study_id)) as arrays:
            return Table(arrays["values"])

    def delete(self, study_id: str) -> None:
        self._loaded.pop(study_id, None)
        self._path(study_id).unlink(missing_ok=True)
