"""The only way from a raw figure to a published one.

It hides groups of fewer than `min_count` people, figures from which those follow, figures that a few people dominate,
and extremes. A task returns its figures as the `Raw` classes of this package, and `raw.disclose` publishes them.
`digits`, `dominance`, `figures` and `summaries` hold the rules that those classes share; no task imports them.
"""
