"""An exact study gives the very model that it gave before, so a change that only tidies the code can be shown to.

After a change that is meant to alter results, write the models anew with `COVEY_REWRITE_GOLDEN=1 pytest` on this file,
and read the diff.
"""

import json
import os
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import covey

GOLDEN = Path(__file__).with_name("golden")
METHODS = {"plsh": {"k": 3}, "index": {"name": "index"}, "modes": {"name": "modes"}}
# The study and the sites are inputs, and the rest of a model file says who wrote it.
FIGURES = ["clusters", "unclustered", "structured", "curve", "notes", "scale", "rule", "description"]


def patients():
    """Three phenotypes, with whole numbers, a skewed lab with gaps, a level and an outcome."""
    rng = np.random.RandomState(0)  # Unlike a Generator's, its stream is the same in every version of numpy.
    n_rows = 3_000
    phenotype = rng.choice(3, n_rows, p=[0.5, 0.3, 0.2])
    lactate = np.array([1.0, 1.2, 6.0])[phenotype] * rng.lognormal(0, 0.2, n_rows)
    columns = {
        "age": rng.normal(np.array([35, 80, 60])[phenotype], 4).round(),
        "pulse": rng.normal(np.array([75, 70, 130])[phenotype], 6).round(),
        "lactate": np.where(rng.random_sample(n_rows) < 0.05, np.nan, lactate.round(2)),
        "ventilated": np.where(phenotype == 2, "yes", "no"),
        "died": np.where(rng.random_sample(n_rows) < 0.1 + 0.15 * phenotype, "yes", "no"),
    }
    return pl.DataFrame(columns, nan_to_null=True)


def study_by(method):
    yes_or_no = {"levels": ["no", "yes"]}
    return {
        "method": method,
        "privacy": {"level": "exact"},
        "features": {
            "age": {"range": [18, 100]},
            "pulse": {},
            "lactate": {"transform": "log"},
            "ventilated": yes_or_no,
        },
        "describe": {"died": yes_or_no},
    }


def to_nine_digits(text):
    """The last digits of a logarithm differ between processors."""
    return json.loads(text, parse_float=lambda number: float(f"{float(number):.9g}"))


@pytest.mark.parametrize("name", METHODS)
def test_an_exact_study_gives_its_golden_model(name):
    rows = patients()
    model = covey.simulate(study_by(METHODS[name]), [rows[:1_000], rows[1_000:]])
    content = to_nine_digits(model.file.model_dump_json())
    figures = {key: content[key] for key in FIGURES}
    path = GOLDEN / f"{name}.json"
    if os.environ.get("COVEY_REWRITE_GOLDEN"):
        lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in figures.items()]
        path.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    assert figures == json.loads(path.read_text())
