"""Try a study at several values of epsilon on stand-in data, before any real budget is spent."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from sklearn.metrics import adjusted_rand_score

from covey_core.base.arrays import Groups
from covey_core.base.errors import StudyError, StudyFailed
from covey_core.design.privacy import Privacy
from covey_core.design.study import Study
from covey_core.engine.table import Table
from covey_core.privacy.accounting import NoiseKind
from covey_core.privacy.roster import MIN_SITES_TO_SHARE_NOISE
from covey_core.study.file import StudyFile
from covey_core.tasks.cluster.result import ModelFile

from .simulation import OnProgress, SiteRows, run_in_process

RUNS = 5  # For each epsilon and kind of noise, since the noise differs from run to run.


@dataclass(frozen=True)
class Trial:
    """The runs of a study at one epsilon, with one kind of noise."""

    epsilon: float | None  # None is the study without noise.
    noise: NoiseKind
    models: list[ModelFile]
    agreements: list[float]  # Per model: its labels' adjusted Rand index against those of the study without noise.
    failures: list[str]  # The cause, for each run that gave no model.


def compare_epsilons(
    study: Study, readings: SiteRows, epsilons: Sequence[float], on_progress: OnProgress
) -> Iterator[Trial]:
    """Run the study without noise and then at each epsilon, and yield each trial as it ends.

    Each epsilon is tried with the sites' own noise and, if they are enough to share it, with shared noise.
    """
    settings = dict(study.privacy)
    privacies = [
        Privacy.parse(settings | {"level": "private", "epsilon": one}, "--epsilon", StudyError) for one in epsilons
    ]
    studies = [StudyFile.parse(study.model_dump() | {"privacy": one}, "--epsilon", StudyError) for one in privacies]
    tables = [Table(site.values) for site in readings.values()]

    def labels_by(model: ModelFile) -> Groups:
        return np.concatenate([model.label(table) for table in tables])

    def model_of(one: Study, noise: NoiseKind) -> ModelFile:
        result = run_in_process(one, readings, pinned=noise == "shared")
        if not isinstance(result, ModelFile):
            raise StudyError(f"--epsilon compares clusters, and a {one.method.name!r} study has none")
        return result

    exact = model_of(study.replace(privacy=settings | {"level": "exact"}), "none")
    yield Trial(epsilon=None, noise="none", models=[exact], agreements=[1.0], failures=[])
    reference = labels_by(exact)
    kinds: list[NoiseKind] = ["own", "shared"] if len(readings) >= MIN_SITES_TO_SHARE_NOISE else ["own"]
    cases = list(product(studies, kinds))
    for number, (noisy, noise) in enumerate(cases):
        trial = Trial(epsilon=noisy.privacy.epsilon, noise=noise, models=[], agreements=[], failures=[])
        for run in range(RUNS):
            on_progress(f"epsilon {trial.epsilon:g}, {noise} noise", (number + run / RUNS) / len(cases))
            try:
                model = model_of(noisy, noise)
            except StudyFailed as failure:
                trial.failures.append(str(failure))
            else:
                trial.models.append(model)
                trial.agreements.append(adjusted_rand_score(reference, labels_by(model)))
        yield trial
