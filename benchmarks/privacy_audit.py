"""An empirical lower bound on ε, from whole studies with and without one planted person.

The attacker is a coordinator that knows every other row. It sees each round's total, and adds up how far the totals
lean toward the table with the person in it: the likelihood-ratio test, which no other test can beat.
"""

from dataclasses import replace
from unittest import mock

import numpy as np

import covey
from common import print_header, print_row
from covey_core.engine.answering import answer_exactly
from covey_core.engine.table import Table
from covey_core.privacy.noise import add_noise
from covey_core.study.runner import Run
from distinguishing import epsilon_shown
from harness import frame_of, study_of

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


def lower_bound(method, n_sites, noise_factor):
    tables = OTHERS, np.vstack([OTHERS, PLANTED])
    scores = [[evidence(method, n_sites, rows, noise_factor) for _ in range(RUNS)] for rows in tables]
    return epsilon_shown(*scores, DELTA)


print_header(f"Lower bound on ε; stated ε = 2; {RUNS} studies each way", "Study", "As shipped", "A tenth of the noise")
for title, (method, n_sites) in STUDIES.items():
    print_row(title, *(f"{lower_bound(method, n_sites, factor):.2f}" for factor in (1, 0.1)))
