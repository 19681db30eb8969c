"""`index`: Index Clustering, which finds the groups that gaps in single columns set apart.

steps.py is the outline. Its words each have one meaning:

    bin              One of a column's 2^depth equal intervals. The paper calls the function that finds it getindex.
    part             A column's bins between two valleys.
    core             The bins of a part that are denser than the background.
    primary cluster  A core with some padding, stored as a *run* of half bins, so that two can share a gap of one bin.
    background       Rows of no cluster, which are spread evenly.
    fingerprint      A row's primary cluster in every column.
    key              The few columns by which fingerprints are hashed.
    slot             The rows whose keys have one hash. It is *split* if it holds several frequent fingerprints.
    stray            A row, or a rare fingerprint, that differs from a cluster's fingerprint in a few columns.
"""
