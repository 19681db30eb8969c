"""TOML and JSON that is nested too deeply or is too large is refused, by name, wherever it comes in."""

import pytest

import covey
from covey.site.config import SiteConfig
from covey.tables.dataset import Dataset
from covey_core.base.errors import ConfigError, StudyError

DEEP = "nested more than 32 levels"
BAD_TOML = {
    "lists": (lambda: "a = " + "[" * 5000 + "]" * 5000, DEEP),
    "inline tables": (lambda: "a = " + "{b = " * 5000 + "1" + "}" * 5000, DEEP),
    "short keys in tables": (lambda: "a = " + "{b.c.d.e = " * 20 + "1" + "}" * 20, DEEP),
    "after awkward strings": (lambda: 'a = ["\\\\", \'\\\', """x"""", "#", ' + "[" * 5000, DEEP),
    "dotted key": (lambda: "a." * 3000 + "b = 1", "more than 8 parts"),
    "quoted dotted header": (lambda: "[" + '"a" . ' * 3000 + "b]", "more than 8 parts"),
    "many values": (lambda: "a = [" + "1," * 300_000 + "]", "more than 250,000 keys and values"),
    "many bytes": (lambda: "#" * (5 << 20), "larger than 4 MB"),
}
BAD_JSON = {
    "lists": (lambda: b"[" * 100_000, DEEP),
    "objects": (lambda: b'{"a":' * 33 + b"1" + b"}" * 33, DEEP),
    "after awkward strings": (lambda: b'["\\\\", "\\"", "]]]", ' + b"[" * 100_000, DEEP),
    "after a long string": (lambda: b'["' + b"]" * (3 << 20) + b'", ' + b"[" * 100_000, DEEP),
    "in UTF-16": (lambda: ('["\u2200", ' + "[" * 100_000).encode("utf-16"), DEEP),
    "many lists": (lambda: b"[" + b"[]," * 2_000_001 + b"[]]", "more than 2,000,000 lists"),
    "many values": (lambda: b"[" + b"0," * 20_000_000 + b"0]", "more than 20,000,000 values"),
}


@pytest.mark.parametrize("name", BAD_TOML)
def test_toml_past_the_limits_is_refused_in_every_kind_of_file(tmp_path, name):
    text, cause = BAD_TOML[name]
    path = tmp_path / "file.toml"
    path.write_text(text())
    with pytest.raises(StudyError, match=f"file.toml .*{cause}"):
        covey.load_study(path)
    for document in (SiteConfig, Dataset):
        with pytest.raises(ConfigError, match=f"file.toml .*{cause}"):
            document.read_toml(path, ConfigError)


def test_brackets_and_dots_in_strings_and_comments_are_not_counted(tmp_path):
    noisy = "[{." * 40
    path = tmp_path / "study.toml"
    path.write_text(
        f'''name = """\\"""{noisy}"""  # it's {noisy}
        [features]
        "{noisy}" = {{ missing = [{", ".join(["0.5"] * 50)}] }}
        '{noisy}\\' = {{ levels = ["\\"{noisy}", \'\'\'{noisy}'b\'\'\'] }}
        '''
    )
    study = covey.load_study(path)
    assert study.name == f'"""{noisy}'
    assert list(study.features) == [noisy, f"{noisy}\\"]


def test_a_study_with_the_most_features_is_within_the_limits(tmp_path):
    path = tmp_path / "study.toml"
    features = (f"x{j} = {{ range = [0.5, 9.5], missing = [-1, 99], weight = 0.5 }}\n" for j in range(4000))
    path.write_text("[features]\n" + "".join(features))
    assert len(covey.load_study(path).features) == 4000


@pytest.mark.parametrize("name", BAD_JSON)
def test_a_validations_model_past_the_limits_is_refused(tmp_path, name):
    content, cause = BAD_JSON[name]
    path = tmp_path / "model.json"
    path.write_bytes(content())
    with pytest.raises(StudyError, match=f"model.json .*{cause}"):
        covey.load_study({"method": {"name": "validate", "model": path}})


def test_a_huge_model_file_is_refused(tmp_path):
    path = tmp_path / "model.json"
    with path.open("wb") as file:
        file.truncate(257 << 20)
    with pytest.raises(StudyError, match="larger than 256 MB"):
        covey.load_study({"method": {"name": "validate", "model": path}})


def test_a_study_that_holds_itself_is_refused():
    model = {}
    model["study"] = model
    with pytest.raises(StudyError, match=DEEP):
        covey.load_study({"method": {"name": "validate", "model": model}, "features": {"x": {}}})


def test_a_model_cannot_hide_another_inside_it():
    frozen = {"validation": None, "study": {"method": {"name": "validate", "model": {}}}}
    with pytest.raises(StudyError, match="itself a validation"):
        covey.load_study({"method": {"name": "validate", "model": frozen}, "features": {"x": {}}})
