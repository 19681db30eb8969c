"""How well an attacker's scores tell a table with one planted person from the same table without."""

import numpy as np
from scipy.stats import beta


def _bound_at(threshold, without, with_person, delta):
    """From Clopper-Pearson limits on both error rates, which hold together with 95% confidence."""
    n = len(without)
    n_false = (without > threshold).sum()
    n_true = (with_person > threshold).sum()
    most_false = beta.ppf(0.975, n_false + 1, n - n_false) if n_false < n else 1
    fewest_true = beta.ppf(0.025, n_true, n - n_true + 1) if n_true else 0
    return np.log(max((fewest_true - delta) / most_false, 1))


def epsilon_shown(without, with_person, delta):
    """A lower bound on ε. A third of the scores choose the threshold, and the rest measure it."""
    trial, test = np.split(np.array([without, with_person]), [len(without) // 3], axis=1)
    ordered = np.unique(trial)
    thresholds = np.append((ordered[:-1] + ordered[1:]) / 2, ordered[-1])
    best = max(thresholds, key=lambda threshold: _bound_at(threshold, *trial, delta))
    return _bound_at(best, *test, delta)


def share_ranked_right(without, with_person):
    """The area under the ROC curve: 0.5 is a guess, and 1 is certainty."""
    differences = np.subtract.outer(with_person, without)
    return (differences > 0).mean() + (differences == 0).mean() / 2
