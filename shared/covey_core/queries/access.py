"""Whether a query stays within what a study allows. It is decided from the query alone, before any row is touched."""

from covey_core.design.permissions import PERMISSION_WORDS
from covey_core.design.study import Study

from .query import Query


def why_not_allowed(query: Query, study: Study) -> str | None:
    """How the query goes beyond the study, or None if it does not."""
    if lacking := query.permissions - study.permissions:
        return f"the study does not allow {PERMISSION_WORDS[min(lacking)]}"
    reads = query.reads
    n_columns = len(study.all_features)
    if not all(0 <= column < n_columns for column in reads.columns):
        return "a query reads a column outside the study"
    # Wider rows could exhaust a site's memory at a row count of the asker's choosing, and so measure it.
    if reads.n_copied > n_columns or reads.n_coordinates > len(study.columns):
        return "a query makes rows wider than the study's"
    return None
