"""Clusters larger than this machine: Dask's scheduler and workers and dmp's graphs, with tasks that sleep."""
