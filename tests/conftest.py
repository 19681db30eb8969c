import os
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import settings

from postgres import Postgres, find_programs
from support import need

# The first example compiles kernels, so no deadline.
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    folder = Path(os.environ.get("COVEY_TEST_DATA", "no such folder"))
    if not folder.is_dir():
        pytest.skip("COVEY_TEST_DATA does not name the public data sets")
    return folder


@pytest.fixture(scope="session")
def postgres():
    need(find_programs(), "PostgreSQL's server")
    with closing(Postgres()) as server:
        yield server
