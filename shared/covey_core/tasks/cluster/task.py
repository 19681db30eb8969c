"""The entry of `cluster` in the table of tasks. A study names it by one of its methods."""

from covey_core.clustering.table import METHODS
from covey_core.tasks.task import Task

from .contents import model_contents
from .result import ModelFile
from .steps import cluster

CLUSTER = Task(
    settings=tuple(method.settings for method in METHODS), steps=cluster, result=ModelFile, contents=model_contents
)
