"""Numerics on plain arrays. Nothing here knows of Dask or Zarr."""
