"""Methods are generators that yield rounds of queries, receive totals and return findings. They do no I/O."""
