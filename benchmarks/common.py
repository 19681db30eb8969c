"""Timing and printing for the benchmarks. Importing it also lets them import the builders and data sets in tests/."""

import os
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))


def public_data():
    folder = Path(os.environ.get("COVEY_TEST_DATA", ""))
    if not (folder / "peers.json").exists():
        sys.exit("Set COVEY_TEST_DATA to the folder with the public data sets; docs/benchmarks.md lists them.")
    return folder


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(title, *cells):
    print(f"\n{title}\n")
    print_row(*cells)
    print("|---" * len(cells) + "|")


def best_seconds(work, n_runs=5):
    return min(seconds(work) for _ in range(n_runs))
