"""Compiled loops over rows. They import only numpy and numba."""
