"""The exact engine: every tile of the distance matrix, on CPUs and GPUs."""
