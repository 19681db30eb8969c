"""Builders of studies, tables and policies, which the tests and the benchmarks share."""

import numpy as np
import polars as pl

import covey
from covey.site.config import Policy
from covey.tables.dataset import Dataset

EXACT = {"level": "exact"}


def frame_of(rows):
    return pl.DataFrame(np.asarray(rows), [f"x{j}" for j in range(np.shape(rows)[1])], orient="row")


def study_of(n_features, method, privacy=EXACT, **settings):
    features = {f"x{j}": {} for j in range(n_features)}
    return {"method": method, "privacy": privacy, "features": features, **settings}


def trusting(**settings):
    """A policy that approves private and exact studies unasked, at a lone site too."""
    unasked = {"auto_approve": True, "auto_approve_exact": True, "levels": ["private", "exact"], "site_shares": True}
    return Policy(**unasked | settings)


def one_row_each(path):
    return Dataset(path=path, one_row_per_person=True)


def cluster(rows, method, privacy=EXACT, n_sites=1, **settings):
    """Simulate a study with the rows cut into consecutive parts; return the model and every row's label."""
    sites = [frame_of(part) for part in np.array_split(rows, n_sites)]
    model = covey.simulate(study_of(rows.shape[1], method, privacy, **settings), sites)
    return model, np.concatenate([model.predict(site) for site in sites])


def fit_modes(rows, k=None, level="exact"):
    """The model file of a `modes` study at one site, and every row's label."""
    model, labels = cluster(rows, {"name": "modes", "k": k}, {"level": level})
    return model.file, labels
