"""What a release sent must keep its JSON, byte for byte, since approvals and masks hash it.

Each file in `released/` was written by that release, and is never edited. A release that adds a kind of message,
task, grouping or statistic adds a file with one of each.
"""

import hashlib
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from covey_core.base.documents import Document, added_later
from covey_core.privacy.roster import KeyOffer
from covey_core.queries.fields import Reals
from covey_core.study.results import result_from_json
from covey_core.wire import messages
from covey_core.wire.capabilities import needs, supported_unreported
from covey_core.wire.key_paths import KeyPaths, paths_of
from covey_core.wire.messages import Proposal
from covey_core.wire.reports import SiteDetails, SiteReport
from covey_core.wire.rounds import RoundRequest

STORED = Path(__file__).parents[2] / "stored"
KINDS = vars(messages) | {kind.__name__: kind for kind in (KeyOffer, RoundRequest, SiteDetails, SiteReport)}
RELEASED = {
    f"{path.stem} {name}": sample
    for path in sorted(Path(__file__).with_name("released").glob("*.json"))
    for name, sample in json.loads(path.read_text("utf-8")).items()
}


def keys_of(content, path=""):
    if isinstance(content, list):
        return {key for item in content for key in keys_of(item, path)}
    if isinstance(content, dict):
        return {found for key, value in content.items() for found in {path + key, *keys_of(value, f"{path}{key}.")}}
    return set()


def assert_written_alike(kind, released):
    written = kind.model_validate_json(released).model_dump_json()
    new_keys = sorted(keys_of(json.loads(written)) - keys_of(json.loads(released)))
    assert not new_keys, (
        f"{kind.__name__} now always writes {new_keys}. That changes old digests, and older agents cannot read it. "
        "Give each such key its default with `added_later(...)`; see docs/protocol.md."
    )
    assert written == released, "A released key keeps its name, its place and the way in which its value is written."


@pytest.mark.parametrize("name", RELEASED)
def test_a_released_message_keeps_its_json_and_its_digest(name):
    sample = RELEASED[name]
    kind = KINDS[sample["kind"]]
    assert_written_alike(kind, sample["json"])
    assert kind.model_validate_json(sample["json"]).digest == sample["digest"]


def test_old_and_new_agents_derive_the_same_masks():
    sample = RELEASED["0.1.0 request"]
    request = RoundRequest.model_validate_json(sample["json"])
    assert request.mask_context("d" * 64, 3, 16, 1.5).hex() == sample["mask_context"]


def test_the_samples_have_every_released_method_grouping_and_statistic():
    request = RoundRequest.model_validate_json(RELEASED["0.1.0 request"]["json"])
    seen = {f"query={part.kind}" for query in request.queries for part in (query.grouping, query.statistic)}
    for sample in RELEASED.values():
        if sample["kind"] == "Proposal":
            seen |= {need for need in needs(Proposal.model_validate_json(sample["json"]).study) if "(" in need}
    assert {path for path in supported_unreported().paths if path.startswith(("query=", "method("))} - seen == {
        "method(name=plsh).representatives=rows"
    }


@pytest.mark.parametrize("dump", sorted(STORED.glob("*/*.sql")), ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_stored_proposal_keeps_its_digest_and_its_result_keeps_the_studys(dump):
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript(dump.read_text("utf-8"))
        result = "model" if dump.stem == "coordinator" else "NULL"
        rows = db.execute(f"SELECT proposal, {result} FROM studies").fetchall()
    assert rows
    for text, result in rows:
        assert_written_alike(Proposal, text)
        proposal = Proposal.model_validate_json(text)
        assert proposal.digest == hashlib.sha256(text.encode()).hexdigest()
        if result:
            assert result_from_json(result, dump).study.digest == proposal.study.digest


def test_a_key_that_is_always_written_is_caught_with_advice():
    class Careless(Proposal):
        note: str | None = None

    with pytest.raises(AssertionError, match=r"always writes \['note'\].*added_later"):
        assert_written_alike(Careless, RELEASED["0.1.0 proposal of modes"]["json"])


def test_a_key_that_was_added_later_is_written_only_when_it_is_used():
    class Grown(Document):
        old: int = 1
        names: list[str] = added_later([])
        weights: Reals | None = added_later(None)

    assert Grown().model_dump_json() == Grown(names=[], weights=None).model_dump_json() == '{"old":1}'
    used = Grown(names=["a"], weights=np.ones(2)).model_dump(mode="json")
    assert list(used) == ["old", "names", "weights"]
    assert "names" in KeyPaths(paths_of(Grown)).used_by(used)


@pytest.mark.parametrize("name", ["site", "assignments", "status"])
def test_a_reply_that_only_informs_tolerates_a_later_key(name):
    sample = RELEASED[f"0.1.0 {name}"]
    later = sample["json"].replace('{"study"', '{"later":1,"study"').replace("{", '{"later":1,', 1)
    assert KINDS[sample["kind"]].model_validate_json(later).digest == sample["digest"]


@pytest.mark.parametrize("name", ["proposal of plsh", "request"])
def test_every_table_in_what_a_site_approves_or_answers_is_strict(name):
    sample = RELEASED[f"0.1.0 {name}"]
    text = sample["json"]
    is_array = '{"shape"'
    tables = [at for at in range(len(text)) if text.startswith('{"', at) and not text.startswith(is_array, at)]
    assert len(tables) > 10
    for at in tables:
        with pytest.raises(ValueError, match="later"):
            KINDS[sample["kind"]].model_validate_json(f'{text[:at]}{{"later":1,{text[at + 1 :]}')
