"""The entry of `modes` in the table of methods."""

from covey_core.clustering.method import Method

from .rule import ModesRule
from .settings import ModesSettings
from .steps import modes

MODES = Method(settings=ModesSettings, rule=ModesRule, steps=modes)
