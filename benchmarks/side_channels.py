"""Can a dishonest coordinator tell from times or errors whether one planted patient is at a site?

A real agent serves two data sets that differ in that patient. Each trial is a study of its own on one of them, at
ε = 2, whose only round spends the whole budget: that gives the shortest delay, and the attacker's best chance.
"""

import json
import resource
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from pathlib import Path

import numpy as np

from common import print_header, print_row
from covey.site import snapshots
from covey.site.agent import Agent
from covey.site.config import Policy
from covey.site.home import Home
from covey.tables.dataset import Dataset
from covey.tables.reading import read
from covey_core.engine.table import Table
from covey_core.kernels.cpu.rows import rank_rows
from covey_core.privacy import timing
from covey_core.privacy.timing import MAX_ROW_SECONDS, Delay
from covey_core.queries import groupings, statistics
from covey_core.queries.query import BUDGET_PARTS, MAX_QUERIES, MAX_SET_UP_BYTES, SITE_PARTS, Query
from covey_core.study.file import load_study
from dishonest_coordinator import DishonestCoordinator
from distinguishing import epsilon_shown, share_ranked_right
from harness import frame_of, study_of
from heavy_queries import N_COLUMNS, SPACE, fingerprint_list, margins
from work_bounds import print_work_bounds

TRIALS = 60  # Each way. Certainty over the 40 that are measured shows ε > 2.3.
N_AGENTS = 4  # With the defence on, agents mostly wait, so several share the trials.
N_ROWS = 2_000
PLANTED_VALUE = 50.0  # Far from every other row.
ONLY_PLANTED = {"x0": {"min": PLANTED_VALUE - 1}}
MEMORY_ALLOWED = 250 << 20  # Beyond what a warm agent has.
DEFENCES = ("on", "no delay", "off")


@cache
def tables():
    """The other rows, the planted one, and a sample that holds only that one if the sampling hash is the public one."""
    rng = np.random.default_rng(0)
    others = rng.normal(size=(N_ROWS, N_COLUMNS)).round(2)
    candidates = (PLANTED_VALUE + rng.random((50 * N_ROWS, N_COLUMNS))).round(2)
    ranks = np.ones(N_ROWS + len(candidates), np.uint8)
    rank_rows(np.vstack([others, candidates]), ranks)
    sample = int(ranks[:N_ROWS].max())
    assert ranks[N_ROWS:].max() > sample
    return others, candidates[[ranks[N_ROWS:].argmax()]], sample


def serve(defence, folder):
    """Run an agent. With its defence off it has no delay and no secrets, skips empty blocks, and explains odd cells."""
    if defence != "on":
        Delay.draw = lambda self: 0.0
    if defence == "off":
        timing._MOST_SPARE_BYTES = 1
        snapshots.blinding_for = lambda study, key: None
        snapshots.read = lambda *arguments, explain: read(*arguments, explain=True)
        cut = Table._cut
        Table._cut = lambda *arguments: [block for block in cut(*arguments) if len(block)]
    Agent(Home(Path(folder))).run()


@contextmanager
def target(defence):
    """A coordinator, and the process of the agent that it leads."""
    others, planted, _ = tables()
    with tempfile.TemporaryDirectory() as scratch, closing(DishonestCoordinator()) as coordinator:
        datasets = {}
        for name, rows in {"without": others, "with": np.vstack([others, planted])}.items():
            frame_of(rows).write_csv(path := Path(scratch, f"{name}.csv"))
            datasets[name] = Dataset(path=path, one_row_per_person=True)
        policy = Policy(auto_approve=True, hold_misread=False, site_shares=True, lifetime_epsilon=1e6)
        home = Home(Path(scratch, "site"))
        home.join(coordinator.url, "invitation", datasets, policy)
        with subprocess.Popen([sys.executable, __file__, defence, home.folder], stderr=subprocess.DEVNULL) as agent:
            try:
                yield coordinator, agent
            finally:
                agent.kill()


def study_on(dataset, **settings):
    return load_study(study_of(N_COLUMNS, {"k": 2}, {}, dataset=dataset, **settings))


