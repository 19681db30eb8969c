"""Run one study through a local federation."""

import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

from covey.model import Model
from covey.result import Result
from covey.simulation import OnProgress
from covey.site.config import Policy
from covey.tables.dataset import Dataset
from covey_core.base.errors import StudyFailed
from covey_core.design.study import Study
from covey_core.wire.messages import StudyStatus

from .local_federation import LocalFederation


def run_demo(study: Study, files: Mapping[str, Dataset], on_progress: OnProgress) -> tuple[Result, dict[str, str]]:
    """The result and, if it is a model, the text of the labels file that each site's agent wrote."""
    with tempfile.TemporaryDirectory(prefix="covey-") as folder, LocalFederation(Path(folder)) as federation:

        def watch(status: StudyStatus) -> None:
            federation.check_alive()
            on_progress(status.stage, status.progress)

        on_progress(f"starting a coordinator and {len(files)} agent(s)", 0)
        federation.start_coordinator()
        datasets = {name: {study.dataset: dataset} for name, dataset in files.items()}
        federation.enrol(datasets, Policy.allowing(study))
        for name in files:
            federation.start_agent(name)
        submitted = federation.analyst().submit(study.replace(federation={}))
        try:
            result = submitted.wait(on_status=watch)
        except StudyFailed as failure:
            if "hit an error" not in str(failure):
                raise
            advice = "The logs of a demo are not kept, but `covey simulate` runs the same study and shows the error"
            raise StudyFailed(f"{failure}. {advice}") from None
        if not isinstance(result, Model):
            return result, {}

        labels = {name: federation.homes[name].results(submitted.id) / "labels.csv" for name in files}
        while not all(path.exists() for path in labels.values()):
            federation.check_alive()
            time.sleep(0.02)
        return result, {name: path.read_text("utf-8") for name, path in labels.items()}
