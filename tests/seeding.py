"""Repeatable privacy noise for studies that are simulated in this process. Covey itself cannot seed its noise."""

from contextlib import contextmanager
from unittest import mock

import numpy as np

from covey_core.privacy.timing import blinding_for


@contextmanager
def noise_from(seed):
    """Take the sites' noise and their secret samples from `seed`. Studies in a row still get different noise."""
    rng = np.random.default_rng(seed)

    def add_noise(answer, noise):
        # A rounded normal has nearly the discrete Gaussian's variance, since no site's sigma is under 2.
        draws = rng.normal(0, noise.sigma, answer.shape).round().astype(np.int64)
        return answer * noise.gain + draws

    def seeded_blinding(study, secret_key):
        return blinding_for(study, rng.bytes(len(secret_key)))

    with (
        mock.patch("covey.site.gate.add_noise", add_noise),
        mock.patch("covey.simulation.blinding_for", seeded_blinding),
    ):
        yield
