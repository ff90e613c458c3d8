"""Matrix profiles of long time series, on Dask."""
