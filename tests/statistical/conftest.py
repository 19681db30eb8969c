"""Every test in this tier gets seeded noise.

A threshold must hold for other seeds too. Each lies about four standard deviations from the mean over many seeds, and
its comment gives the worst value among them.
"""

import pytest


@pytest.fixture(autouse=True)
def _always_seeded(seeded_noise):
    pass
