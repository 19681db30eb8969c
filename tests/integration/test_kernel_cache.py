"""Cached machine code follows every kernel source and LANES. Each run is a new process on a copy of the kernels."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import covey_core.kernels

# A value at the end of its reach adds UNIT, which `columns` takes from `offsets`.
ADD_ONE_ROW = """
import numpy as np
from kernels.columns import _pack_moments
packed = np.zeros(1, np.int64)
_pack_moments(np.array([1e9]), np.zeros(1), np.ones(1), packed)
print(packed[0] % 2**30, sum(_pack_moments.stats.cache_hits.values()))
"""
# The processor decides LANES, so no source changes. A whole tile is written, with 0 in the lanes that have no row.
COUNT_LANES = """
import sys
from llvmlite import binding
real_features = binding.get_host_cpu_features
binding.get_host_cpu_features = lambda: {"avx512f": sys.argv[1] == "64"}
import kernels.simd
binding.get_host_cpu_features = real_features

import numpy as np
from kernels.tiles import encode
tiles, one = np.full((1, 1, 64), np.nan, np.float32), np.ones(1)
encode(np.ones((1, 1)), np.array([0]), np.array([-1]), -one, one, 0 * one, one, tiles)
print(np.isfinite(tiles).sum(), sum(encode.stats.cache_hits.values()))
"""


@pytest.fixture
def package(tmp_path):
    source = Path(covey_core.kernels.__file__).parent
    return shutil.copytree(source, tmp_path / "kernels", ignore=shutil.ignore_patterns("__pycache__"))


def result_and_cache_hits(package, script, *arguments):
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    command = [sys.executable, "-B", "-c", script, *arguments]
    output = subprocess.check_output(command, cwd=package.parent, env=environment, text=True, timeout=300)
    return tuple(map(int, output.split()))


def test_a_cached_kernel_follows_a_constant_in_another_file_and_stale_files_go(package):
    assert result_and_cache_hits(package, ADD_ONE_ROW) == (2**20, 0)
    assert result_and_cache_hits(package, ADD_ONE_ROW) == (2**20, 1)
    before = set(package.rglob("*.nb?"))

    offsets = package / "offsets.py"
    offsets.write_text(offsets.read_text("utf-8").replace("UNIT = 1 << 20", "UNIT = 1 << 16"), "utf-8")
    assert result_and_cache_hits(package, ADD_ONE_ROW) == (2**16, 0)
    after = set(package.rglob("*.nb?"))
    assert len(after) == len(before)
    assert not after & before


def test_machines_with_other_lanes_share_an_install_but_no_machine_code(package):
    assert result_and_cache_hits(package, COUNT_LANES, "16") == (16, 0)
    assert result_and_cache_hits(package, COUNT_LANES, "64") == (64, 0)
    assert result_and_cache_hits(package, COUNT_LANES, "16") == (16, 1)
