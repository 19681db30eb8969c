"""CPU kernels. They import only numpy and numba, check no bounds, and release the GIL.

A row's result never depends on its position or on other rows: the privacy guarantee relies on it.
"""
