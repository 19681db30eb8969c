"""The entry of `count` in the table of tasks."""

from covey_core.tasks.task import Task

from .contents import count_contents
from .result import CountFile
from .settings import CountSettings
from .steps import count

COUNT = Task(settings=(CountSettings,), steps=count, result=CountFile, contents=count_contents)
