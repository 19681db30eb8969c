"""The names that a site lists: none without consent, no patient's value, and none missing that the site accepts."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from covey.site import datasets
from covey.site import listing as site_listing
from covey.site.config import Policy, SiteConfig
from covey.site.listing import listed_datasets, names_to_confirm
from covey.site.reporting import report_of
from covey.tables.dataset import Dataset
from covey.tables.form import Form
from covey.tables.forms import missing_columns
from covey_core.columns.names import nearest
from covey_core.study.file import load_study
from covey_core.wire.reports import MAX_LISTED_NAMES, ColumnListing, SiteReport


def with_header(titles, types=None, **keys):
    form = Form(kind="parquet", made_for=".parquet", columns=titles, types=types or ["number"] * len(titles))
    return Dataset(path="/data/ward-7/smith.parquet", form=form, **keys)


def from_text(folder, first_line, row="Jones,m,{}", **keys):
    path = folder / "patients.csv"
    path.write_text("\n".join([first_line, *map(row.format, range(40, 80))]) + "\n")
    return datasets.with_form(Dataset(path=path, **keys))


def confirmed(dataset, policy):
    """The data set after its operator has agreed to every name that was offered."""
    return dataset.replace(listed=names_to_confirm(dataset, policy))


def listing_of(dataset, policy):
    return site_listing.listing_of(confirmed(dataset, policy), policy)


def site_with(named, **policy):
    named = {name: confirmed(dataset, Policy(**policy)) for name, dataset in named.items()}
    return SiteConfig(name="north", coordinator="http://127.0.0.1", datasets=named, policy=Policy(**policy))


def test_no_name_leaves_without_consent_and_no_path_ever():
    named = {"registry": with_header(["lactate"])}
    assert report_of(site_with(named)).datasets is None
    sent = report_of(site_with(named, list_columns=True)).model_dump_json()
    assert '"registry":{"columns":["lactate"]' in sent and "smith" not in sent


def test_no_title_is_listed_until_the_operator_has_confirmed_it():
    transposed = with_header(["test", "Margaret Okafor", "HR"], columns={"pulse": {"source": "HR"}})
    assert names_to_confirm(transposed, Policy()) == ["test", "Margaret Okafor"]
    listing = site_listing.listing_of(transposed.replace(listed=["test", "gone"]), Policy())
    assert listing == ColumnListing(columns=["pulse", "test"], also_accepted=["HR"], complete=False)


def test_only_the_names_that_a_study_may_use_are_offered():
    maps = {"heart_rate": {"source": "HR"}, "alias": {"source": "mrn"}, "bmi": {"absent": True}, "x": {"source": "y"}}
    titles = ["MRN", "visit", "HR", "Age\n(years)", "scan", "twice", "twice", ""]
    types = ["number"] * 4 + ["unusable"] + ["number"] * 3
    dataset = with_header(titles, types, person="mrn", id="Visit", columns=maps)
    expected = ColumnListing(columns=["heart_rate", "Age (years)"], also_accepted=["bmi", "HR"], complete=True)
    assert listing_of(dataset, Policy()) == expected
    assert listing_of(dataset, Policy(columns=["heart_rate", "mrn", "other"])).names == ["heart_rate"]


@pytest.mark.parametrize(
    "title",
    ["4711", "1954-03-02", "2020-01-02T10:00Z", "3-Mar-1954", "1.5e3", "a@b.org", "/home/x", "C:\\x", "a" * 101],
)
def test_a_title_that_could_be_a_value_is_withheld_and_then_no_name_is_refused(title):
    listing = listing_of(with_header(["Na", "t1", "glucose mg/dL", title]), Policy())
    assert listing.names == ["Na", "t1", "glucose mg/dL"]
    assert listing.surely_absent([title]) == []


@pytest.mark.parametrize("first_line", ["Smith,f,67", "Smith,f,NA", "Smith,f,<5"])
def test_a_patients_row_that_was_taken_for_the_header_is_not_listed(tmp_path, first_line):
    dataset = from_text(tmp_path, first_line, header_row=1)
    assert "Smith" in dataset.form.columns
    assert listing_of(dataset, Policy()) == ColumnListing()


def test_a_header_of_words_over_words_is_listed_only_if_the_operator_vouches_for_it(tmp_path):
    def names(**keys):
        return listing_of(from_text(tmp_path, "who,sex", "p{},m", header_row=1, **keys), Policy()).names

    assert names() == []
    assert names(person="who") == ["sex"]
    assert names(header=["a", "b"]) == ["a", "b"]
    assert listing_of(from_text(tmp_path, "name,sex,age"), Policy()).names == ["name", "sex", "age"]


def test_a_data_set_that_is_unsettled_or_too_wide_is_listed_without_columns():
    wide = with_header([f"x{j}" for j in range(MAX_LISTED_NAMES + 1)])
    named = {"wide": wide, "new": Dataset(path="new.csv"), "small": with_header(["x"])}
    listings = listed_datasets(site_with(named, list_columns=True))
    assert [(one.names, one.complete) for one in listings.values()] == [([], False), ([], False), (["x"], True)]
    with pytest.raises(ValueError, match="too many names"):
        SiteReport(version="1", supports=[], datasets={"wide": ColumnListing(columns=wide.form.columns)})


NAMES = ["age", "Age", " AGE", "\uff41ge", "a b", "a  b", "id", "ID", "7", "hr"]
MAPS = st.one_of(st.just({}), st.just({"absent": True}), st.fixed_dictionaries({"source": st.sampled_from(NAMES)}))


@given(
    titles=st.lists(st.sampled_from([*NAMES, "a\nb"]), max_size=6),
    maps=st.dictionaries(st.sampled_from(NAMES), MAPS, max_size=4),
    allowed=st.none() | st.lists(st.sampled_from(NAMES)),
    id_column=st.sampled_from([None, "id"]),
)
def test_the_listing_agrees_with_the_sites_own_checks(titles, maps, allowed, id_column):
    dataset = with_header(["always", *titles], columns=maps, id=id_column)
    policy = Policy(columns=allowed)
    listing = listing_of(dataset, policy)

    def is_accepted(name):
        study = load_study({"features": {"always": {}, name: {}}})
        is_allowed = policy.allows_column(name) and not datasets.identifies_people(dataset, name)
        return is_allowed and not missing_columns(dataset, study)

    assert all(map(is_accepted, listing.names))
    assert not any(map(is_accepted, listing.surely_absent(NAMES)))


def test_the_nearest_name_is_found_among_many_and_none_is_made_up():
    known = ["Lactate", "lactase_mg", "age", *(f"gene{j}" for j in range(2_000))]
    assert [nearest(name, known) for name in ("LACTAT", "aeg", "zzz")] == ["Lactate", "age", None]
