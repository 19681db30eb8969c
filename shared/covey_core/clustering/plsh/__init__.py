"""`plsh`: k-means that starts from the buckets of a product locality-sensitive hash. `steps.py` has the outline."""
