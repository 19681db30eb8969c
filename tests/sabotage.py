"""Studies on real processes and PostgreSQL under seeded faults, and the checks of their models and ledgers."""

import hashlib
import json
import random
import resource
import threading
import time
from collections import Counter, defaultdict
from contextlib import closing
from itertools import count

import numpy as np

import covey
from covey.demo.local_federation import LocalFederation
from covey_core.base.errors import Unreachable
from covey_core.queries.query import SITE_PARTS
from harness import EXACT, frame_of, one_row_each, study_of, trusting
from relay import Relay

SITES = "a", "b", "c"
FAULTS = [
    *("kill coordinator", "kill agent", "full disk", "restart database"),
    *("drop request", "drop reply", "double request", "delay request", "cut request", "cut reply"),
]
STUDIES = [({"k": 3}, EXACT), ({"k": 3}, {}), ({"name": "index"}, EXACT), ({"name": "modes"}, EXACT)]


class Saboteur:
    """Every few requests it strikes once, going through the kinds in shuffled order."""

    def __init__(self, federation, relay, database, n_faults, seed):
        self._federation, self._database, self._rng = federation, database, random.Random(seed)
        self.left = [kind for _ in range(0, n_faults, len(FAULTS)) for kind in self._rng.sample(FAULTS, len(FAULTS))]
        self.left, self.struck, self._calm = self.left[:n_faults], Counter(), 3
        self._turn, self._kind = threading.Lock(), threading.local()
        relay.before, relay.after = self._before, self._after

    def _before(self, path, body):
        self._kind.due = None
        if not (self.left and self._turn.acquire(blocking=False)):
            return None
        try:
            self._calm -= 1
            if self._calm > 0:
                return None
            self._calm, kind = self._rng.randint(2, 30), self.left.pop()
            self.struck[kind] += 1
            if kind.endswith("reply") or (not kind.endswith("request") and self._rng.random() < 0.5):
                self._kind.due = kind
                return None
            return self._strike(kind)
        finally:
            self._turn.release()

    def _after(self, path, body):
        if self._kind.due:
            with self._turn:
                return self._strike(self._kind.due)
        return None

    def _strike(self, kind):
        federation, site = self._federation, self._rng.choice(SITES)
        agent = federation.processes[f"the agent of {site}"]
        time.sleep(self._rng.random() * (1 if kind == "delay request" else 0.01))
        if kind.startswith("kill"):
            victim = agent if kind == "kill agent" else federation.processes["the coordinator"]
            victim.kill()
            victim.communicate()
            federation.start_agent(site) if victim is agent else federation.start_coordinator()
        elif kind == "full disk":  # Every write of this process fails for a second.
            limits = resource.prlimit(agent.pid, resource.RLIMIT_FSIZE)
            resource.prlimit(agent.pid, resource.RLIMIT_FSIZE, (0, limits[1]))
            time.sleep(1)
            resource.prlimit(agent.pid, resource.RLIMIT_FSIZE, limits)
        elif kind == "restart database":
            self._database.control("restart")
        return kind.split()[0]

    def wait(self):
        with self._turn:
            pass


def patiently(call):
    while True:
        try:
            return call()
        except Unreachable:
            time.sleep(0.2)


def check_ledgers(federation, relay):
    """Each round has one answer, the log has exactly those answers, and the charges are the rounds' costs."""
    costs = {}
    for reply in relay.replies:
        if b'"queries"' in reply:
            request = json.loads(reply)
            path = "/v1/agent/studies/{study}/attempts/{attempt}/rounds/{number}/answer".format(**request)
            costs[path] = sum(query["cost"] for query in request["queries"])
    for home in federation.homes.values():
        bodies, spent = defaultdict(set), Counter()
        for path, token, body in relay.requests:
            if path.endswith("/answer") and home.secrets.token in token:
                bodies[path].add(hashlib.sha256(body).hexdigest())
        assert {len(digests) for digests in bodies.values()} == {1}
        logged = [entry.sha256 for entry in home.ledger.audit.entries() if entry.n_bytes]
        assert sorted(logged) == sorted(digest for (digest,) in bodies.values())
        for path in bodies:
            spent[path.split("/")[4]] += costs[path]
        assert all(home.ledger.entry(study).spent == parts + SITE_PARTS * (parts > 0) for study, parts in spent.items())
        assert home.ledger.audit.first_edit() is None and not home.ledger.halted


def run_faults(folder, database, n_faults, seed):
    """Returns the faults by kind, and the number of studies. Raises if anything went wrong."""
    rng, files = np.random.default_rng(seed), {site: folder / f"{site}.csv" for site in SITES}
    for path in files.values():
        frame_of(rng.normal(size=(900, 2)) + 9 * np.eye(3, 2)[rng.integers(3, size=900)]).write_csv(path)
    with LocalFederation(folder, database.new_database()) as federation:
        federation.start_coordinator()
        with closing(Relay(direct := federation.url)) as relay:
            federation.url = relay.url
            policy = trusting(lifetime_epsilon=1000)
            federation.enrol({site: {"default": one_row_each(path)} for site, path in files.items()}, policy)
            federation.url = direct
            analyst = federation.analyst()
            for site in SITES:
                federation.start_agent(site)
            saboteur = Saboteur(federation, relay, database, n_faults, seed)
            for number in count(1):
                method, privacy = STUDIES[(number - 1) % len(STUDIES)]
                study = study_of(2, method, privacy, seed=number)
                submitted = patiently(lambda study=study: analyst.submit(study))
                model = patiently(lambda submitted=submitted: submitted.wait(300))
                assert model.sites == list(SITES)
                assert privacy != EXACT or model.file == covey.simulate(study, list(files.values())).file
                if not saboteur.left:
                    break
            saboteur.wait()
            check_ledgers(federation, relay)
    return saboteur.struck, number
