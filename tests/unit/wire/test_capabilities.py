"""What a release supports and what a study needs follow from the schemas."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Literal

import pytest

from covey_core.base.documents import Document, added_later
from covey_core.study.file import load_study
from covey_core.wire.capabilities import lacking, needs, needs_to_read, supported, supported_unreported
from covey_core.wire.key_paths import KeyPaths, in_words, parent, paths_of
from covey_core.wire.messages import Proposal
from covey_core.wire.reports import SiteReport
from covey_core.wire.rounds import RoundRequest

STORED = Path(__file__).parents[2] / "stored"
STUDY = {"method": {"k": 2}, "features": {"x": {"transform": "log"}}}


def without(*prefixes):
    return {path for path in supported().paths if not path.startswith(prefixes)}


def reported_by_0_2_0():
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript((STORED / "3" / "coordinator.sql").read_text("utf-8"))
        (report,) = db.execute("SELECT report FROM sites").fetchone()
    return set(SiteReport.model_validate_json(report).supports)


def validation_of(model):
    return load_study({"method": {"name": "validate", "model": STORED / model}})


def test_nothing_that_a_release_supported_is_dropped_and_it_all_fits_a_report():
    assert supported_unreported().paths <= reported_by_0_2_0() <= supported().paths
    assert len(SiteReport(version="0.2.0", supports=sorted(supported().paths)).supports) == len(supported().paths)


@pytest.mark.parametrize("method", [{"k": 2}, {"name": "index"}, {"name": "modes"}])
@pytest.mark.parametrize("older", [supported_unreported().paths, reported_by_0_2_0()], ids=["0.1.0", "0.2.0"])
def test_earlier_releases_can_read_a_clustering_study_but_lack_its_queries(method, older):
    study = load_study(STUDY | {"method": method})
    assert lacking(needs_to_read(study), older) == []
    assert "the query 'band_scores'" in lacking(needs(study), older)


def test_a_count_needs_no_more_than_it_did_in_0_2_0():
    released = json.loads((Path(__file__).with_name("released") / "0.2.0.json").read_text("utf-8"))
    study = Proposal.model_validate_json(released["proposal of count"]["json"]).study
    request = RoundRequest.model_validate_json(released["request of count"]["json"])
    kinds = {part.kind for query in request.queries for part in (query.grouping, query.statistic)}
    assert study.method.asks == kinds
    assert all(path.startswith("method(name=count)") for path in set(needs_to_read(study)) - reported_by_0_2_0())


def test_a_declared_mean_is_named_to_a_release_without_it():
    study = load_study({"features": {"x": {"mean": 1, "sd": 2}}})
    assert lacking(needs(study), reported_by_0_2_0()) == ["features.*.mean", "features.*.sd"]


@pytest.mark.parametrize(
    ("absent", "words"),
    [
        (["features.*.transform"], ["features.*.transform"]),
        (["features.*.transform=log"], ['features.*.transform = "log"']),
        (["features.*.transform=log1p", "describe.*", "method(name=index)"], []),
        (["method(name=plsh).runs"], ["method.runs"]),
        (["method(name=plsh).representatives=means"], ['method.representatives = "means"']),
        (["method(name=plsh)", "query=buckets"], ['method.name = "plsh"']),
        (["query=buckets"], ["the query 'buckets'"]),
    ],
)
def test_what_a_site_lacks_is_named_once_in_the_study_files_words(absent, words):
    assert lacking(needs(load_study(STUDY)), without(*absent)) == words


def test_a_validation_needs_its_models_format_and_keys():
    older = supported_unreported().paths
    assert lacking(needs_to_read(validation_of("1/index.json")), older) == []
    assert lacking(needs_to_read(validation_of("2/model.json")), older) == []
    needed = needs(validation_of("3/model.json"))
    assert lacking(needed, older) == ["a model in format 3"]
    assert lacking(needed, without("covey-model.clusters.stability")) == ["a model with clusters.stability"]
    assert lacking(needed, without("method(name=plsh)")) == ['method.name = "plsh"']


def test_a_new_key_or_value_needs_no_entry_and_counts_only_where_it_is_used():
    class Column(Document):
        take: Literal["first", "max"] | None = added_later(None)

    class Grown(Document):
        columns: dict[str, Column]

    paths = KeyPaths(paths_of(Grown))
    assert paths.paths == {"columns", "columns.*", "columns.*.take", "columns.*.take=first", "columns.*.take=max"}

    def used(**columns):
        return set(paths.used_by(Grown(columns=columns).model_dump(mode="json")))

    assert used(take={}) == {"columns", "columns.*"}
    assert used(x={"take": "max"}) == paths.paths - {"columns.*.take=first"}


def test_every_path_has_a_parent_that_is_a_path_or_a_root():
    roots = {parent(path) for path in supported().paths} - supported().paths
    assert {root for root in roots if not root.startswith("covey-")} == {"", "query", "result_format"}
    assert in_words("analyses.*(kind=survival).until") == "analyses.*.until"
    assert in_words("analyses.*(kind=survival)") == 'analyses.*.kind = "survival"'
