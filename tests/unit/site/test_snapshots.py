"""A draft that an agent's start has deleted is never approved, whenever that happens."""

import pytest

from covey.site import snapshots
from covey.tables.dataset import Dataset
from covey_core.base.errors import ConfigError
from covey_core.study.file import load_study


@pytest.mark.parametrize("step", ["open_source", "replacing"], ids=["during a file", "before each file"])
def test_a_draft_that_was_swept_away_asks_for_another_try(tmp_path, monkeypatch, step):
    (tmp_path / "rows.csv").write_text("age\n61\n70\n")
    store = snapshots.Snapshots(tmp_path / "snapshots", lambda: "cpu", b"secret")
    original = getattr(snapshots, step)

    def after_a_sweep(*arguments):
        store.keep_only([])
        return original(*arguments)

    monkeypatch.setattr(snapshots, step, after_a_sweep)
    with pytest.raises(ConfigError, match="try again"), store.drafting() as draft:
        draft.fill(load_study({"features": {"age": {}}}), Dataset(path=tmp_path / "rows.csv", one_row_per_person=True))
        store.keep(draft, "0" * 16)
    assert not list((tmp_path / "snapshots").iterdir())
