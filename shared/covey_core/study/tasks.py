"""The closed list of tasks."""

from covey_core.design.study import Settings
from covey_core.tasks.cluster.task import CLUSTER
from covey_core.tasks.count.task import COUNT
from covey_core.tasks.task import Task
from covey_core.tasks.validate.task import VALIDATE

TASKS = (
    CLUSTER,  # Find clusters, by one of the methods in `clustering.table`.
    COUNT,  # Count a cohort.
    VALIDATE,  # Try a frozen model on other rows.
)

# By the name that a study gives under [method].
SETTINGS: dict[str, type[Settings]] = {
    settings.model_fields["name"].default: settings for task in TASKS for settings in task.settings
}


def task_named(name: str) -> Task:
    """The task of a study whose `[method]` has this name."""
    return next(task for task in TASKS if SETTINGS[name] in task.settings)
