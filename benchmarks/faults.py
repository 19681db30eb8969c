"""Run studies on real processes and PostgreSQL while seeded faults strike, then check models and ledgers.

python benchmarks/faults.py [FAULTS [SEED]]
"""

import sys
import tempfile
from contextlib import closing
from pathlib import Path

from common import print_header, print_row
from postgres import Postgres
from sabotage import FAULTS, run_faults

if __name__ == "__main__":
    n_faults = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    seed = int(sys.argv[2]) if len(sys.argv) > 2 else 0
    with tempfile.TemporaryDirectory() as folder, closing(Postgres()) as database:
        struck, n_studies = run_faults(Path(folder), database, n_faults, seed)
    print_header(f"{n_studies} studies survived; exact models were undisturbed; ledgers match", "Fault", "Times")
    for kind in FAULTS:
        print_row(kind, struck[kind])
