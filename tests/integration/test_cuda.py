"""The CUDA kernels give the CPU's sums, and compile for a current card.

The simulator comes with numba. Only compiling needs NVIDIA's libraries.
"""

import os
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from numba import cuda

import covey
from covey_core.base.errors import ConfigError
from support import need, run

HAS_NUMBA_CUDA = find_spec("numba_cuda") is not None

VALUES, POINTS, BYTES, GROUPS = "float64[:, ::1]", "float32[:, ::1]", "uint8[:, ::1]", "int32[::1]"
WHOLE, SUMS, COPIES = "int64[::1]", "int64[:, ::1]", "int64[:, :, ::1]"
SIGNATURES = {
    "add_histograms": [POINTS, WHOLE, GROUPS, VALUES, "int64", SUMS],
    "add_counts": [GROUPS, SUMS],
    "look_up_bins": [VALUES, WHOLE, VALUES, BYTES, BYTES],
    "hash_fingerprints": [BYTES, WHOLE, "int64", GROUPS],
    "match_fingerprints": [BYTES, BYTES, "int64", GROUPS],
    "add_primary_counts": [BYTES, GROUPS, WHOLE, SUMS],
    "renumber": [GROUPS, GROUPS],
    "encode": [VALUES, WHOLE, WHOLE, VALUES, POINTS],
    "project": [POINTS] * 3,
    "hash_points": [POINTS, POINTS, "float32[:, :, ::1]", "int64", "int64", GROUPS],
    "nearest_centers": [POINTS, POINTS, "float32[::1]", "boolean", GROUPS],
    "add_offsets": [POINTS, GROUPS, POINTS, "boolean", "float64[::1]", "int64", COPIES],
    "add_distances": [POINTS, GROUPS, POINTS, "boolean", "int64", COPIES],
}


def test_the_kernels_give_the_cpus_sums():
    on_card = HAS_NUMBA_CUDA and cuda.is_available()
    environment = os.environ if on_card else os.environ | {"NUMBA_ENABLE_CUDASIM": "1"}
    done = run(
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        "-W",
        "ignore",
        Path(__file__).with_name("cuda_checks.py"),
        env=environment,
    )
    assert done.returncode == 0, done.stdout[-3000:]


def test_every_kernel_compiles_for_sm_90(monkeypatch):
    need(HAS_NUMBA_CUDA, "numba-cuda (make gpu)")
    # numba asks the card what it is before it compiles a device function.
    monkeypatch.setattr("numba.cuda.dispatcher.get_current_device", lambda: SimpleNamespace(compute_capability=(9, 0)))
    from covey_core.kernels.cuda import kernels

    public = {name for name, one in vars(kernels).items() if hasattr(one, "py_func") and name[0] != "_"}
    assert public == SIGNATURES.keys()
    for name, arguments in SIGNATURES.items():
        ptx, _ = cuda.compile_ptx(getattr(kernels, name).py_func, f"void({', '.join(arguments)})", cc=(9, 0))
        assert ".target sm_90" in ptx and ".entry" in ptx


@pytest.mark.skipif(cuda.is_available(), reason="there is a card")
def test_cuda_without_a_card_is_an_error_and_auto_is_not():
    with pytest.raises(ConfigError, match="no NVIDIA card" if HAS_NUMBA_CUDA else "numba-cuda is missing"):
        covey.PLSHKMeans(2, device="cuda").fit(np.eye(4))
    assert len(set(covey.PLSHKMeans(2, device="auto").fit_predict(np.eye(4)))) == 2
