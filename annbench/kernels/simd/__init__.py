"""A vector type for Numba, the innermost loop on it, and how kernels are compiled and run."""
