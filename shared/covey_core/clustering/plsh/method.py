"""The entry of `plsh` in the table of methods."""

from covey_core.clustering.method import Method

from .rule import CenterRule
from .settings import PlshSettings
from .steps import plsh

PLSH = Method(settings=PlshSettings, rule=CenterRule, steps=plsh)
