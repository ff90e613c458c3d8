"""The numerics of every engine, on plain arrays, with no Dask or Zarr. docs/internals/kernels.md has their words."""
