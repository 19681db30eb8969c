"""A query is data, never code: one grouping and one statistic, each from a closed list.

Kernels check no bounds and a coordinator may lie, so every part validates its own arrays here.
"""
