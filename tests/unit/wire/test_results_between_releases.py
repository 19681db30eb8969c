"""A result from a later release still labels rows, and one for an earlier release has only what that release knew."""

import json
from pathlib import Path

import pytest

from covey_core.base.errors import CoordinatorError, NotUnderstood
from covey_core.study.results import result_from_json
from covey_core.wire.results import in_unreported_format, read_served_result

STORED = Path(__file__).parents[2] / "stored"


def stored(name):
    return json.loads((STORED / name).read_text("utf-8"))


def with_later_keys(model):
    model["version"] += 1
    model["analyses"] = {"mortality": {"curves": []}}
    model["clusters"][0]["label"] = "Frail"
    if model["description"]:
        model["description"]["columns"][0]["clusters"][0]["sd"] = 1.0
    return model


def read(content):
    return read_served_result(json.dumps(content).encode(), "the reply")


@pytest.mark.parametrize("name", ["1/index.json", "1/modes.json", "1/validation.json", "2/model.json"])
def test_the_last_release_is_served_just_the_keys_that_it_wrote(name):
    released = {"units": {}} | stored(name) | {"version": 2}
    current = result_from_json(json.dumps(released), name).replace(made_by="0.2.0").model_dump(mode="json")
    assert json.loads(in_unreported_format(json.dumps(with_later_keys(current)))) == released


def test_a_later_releases_descriptive_keys_are_left_out_and_a_note_says_so():
    known = read(stored("3/model.json"))
    later = read(with_later_keys(stored("3/model.json")))
    assert known == result_from_json((STORED / "3/model.json").read_text("utf-8"), "the file")
    assert later.replace(notes=known.notes) == known
    assert "upgrade" in later.notes[-1]


@pytest.mark.parametrize(
    "change",
    [
        lambda model: model["rule"].update(later=1),
        lambda model: model["rule"].update(kind="later"),
        lambda model: model["study"]["features"]["x0"].update(later=1),
        lambda model: model["study"]["method"].update(name="later"),
        lambda model: model.update(format="covey-later"),
    ],
)
def test_nothing_that_could_change_a_label_is_ignored(change):
    change(model := stored("3/model.json"))
    with pytest.raises(NotUnderstood):
        read(model)


def test_a_reply_that_is_not_json_is_passing_trouble():
    with pytest.raises(CoordinatorError) as raised:
        read_served_result(b"<html>", "the reply")
    assert not isinstance(raised.value, NotUnderstood)


def test_a_site_that_stated_no_unit_gets_the_first_format():
    text = (Path(__file__).parents[2] / "stored" / "2" / "model.json").read_text("utf-8")
    assert json.loads(in_unreported_format(text, "north"))["version"] == 2
    first = json.loads(in_unreported_format(text, "south"))
    assert first["version"] == 1
    assert "units" not in first
