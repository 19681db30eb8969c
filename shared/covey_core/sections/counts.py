"""Published counts as people read them."""

from covey_core.disclosure.counts import PublishedCount


def count_text(count: PublishedCount) -> str:
    """A count with its margin, or else its range."""
    if count.value is None and not count.low:
        return f"at most {count.high:,}"
    if count.low == count.high:
        return f"{count.low:,}"
    # A range that lies mostly on one side comes from hidden parts.
    if count.value is None or count.high - count.value > count.value - count.low + 1:
        return f"{count.low:,} to {count.high:,}"
    return f"{count.value:,} ± {max(count.high - count.value, count.value - count.low):,}"