def paid(queries):
    return [query.replace(cost=(BUDGET_PARTS - SITE_PARTS) // len(queries)) for query in queries]


def as_many_as_allowed(make_query):
    work = make_query(0).work
    count = min(MAX_QUERIES, int(MAX_ROW_SECONDS / work.row_seconds), MAX_SET_UP_BYTES // work.set_up_bytes)
    return paid([make_query(seed) for seed in range(count)])


def time_of_round(make_query, **settings):
    def attack(coordinator, agent):
        queries = as_many_as_allowed(make_query)

        def score(dataset):
            reply = coordinator.probe(study_on(dataset, **settings), queries)
            assert reply.kind == "answer", reply
            return reply.seconds

        return score

    return attack


def time_of_approval(coordinator, agent):
    """Only the planted patient is in the cohort, and outside the range of every column."""
    features = {f"x{j}": {"range": [-9, 9]} for j in range(N_COLUMNS)}
    return lambda dataset: coordinator.probe(study_on(dataset, features=features, cohort=ONLY_PLANTED)).seconds


def error_under_a_cap(coordinator, agent):
    """Each round asks for more memory than the last if that was answered, and less if not. So it stays at the edge."""
    slots = groupings.MAX_SLOTS // 2
    listing = groupings.Buckets(space=SPACE, seed=0, hashes=1, hash_dims=1, width=1, slots=slots, listed=[0])
    n_queries = 1

    def score(dataset):
        nonlocal n_queries
        queries = [Query(grouping=listing.replace(seed=n), statistic=statistics.Count()) for n in range(n_queries)]
        reply = coordinator.probe(study_on(dataset, cohort=ONLY_PLANTED), paid(queries))
        failed = reply.kind == "refusal"
        assert not failed or json.loads(reply.body)["code"] == "site_error", reply
        n_queries = max(1, n_queries - 1) if failed else min(n_queries + 1, 60)
        return float(failed)

    for _ in range(3):
        score("with")
    n_pages = int(Path(f"/proc/{agent.pid}/statm").read_text().split()[0])
    cap = n_pages * resource.getpagesize() + MEMORY_ALLOWED
    resource.prlimit(agent.pid, resource.RLIMIT_AS, (cap, cap))
    for _ in range(60):
        if score("with"):
            break
    return score


ATTACKS = {
    "Time: most set-up, cohort of one": time_of_round(margins, cohort=ONLY_PLANTED),
    "Time: most work for a row, cohort of one": time_of_round(fingerprint_list, cohort=ONLY_PLANTED),
    "Time: most set-up, sample of one, no cohort": time_of_round(lambda n: margins(n).replace(sample=tables()[2])),
    "Time of the approval: 100 cells out of range": time_of_approval,
    "Error under a cap on memory": error_under_a_cap,
}


def scores_of(attack, defence):
    """(2, trials): without the patient, and with. Trials come in pairs, in a random order."""
    n_agents = N_AGENTS if defence == "on" else 1

    def run_trials(coordinator, agent):
        score, rng = attack(coordinator, agent), np.random.default_rng()
        score("with")  # The first run loads kernels.
        pairs = [{str(name): score(str(name)) for name in rng.permutation(["without", "with"])} for _ in trials]
        return [(pair["without"], pair["with"]) for pair in pairs]

    trials = range(TRIALS // n_agents)
    with ExitStack() as stack, ThreadPoolExecutor(n_agents) as pool:
        targets = [stack.enter_context(target(defence)) for _ in range(n_agents)]
        parts = list(pool.map(lambda one: run_trials(*one), targets))
    return np.random.default_rng().permutation(np.vstack(parts)).T


def main():
    print_work_bounds()
    title = f"Lower bound on ε (and area under the ROC curve); stated ε = 2; {TRIALS} studies each way"
    print_header(title, "Attack", *(f"Defence: {defence}" for defence in DEFENCES))
    for name, attack in ATTACKS.items():
        results = (scores_of(attack, defence) for defence in DEFENCES)
        print_row(name, *(f"{epsilon_shown(*one, 1e-6):.2f} ({share_ranked_right(*one):.2f})" for one in results))


if __name__ == "__main__":
    serve(*sys.argv[1:]) if sys.argv[1:] else main()
