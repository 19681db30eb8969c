"""The same sums on an NVIDIA card. `kernels` imports only numpy and numba."""
