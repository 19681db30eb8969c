"""Cached machine code follows every source that kernels draw on, and LANES.

Each run is a new process on a copy of the package.
"""

import ast
import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import covey
import covey_core
from covey_core.kernels.cpu.jit import keyed_sources

# A value at the end of its reach adds UNIT, which `columns` takes from `offsets`.
ADD_ONE_ROW = """
import numpy as np
from covey_core.kernels.cpu.columns import _pack_moments
packed = np.zeros(1, np.int64)
_pack_moments(np.array([1e9]), np.zeros(1), np.ones(1), packed)
print(packed[0] % 2**30, sum(_pack_moments.stats.cache_hits.values()))
"""
# Encodes one row that holds a 7, with a level of -1. A whole tile is written, with 0 in the lanes that have no row.
ENCODE_ONE_ROW = """
import numpy as np
from covey_core.kernels.cpu.tiles import encode
tiles = np.full((1, 1, 64), np.nan, np.float32)
low, high, fill, scale = np.array([[-9.0], [9.0], [0.0], [1.0]])
encode(np.array([[7.0]]), np.array([0]), np.array([-1]), low, high, fill, scale, tiles)
cache_hits = sum(encode.stats.cache_hits.values())
"""
# The 7 stays a number only while the level equals NUMERIC, which `tiles` takes from `base.arrays`.
FIRST_COORDINATE = ENCODE_ONE_ROW + "print(int(tiles[0, 0, 0]), cache_hits)"
# The processor decides LANES, so no source changes.
COUNT_LANES = f"""
import sys
from llvmlite import binding
real_features = binding.get_host_cpu_features
binding.get_host_cpu_features = lambda: dict(avx512f=sys.argv[1] == "64")
import covey_core.kernels.cpu.simd
binding.get_host_cpu_features = real_features
{ENCODE_ONE_ROW}
print(np.isfinite(tiles).sum(), cache_hits)
"""


@pytest.fixture
def package(tmp_path):
    source = Path(covey_core.__file__).parent
    return shutil.copytree(source, tmp_path / "covey_core", ignore=shutil.ignore_patterns("__pycache__"))


def result_and_cache_hits(package, script, *arguments):
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment["PYTHONPATH"] = str(package.parent)
    command = [sys.executable, "-B", "-c", script, *arguments]
    output = subprocess.check_output(command, cwd=package.parent, env=environment, text=True, timeout=300)
    return tuple(map(int, output.split()))


def edit(path, old, new):
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new), "utf-8")


def test_a_cached_kernel_follows_a_constant_in_another_file_and_stale_files_go(package):
    assert result_and_cache_hits(package, ADD_ONE_ROW) == (2**20, 0)
    assert result_and_cache_hits(package, ADD_ONE_ROW) == (2**20, 1)
    before = set(package.rglob("*.nb?"))

    edit(package / "kernels/cpu/offsets.py", "UNIT = 1 << 20", "UNIT = 1 << 16")
    assert result_and_cache_hits(package, ADD_ONE_ROW) == (2**16, 0)
    after = set(package.rglob("*.nb?"))
    assert len(after) == len(before)
    assert not after & before


def test_a_cached_kernel_follows_a_constant_outside_the_kernels(package):
    assert result_and_cache_hits(package, FIRST_COORDINATE) == (7, 0)
    assert result_and_cache_hits(package, FIRST_COORDINATE) == (7, 1)

    edit(package / "base/arrays.py", "NUMERIC = -1", "NUMERIC = -2")
    assert result_and_cache_hits(package, FIRST_COORDINATE) == (0, 0)


def test_machines_with_other_lanes_share_an_install_but_no_machine_code(package):
    assert result_and_cache_hits(package, COUNT_LANES, "16") == (16, 0)
    assert result_and_cache_hits(package, COUNT_LANES, "64") == (64, 0)
    assert result_and_cache_hits(package, COUNT_LANES, "16") == (16, 1)


def own_files_imported_by(path, root):
    """The files of Covey's modules that the file at `path`, in the package at `root`, imports."""
    package = ".".join(path.parent.relative_to(root.parent).parts)
    names = []
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            name = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            is_package = importlib.util.find_spec(name).submodule_search_locations is not None
            names += [f"{name}.{alias.name}" for alias in node.names] if is_package else [name]
    return {Path(importlib.util.find_spec(name).origin) for name in names if name.startswith("covey")}


def test_kernels_import_only_sources_that_the_cache_follows():
    keyed = set(keyed_sources())
    imported = set()
    for root in (Path(covey.__file__).parent, Path(covey_core.__file__).parent):
        for path in root.rglob("*.py"):
            if path in keyed or "\n@kernel\n" in path.read_text("utf-8"):
                imported |= own_files_imported_by(path, root)
    assert imported
    assert imported <= keyed


def test_kernels_import_alone_and_run_with_no_writable_cache():
    script = """
import importlib, pkgutil, sys
from numba.core import caching
caching.CacheImpl._locator_classes = []
from covey_core.kernels import cpu
for module in pkgutil.iter_modules(cpu.__path__):
    importlib.import_module(f"{cpu.__name__}.{module.name}")
print(cpu.plsh.mix(0, 0), sorted({"pydantic", "polars", "sklearn"} & set(sys.modules)))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=os.environ)
    assert done.stdout.split() == ["0", "[]"], done.stderr
