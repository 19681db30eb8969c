"""Every method through every interface, beside its peers and this machine's limits. Run it on an idle machine.

Name tables to run only those: machine, histograms, kmeans, index, modes, interfaces, scaling, files, commands.
"""

import os
import sys

for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # They would slow the peers, and BLAS reads them on import.
    os.environ.pop(name, None)

import speed_of_interfaces  # noqa: E402
import speed_of_methods  # noqa: E402

for table in (*speed_of_methods.TABLES, *speed_of_interfaces.TABLES):
    if table.__name__ in sys.argv[1:] or len(sys.argv) == 1:
        table()
