"""The closed list of clustering methods."""

from .index.rule import FingerprintRule
from .modes.rule import ModesRule
from .plsh.rule import CenterRule

Rule = CenterRule | FingerprintRule | ModesRule
