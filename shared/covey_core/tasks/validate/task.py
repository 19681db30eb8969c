"""The entry of `validate` in the table of tasks."""

from covey_core.tasks.task import Task

from .contents import validation_contents
from .result import ValidationFile
from .settings import ValidateSettings
from .steps import validate

VALIDATE = Task(settings=(ValidateSettings,), steps=validate, result=ValidationFile, contents=validation_contents)
