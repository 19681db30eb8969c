"""Try a study at several values of epsilon on stand-in data, before any real budget is spent."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import adjusted_rand_score

from covey_core.base.arrays import Groups
from covey_core.base.errors import StudyError, StudyFailed
from covey_core.design.privacy import Privacy
from covey_core.design.study import Study
from covey_core.engine.table import Table
from covey_core.study.file import StudyFile
from covey_core.tasks.cluster.result import ModelFile

from .simulation import OnProgress, SiteRows, run_in_process

RUNS = 5


@dataclass(frozen=True)
class Trial:
    epsilon: float | None  # None is the study without noise.
    models: list[ModelFile]
    agreements: list[float]  # Per model: its labels' adjusted Rand index against those of the study without noise.
    failures: list[str]


def compare_epsilons(
    study: Study, readings: SiteRows, epsilons: Sequence[float], pinned: bool, on_progress: OnProgress
) -> Iterator[Trial]:
    settings = dict(study.privacy)
    privacies = [
        Privacy.parse(settings | {"level": "private", "epsilon": one}, "--epsilon", StudyError) for one in epsilons
    ]
    studies = [StudyFile.parse(study.model_dump() | {"privacy": one}, "--epsilon", StudyError) for one in privacies]
    tables = [Table(site.values) for site in readings.values()]

    def labels_by(model: ModelFile) -> Groups:
        return np.concatenate([model.label(table) for table in tables])

    def model_of(one: Study) -> ModelFile:
        result = run_in_process(one, readings, pinned=pinned)
        if not isinstance(result, ModelFile):
            raise StudyError(f"--epsilon compares clusters, and a {one.method.name!r} study has none")
        return result

    exact = model_of(study.replace(privacy=settings | {"level": "exact"}))
    yield Trial(None, [exact], [1.0], [])
    reference = labels_by(exact)
    for number, noisy in enumerate(studies):
        trial = Trial(noisy.privacy.epsilon, [], [], [])
        for run in range(RUNS):
            on_progress(f"epsilon {trial.epsilon:g}", (number + run / RUNS) / len(studies))
            try:
                trial.models.append(model_of(noisy))
            except StudyFailed as failure:
                trial.failures.append(str(failure))
            else:
                trial.agreements.append(adjusted_rand_score(reference, labels_by(trial.models[-1])))
        yield trial
