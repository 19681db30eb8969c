"""Whether a query stays within a study."""

from collections.abc import Iterator

from covey_core.base.documents import Document
from covey_core.design.study import Study

from .groupings import CutTree
from .query import Query
from .space import Space


def _parts(document: Document) -> Iterator[Document]:
    yield document
    for name in type(document).model_fields:
        if isinstance(value := getattr(document, name), Document):
            yield from _parts(value)


def is_within(query: Query, study: Study) -> bool:
    """It reads only the study's columns, and makes no row wider than the study does.

    Wider rows could exhaust a site's memory at a row count of the asker's choosing, and so measure it.
    """
    n_features, n_columns = len(study.all_features), len(study.columns)
    for part in _parts(query):
        if (columns := getattr(part, "columns", None)) is not None:
            fits = len(columns) <= n_features or isinstance(part, CutTree)  # Cuts read one value at a time.
            if isinstance(part, Space):
                fits = max(len(columns), part.n_dims) <= n_columns
            if not (fits and columns.min() >= 0 and columns.max() < n_features):
                return False
    return True
