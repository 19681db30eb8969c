"""No figure reaches a result but through a class of the disclosure layer."""

import copy
import json
import pickle

import numpy as np
import pytest
from pydantic_core import PydanticSerializationError, to_json

from covey_core.disclosure.clusters import UnpublishedClusters
from covey_core.disclosure.counts import PublishedCount, RawCounts
from covey_core.disclosure.raw import Raw, RawResult, disclose
from covey_core.queries.statistics import Total
from covey_core.study.file import load_study

STUDY = load_study({"features": {"a": {}}, "privacy": {"level": "exact"}})
RAW = RawCounts(np.array([4321.0, 2.0]), 0)


def test_raw_figures_are_published_wherever_they_stand():
    published = disclose(RawResult({"groups": [{"sizes": RAW}], "more": None}, ["A note."]), STUDY)
    sizes = [PublishedCount(value=4320, low=4315, high=4324), PublishedCount(value=None, low=0, high=9)]
    own_note, rounding = published.pop("notes")
    assert published == {"groups": [{"sizes": sizes}], "more": None}
    assert own_note == "A note."
    assert "rounded to multiples of 10" in rounding


def test_steps_must_return_a_raw_result():
    with pytest.raises(TypeError, match="must return a RawResult"):
        disclose(42, STUDY)


@pytest.mark.parametrize(
    "bare",
    [
        7,
        7.0,
        "7 patients",
        True,
        np.int64(7),
        np.ones(1),
        Total(np.ones(1), 0),
        PublishedCount(value=7, low=7, high=7),
        {7: "a"},
        b"7",
    ],
)
def test_any_other_figure_is_refused(bare):
    with pytest.raises(TypeError, match=r"result\.groups\.size is a bare"):
        disclose(RawResult({"groups": [{"size": bare}]}), STUDY)


def test_a_task_cannot_bring_a_raw_class_of_its_own():
    with pytest.raises(TypeError, match=r"belongs in covey_core\.disclosure"):

        class Unhidden(Raw):
            def publish(self, study, notes):
                return 7


def test_no_raw_class_can_be_printed_or_serialised():
    for kind in Raw.__subclasses__():
        assert kind.__repr__ is object.__repr__, kind
    for serialise in (pickle.dumps, copy.copy, json.dumps, to_json):
        with pytest.raises((TypeError, PydanticSerializationError)):
            serialise(RAW)
    assert "4321" not in repr(RawResult({"sizes": RAW})) + repr(Total(RAW.counts, 0))


def test_exact_centres_that_have_not_been_screened_are_refused():
    one = np.ones((1, 1))
    clusters = UnpublishedClusters(np.array([50.0]), 0, one, 0 * one, rule=None, ranges=None, scale=np.ones(1))
    with pytest.raises(TypeError, match="dominance rule"):
        clusters.publish(STUDY, [])
