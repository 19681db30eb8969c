import os
from pathlib import Path

import pytest
from hypothesis import settings

# The first example compiles kernels, so no deadline.
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    folder = Path(os.environ.get("COVEY_TEST_DATA", "no such folder"))
    if not folder.is_dir():
        pytest.skip("COVEY_TEST_DATA does not name the public data sets")
    return folder
