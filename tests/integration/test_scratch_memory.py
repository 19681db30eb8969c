"""A site's peak memory does not show whether anybody is in the cohort."""

import os
import subprocess
import sys

import pytest

PEAK_MEMORY = """
import resource, sys
import numpy as np
from covey_core.engine import answering, blinding, table
from covey_core.queries import groupings, query, statistics
from support import plain_space

def answer(n_centers, counts):
    nearest = groupings.Nearest(space=plain_space(1), centers=np.ones((n_centers, 1), np.float32))
    pooled = statistics.Distances(space=plain_space(1), anchors=[[0]], first_bin=0, n_bins=1, pooled=True)
    rows = table.Table(np.ones((1, 1)), np.array([counts]), blinding=blinding.Blinding(b"", 1, 1))
    answering.answer_exactly([query.Query(grouping=nearest, statistic=pooled)], rows)

answer(9, True)
answer(3_000_000, sys.argv[1] == "present")
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="other systems count resident memory in other units")
def test_a_kernels_scratch_memory_is_touched_for_a_cohort_of_nobody():
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    absent, present = (
        int(subprocess.check_output([sys.executable, "-c", PEAK_MEMORY, who], env=environment))
        for who in ("absent", "present")
    )
    assert present - absent < 50_000  # kB. The scratch memory is at least 190 MB.
