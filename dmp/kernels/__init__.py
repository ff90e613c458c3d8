"""Numerics on plain arrays, for CPUs and GPUs. docs/internals/kernels.md explains them."""
