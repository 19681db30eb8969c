"""The entry of `index` in the table of methods."""

from covey_core.clustering.method import Method

from .rule import FingerprintRule
from .settings import IndexSettings
from .steps import index

INDEX = Method(settings=IndexSettings, rule=FingerprintRule, steps=index)
