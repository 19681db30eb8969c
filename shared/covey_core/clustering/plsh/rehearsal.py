"""Reproducibility: the study is rerun on the stand-in, with resampled rows and fresh noise. That costs no budget."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from covey_core.base.arrays import Floats, Groups
from covey_core.fitting.advice import advice_from, come_back, more_rows_or_budget
from covey_core.fitting.kmeans import Cells
from covey_core.fitting.overlap import jaccard_overlaps
from covey_core.fitting.stand_in import StandIn
from covey_core.fitting.sufficiency import epsilon_for_less_noise
from covey_core.kernels.cpu.pool import map_shares

from . import tuning
from .private_lloyd import n_polishing_rounds
from .race import is_same_optimum
from .search import Survey


@dataclass(frozen=True)
class Conditions:
    """What makes one run of a study differ from the next. Noises are standard deviations."""

    n_people: float
    scale_noise: Floats  # Per coordinate, relative to its scale.
    correlation_noise: float
    center_noise: float  # In a coordinate of the mean of all rows, were it measured as the centres are.
    n_steps: int  # Of Lloyd's algorithm, on the rows.
    head_start: float = 0.0  # The share of the variance by which the stand-in underrates the model's own optimum.

    @classmethod
    def of(cls, survey: Survey, k: int, budget_share: float) -> "Conditions":
        """Those of a study that spends this share on refining k centres."""
        problem = survey.problem
        scaling = problem.scaling
        center_noise = tuning.CENTER_NOISE_FACTOR * problem.budget.noise(budget_share) * scaling.spread / scaling.n_rows
        n_people = scaling.n_rows / problem.study.privacy.rows_per_person
        n_steps = n_polishing_rounds(problem, k, budget_share) if problem.budget.private else 0
        return cls(n_people, scaling.errors, survey.correlation_noise, center_noise, n_steps)

    @property
    def is_rugged(self) -> bool:
        """Whether the rows are so few that chance makes many optima, and decides which leads. Noise would hide them."""
        return not self.center_noise and self.n_people < tuning.RUGGED_PEOPLE

    def eased(self, more_rows: float, less_noise: float) -> "Conditions":
        """With so many times the rows, and the noise divided by so much. More rows also weaken the noise."""
        factor = more_rows * less_noise
        return replace(
            self,
            n_people=self.n_people * more_rows,
            scale_noise=self.scale_noise / factor,
            correlation_noise=self.correlation_noise / factor,
            center_noise=self.center_noise / factor,
        )


def reproducibility(survey: Survey, centers: Floats, conditions: Conditions) -> Floats:
    """Each cluster's mean Jaccard overlap with its match in a rerun; NaN if no point is nearest to its centre."""
    stand_in = survey.stand_in
    assert stand_in
    seed = survey.problem.study.seed
    # The stand-in's own version of these clusters. What it gets wrong of the rows is no fault of a rerun.
    settled = stand_in.settle(centers).centers

    def reruns(numbers: Sequence[int]) -> list[Groups]:
        return [_rerun(survey, settled, conditions, np.random.default_rng([seed, number])) for number in numbers]

    labels = stand_in.labels(settled)
    rerun_labels = [one for some in map_shares(reruns, range(tuning.RERUNS)) for one in some]
    overlaps: Floats = np.mean(
        [jaccard_overlaps(labels, one, len(centers), stand_in.weights) for one in rerun_labels], 0
    )
    return overlaps


def head_start(survey: Survey, k: int, centers: Floats, lead: float) -> float:
    """How much less these centres lead by on the stand-in than their `lead` on the rows."""
    stand_in = survey.stand_in
    assert stand_in
    own = stand_in.settle(centers)
    rivals = [one.explained for one in survey.optima(k) if not is_same_optimum(stand_in, own.centers, one.centers)]
    return max(lead - (own.explained - max(rivals)), 0) if rivals else 0.0


def _rerun(survey: Survey, centers: Floats, conditions: Conditions, rng: np.random.Generator) -> Groups:
    """The labels that one more study would give the stand-in's points."""
    stand_in = survey.stand_in
    assert stand_in
    factors = np.exp(rng.normal(0, conditions.scale_noise))
    labelled = stand_in.changed(factors, _resampled(stand_in.weights, conditions.n_people, rng))
    rows = labelled.shifted(factors * _cell_shifts(stand_in, survey.cells, rng)) if survey.cells else labelled

    # A search sees the rows through noisy correlations and its own stand-in, as if it had a small sample of them.
    seen = rows
    if conditions.correlation_noise:
        n_seen = 1 / (conditions.correlation_noise**2 + 1 / tuning.STAND_IN_ROWS)
        seen = rows.changed(1, _resampled(rows.weights, n_seen, rng))
    # A real search has starts enough to come upon the model's own optimum, so that one is given.
    own = seen.settle(centers * factors)
    own = replace(own, explained=own.explained + (0 if conditions.is_rugged else conditions.head_start))
    n_starts = tuning.RUGGED_RERUN_STARTS if conditions.is_rugged else tuning.RERUN_STARTS
    best = max(own, *seen.optima(seen.starts(len(centers), n_starts, rng)), key=lambda one: one.explained)
    if not conditions.center_noise:
        return labelled.labels(best.centers)
    pushes = rng.normal(0, conditions.center_noise, best.centers.shape)
    return labelled.labels(rows.settle(best.centers, pushes, conditions.n_steps).centers)


def _cell_shifts(stand_in: StandIn, cells: Cells, rng: np.random.Generator) -> Floats:
    """A move for each point, the same within a cell.

    Cells make lumps of a round group, and so a best way to cut it that the rows lack. Another study has other lumps.
    """
    deviation = tuning.CELL_SHIFT * math.sqrt(cells.scatter / cells.points.shape[1])
    return rng.normal(0, deviation, cells.points.shape)[stand_in.labels(cells.points)]


def _resampled(weights: Floats, n_people: float, rng: np.random.Generator) -> Floats:
    """The weights as so many people, drawn with replacement, would fall on the points (the Bayesian bootstrap)."""
    return rng.gamma(weights * n_people) + 1e-12


def advice(survey: Survey, centers: Floats, conditions: Conditions) -> str:
    """A sentence on what would make all the clusters come back: more rows, a larger ε or fewer clusters."""
    study = survey.problem.study

    def cautious(tried: Floats, changed: Conditions) -> Floats:
        return reproducibility(survey, tried, changed) - tuning.ADVICE_CAUTION

    choices = more_rows_or_budget(study, lambda rows, noise: cautious(centers, conditions.eased(rows, noise)))
    if not choices and conditions.correlation_noise > 2 * tuning.CLEAR_CORRELATION_NOISE:
        # Such a stand-in has lost the correlations that would make clusters, so it cannot say what more rows would do.
        factor = math.ceil(conditions.correlation_noise / tuning.CLEAR_CORRELATION_NOISE)
        return (
            "The noise hides how the features go together. Enough would be at least about "
            f"{factor} times the rows or epsilon = {epsilon_for_less_noise(study.privacy, factor):g}."
        )
    fewer = range(len(centers) - 1, 1, -1)[: tuning.ADVISED_FEWER_CLUSTERS]
    if k := next((k for k in fewer if come_back(cautious(survey.optima(k)[0].centers, conditions))), None):
        choices.append(f"k = {k}")
    return advice_from(choices, "other divisions seem to fit them about as well; try fewer clusters or other features")
