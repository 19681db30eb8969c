"""The closed list of clustering methods. Nothing outside a method's folder and this file knows its name."""

from collections.abc import Mapping
from typing import Annotated, Any

from covey_core.base.documents import one_of
from covey_core.design.study import Settings

from .index.method import INDEX
from .method import Method, Rule
from .modes.method import MODES
from .plsh.method import PLSH

METHODS = (
    INDEX,  # Gaps in single columns.
    PLSH,  # k-means.
    MODES,  # Valleys in the density.
)

ListedRule = Annotated[Rule, one_of([method.rule for method in METHODS], "kind")]


def method_of(settings: Settings) -> Method:
    """The method that these are the settings of."""
    return next(method for method in METHODS if isinstance(settings, method.settings))


def default_method(keys: Mapping[str, Any]) -> Method:
    """The method of a study whose `[method]` table has these keys and no name."""
    return PLSH if "k" in keys else MODES
