"""How a model assigns a row to a cluster, in a form that people can read."""

from .cells import ModesRule
from .centers import CenterRule
from .fingerprints import FingerprintRule

Rule = CenterRule | FingerprintRule | ModesRule
