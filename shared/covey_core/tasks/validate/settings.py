"""The `[method]` table of a validation."""

from typing import Any, Literal

from covey_core.base.documents import Document


class Validation(Document):
    """Try a frozen model on other rows. `load_study` turns a model's path into its content."""

    name: Literal["validate"] = "validate"
    model: dict[str, Any]
