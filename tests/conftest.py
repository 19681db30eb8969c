import os
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import settings

from postgres import Postgres, find_programs
from seeding import noise_from
from support import need

# The first example compiles kernels, so no deadline.
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# The quick tiers fail early, and compile the kernels before many processes would do so at once. Short files come last,
# so that xdist's workers finish together.
TIER_ORDER = {"unit": 0, "statistical": 1, "system": 2, "integration": 3}


def pytest_collection_modifyitems(items):
    def position(item):
        tier = item.path.relative_to(Path(__file__).parent).parts[0]
        return TIER_ORDER.get(tier, 0)

    items.sort(key=position)


@pytest.fixture
def seeded_noise():
    """Simulated studies get the same noise in every run. COVEY_TEST_SEED picks other noise, to try a threshold."""
    with noise_from(int(os.environ.get("COVEY_TEST_SEED", 0))):
        yield


@pytest.fixture(scope="session")
def public_data():
    folder = Path(os.environ.get("COVEY_TEST_DATA", "no such folder"))
    if not folder.is_dir():
        pytest.skip("COVEY_TEST_DATA does not name the public data sets")
    return folder


@pytest.fixture
def heart_study(public_data, tmp_path):
    """The paths of a study file and of four hospitals' heart disease files."""
    header = "age,sex,cp,trestbps,chol,fbs,restecg,thalach,exang,oldpeak,slope,ca,thal,num\n"
    files = [tmp_path / f"{name}.csv" for name in ("cleveland", "hungarian", "switzerland", "va")]
    for path in files:
        path.write_text(header + (public_data / "clinical" / "heart" / f"processed.{path.stem}.data").read_text())
    study = tmp_path / "heart.toml"
    study.write_text("[method]\nk = 2\n[features]\nage = {}\nthalach = {}\noldpeak = {}\nexang = {}\n")
    return study, files


@pytest.fixture(scope="session")
def postgres():
    need(find_programs(), "PostgreSQL's server")
    with closing(Postgres()) as server:
        yield server
