"""An empirical lower bound on ε, from whole studies with and without one planted person.

The attacker is a coordinator that knows every other row. It sees each round's total, and adds up how far the totals
lean toward the table with the person in it: the likelihood-ratio test, which no other test can beat.
"""

from dataclasses import replace
from unittest import mock

import numpy as np
from scipy.stats import beta

import covey
from covey_core.driver import Run
from covey_core.privacy.noise import add_noise
from covey_core.queries.query import answer_exactly
from covey_core.queries.table import Table
from harness import frame_of, print_header, print_row, study_of

RUNS, DELTA = 180, 1e-6
OTHERS = np.random.default_rng(0).normal(size=(1200, 2)) + np.repeat([[0, 0], [6, 6]], 600, axis=0)
PLANTED = np.array([[9.0, 9.0]])  # At the edge of a cluster: counted with it, and clipped.
STUDIES = {
    "plsh, 3 sites, shared noise": ({"k": 2}, 3),
    "index": ({"name": "index"}, 1),
    "modes": ({"name": "modes"}, 1),
}


def evidence(method, n_sites, rows, noise_factor):
    leanings = []

    class Watched(Run):
        def advance(self, sums):
            queries = self.round.queries
            known, added = (answer_exactly(queries, Table(table)) for table in (OTHERS, PLANTED))
            for query, total, base, change in zip(queries, sums, known, added, strict=True):
                noise = self._plan.site_noise(query)
                lean = (total / noise.gain - base - change / 2) * change
                leanings.append(lean.sum() / (noise.sigma / noise.gain) ** 2)
            return super().advance(sums)

    def scaled_noise(answer, noise):
        return add_noise(answer, replace(noise, sigma=noise.sigma * noise_factor))

    features = {"x0": {"range": [-5, 11]}, "x1": {}}
    with mock.patch("covey.simulation.Run", Watched), mock.patch("covey.site.gate.add_noise", scaled_noise):
        sites = [frame_of(part) for part in np.array_split(rows, n_sites)]
        covey.simulate(study_of(2, method, {"delta": DELTA}, features=features), sites)
    return sum(leanings)


def bound_at(threshold, without, with_person):
    """From Clopper-Pearson limits on both error rates, which hold together with 95% confidence."""
    n, false, true = len(without), (without > threshold).sum(), (with_person > threshold).sum()
    most_false = beta.ppf(0.975, false + 1, n - false) if false < n else 1
    fewest_true = beta.ppf(0.025, true, n - true + 1) if true else 0
    return np.log(max((fewest_true - DELTA) / most_false, 1))


def lower_bound(method, n_sites, noise_factor):
    """A third of the runs choose the threshold, and the rest measure it."""
    tables = OTHERS, np.vstack([OTHERS, PLANTED])
    scores = np.array([[evidence(method, n_sites, rows, noise_factor) for _ in range(RUNS)] for rows in tables])
    trial, test = np.split(scores, [RUNS // 3], axis=1)
    return bound_at(max(trial[0], key=lambda threshold: bound_at(threshold, *trial)), *test)


print_header(f"Lower bound on ε; stated ε = 2; {RUNS} studies each way", "Study", "As shipped", "A tenth of the noise")
for title, (method, n_sites) in STUDIES.items():
    print_row(title, *(f"{lower_bound(method, n_sites, factor):.2f}" for factor in (1, 0.1)))
