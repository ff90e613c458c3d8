"""Shapes of Dask graphs. They take callables and do no numerics."""
