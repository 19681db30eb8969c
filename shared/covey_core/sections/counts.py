"""Published counts as people read them."""

from covey_core.disclosure.counts import PublishedCount


def count_text(count: PublishedCount) -> str:
    """A count with its margin, or the range of one that is hidden."""
    if count.value is None:
        return f"{count.low:,} to {count.high:,}" if count.low else f"at most {count.high:,}"
    margin = max(count.high - count.value, count.value - count.low)
    return f"{count.value:,} ± {margin:,}" if margin else f"{count.value:,}"
