"""Numba kernels that the built-in algorithms share. Plugins may use them too."""
