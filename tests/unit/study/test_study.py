import pytest

from covey_core.base.errors import StudyError
from covey_core.study.file import load_study

GOOD = "[method]\nk = 2\n[features]\nage = {}\n"


def test_defaults_are_private():
    study = load_study({"method": {"k": 2}, "features": {"b": {}, "a": {"levels": [1, "x"]}}})
    assert (study.method.name, study.scale) == ("plsh", "standard")
    assert (study.privacy.level, study.privacy.epsilon, study.privacy.delta) == ("private", 2, 1e-6)
    assert study.columns == ["b", "a=1", "a=x"]


def test_a_file_from_notepad_reads_the_same(tmp_path):
    (tmp_path / "plain.toml").write_text(GOOD)
    (tmp_path / "notepad.toml").write_text(GOOD, encoding="utf-8-sig", newline="\r\n")
    assert load_study(tmp_path / "notepad.toml") == load_study(str(tmp_path / "plain.toml"))


def test_the_digest_covers_the_order_of_features():
    first, second = ({"method": {"k": 2}, "features": {name: {} for name in names}} for names in ("ab", "ba"))
    assert load_study(first).digest != load_study(second).digest


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[method", "is not TOML"),
        ("[method]\nk = 2", "features: list at least one column"),
        (GOOD.replace("k = 2", "k = 0"), "k: Input should be greater"),
        (GOOD.replace("k = 2", "k = 2.5"), "k: Input should be a valid integer"),
        (GOOD.replace("k = 2", "k = 1000000"), "k: Input should be less"),
        (GOOD.replace("k = 2", 'name = "plsh"'), "k: Field required"),
        (GOOD.replace("k = 2", 'name = "dbscan"'), "'index', 'plsh'"),
        (GOOD.replace("k = 2", 'k = 2\nrepresentatives = "rows"'), "sends real rows"),
        (GOOD.replace("k = 2", "k = [5, 3]"), "a range of k is"),
        (GOOD.replace("k = 2", "k = 2\nmax_cluster_share = 0.4"), "at least 1 / k"),
        (GOOD + "[privacy]\nepsilom = 1", "privacy.epsilom: unknown key"),
        (GOOD + "[privacy]\nepsilon = nan", "privacy.epsilon"),
        (GOOD + "[privacy]\ndelta = 0", "privacy.delta"),
        (GOOD + "x = { range = [5, 5] }", "features.x: a range is"),
        (GOOD + 'x = { range = [0, 5], transform = "log" }', "must start above 0"),
        (GOOD + 'x = { levels = ["a", "a"] }', "listed twice"),
        (GOOD + 'x = { levels = ["a", "b"], range = [0, 1] }', "cannot have a range"),
        ('name = "a\\u001b[2J"\n' + GOOD, "name: must be printable"),
    ],
)
def test_a_wrong_study_names_the_cause(tmp_path, text, cause):
    (tmp_path / "study.toml").write_text(text)
    with pytest.raises(StudyError) as error:
        load_study(tmp_path / "study.toml")
    assert "study.toml" in str(error.value)
    assert cause in str(error.value)
