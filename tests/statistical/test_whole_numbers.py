"""The gaps between a lattice's values are no valleys, for `modes` or for `index`."""

import numpy as np
import polars as pl
import pytest

import covey
from datasets import lattice_shapes
from harness import cluster

SHAPES = lattice_shapes(20_000)
LEVELS = "exact", "private"


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("name", SHAPES)
def test_modes_finds_the_groups_and_not_the_values(name, level):
    rows, truth = SHAPES[name]
    model, _ = cluster(rows, {"name": "modes"}, {"level": level}, n_sites=5)
    assert len(model.sizes) == truth.max() + 1


COLUMNS = {
    "one decimal under a logarithm": (lambda rng, n: rng.lognormal(0, 0.8, n).round(1).clip(0.1), {"transform": "log"}),
    "a count under a logarithm": (lambda rng, n: rng.poisson(3, n), {"transform": "log1p"}),
    "a narrow range of whole numbers": (lambda rng, n: rng.normal(60, 1.5, n).round(), {}),
}


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("method", ["modes", "index"])
@pytest.mark.parametrize("name", COLUMNS)
def test_one_rounded_blob_is_one_cluster(name, method, level):
    draw, feature = COLUMNS[name]
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"rounded": draw(rng, 8000), "other": rng.normal(size=8000)})
    study = {"method": {"name": method}, "privacy": {"level": level}, "features": {"rounded": feature, "other": {}}}
    assert len(covey.simulate(study, [frame]).sizes) == 1


def test_a_flags_values_stay_apart_for_index():
    rows, _ = SHAPES["a flag"]
    assert len(cluster(rows, {"name": "index"})[0].sizes) == 2
