"""A study works on its rows as they were at approval, whatever happens to the source or the agent.

Each open study has an owner-only folder, with `counted.npy`, any `ids.parquet`, and its engine's own files.
"""

import hmac
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

import numpy as np
import polars as pl

from covey.files import replacing
from covey.tables.dataset import Dataset
from covey.tables.reading import Reading, read
from covey.tables.sources import open_source
from covey_core.base.arrays import Array, Groups, Integers
from covey_core.base.errors import ConfigError
from covey_core.design.study import Study
from covey_core.engine.answering import answer_exactly
from covey_core.engine.blinding import Blinding
from covey_core.engine.devices import Device, open_table
from covey_core.engine.table import Table
from covey_core.privacy.timing import blinding_for
from covey_core.queries.query import Query
from covey_core.tasks.cluster.result import ModelFile
from covey_core.wire.messages import Proposal

from . import dask_engine

CACHE_BYTES = 400 << 20  # Per study. Beyond it, blocks are encoded afresh in each round.
_WHOLE = "whole"  # A draft's first file. Later ones would make its folder anew if it had been deleted.


class Engine(Protocol):
    """Where an open study's rows are summed and labelled."""

    def answer(self, queries: list[Query]) -> list[Integers]: ...

    def label(self, model: ModelFile) -> Groups: ...

    def close(self) -> None: ...


class _MappedRows:
    """Rows in a file, which the system pages in and out: a site may be larger than its memory."""

    def __init__(self, folder: Path, counted: Array, device: Device, blinding: Blinding | None) -> None:
        self._values = np.memmap(folder / "rows", np.float64, "c").reshape(len(counted), -1)
        self._blinding = blinding
        self._table = open_table(self._values, device, counted, room=CACHE_BYTES, blinding=blinding)

    def answer(self, queries: list[Query]) -> list[Integers]:
        return answer_exactly(queries, self._table)

    def label(self, model: ModelFile) -> Groups:
        self.close()
        return model.label(Table(self._values, room=0, blinding=self._blinding))

    def close(self) -> None:
        self._table = Table(self._values[:0])


class Draft:
    """A snapshot that no study has been approved on yet."""

    reading: Reading

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        (folder / _WHOLE).touch()

    def fill(self, study: Study, dataset: Dataset) -> None:
        """Read the data set for the study, and store its rows."""
        try:
            self._store(study, dataset)
        except FileNotFoundError:
            self.require_whole()
            raise

    def require_whole(self) -> None:
        """An agent that starts deletes every draft, since a crash may have left it."""
        if not (self.folder / _WHOLE).exists():
            raise ConfigError("the agent was started meanwhile, and deleted the rows that were read; try again")

    def _store(self, study: Study, dataset: Dataset) -> None:
        if dataset.engine == "dask":
            self.reading = dask_engine.survey(dataset, study, self.folder, explain=False)
        else:
            with replacing(self.folder / "rows") as file:
                self.reading = read(open_source(dataset), study, lambda values: file.write(values.data), explain=False)
        if self.reading.ids is not None:
            with replacing(self.folder / "ids.parquet") as file:
                self.reading.ids.to_frame().write_parquet(file)
        with replacing(self.folder / "counted.npy") as file:
            np.save(file, self.reading.counted)


class Snapshots:
    """A site's snapshots. `secret` keys the choices that its tables hide from the coordinator."""

    def __init__(self, folder: Path, device: Callable[[], Device], secret: bytes) -> None:
        self._folder = folder
        self._device = device
        self._secret = secret
        self._engines: dict[str, Engine] = {}

    @contextmanager
    def drafting(self) -> Iterator[Draft]:
        """An empty draft, which is deleted afterwards unless it is kept."""
        self._folder.mkdir(mode=0o700, exist_ok=True)
        draft = Draft(Path(tempfile.mkdtemp(prefix="draft-", dir=self._folder)))
        try:
            yield draft
        finally:
            shutil.rmtree(draft.folder, ignore_errors=True)

    def keep(self, draft: Draft, study_id: str) -> None:
        draft.require_whole()
        (draft.folder / _WHOLE).unlink()
        self.delete(study_id)  # A crash may have left an earlier try's.
        draft.folder.rename(self._folder / study_id)

    def _engine(self, proposal: Proposal) -> Engine:
        if proposal.id not in self._engines:
            folder = self._folder / proposal.id
            kind = _MappedRows if (folder / "rows").exists() else dask_engine.DaskRows
            blinding = blinding_for(proposal.study, hmac.digest(self._secret, proposal.id.encode(), "sha256"))
            self._engines[proposal.id] = kind(folder, np.load(folder / "counted.npy"), self._device(), blinding)
        return self._engines[proposal.id]

    def answer(self, proposal: Proposal, queries: list[Query]) -> list[Integers]:
        return self._engine(proposal).answer(queries)

    def label(self, proposal: Proposal, model: ModelFile) -> tuple[Groups, pl.Series | None]:
        """Of every row, counted or not, with the site's ids if it keeps any."""
        ids = self._folder / proposal.id / "ids.parquet"
        return self._engine(proposal).label(model), pl.read_parquet(ids).to_series() if ids.exists() else None

    def delete(self, study_id: str) -> None:
        if engine := self._engines.pop(study_id, None):
            engine.close()
        shutil.rmtree(self._folder / study_id, ignore_errors=True)

    def keep_only(self, study_ids: Collection[str]) -> None:
        """A crash can leave the rows of a study that has ended, or that was never approved."""
        for name in {*self._engines, *(folder.name for folder in self._folder.glob("*"))} - set(study_ids):
            self.delete(name)
