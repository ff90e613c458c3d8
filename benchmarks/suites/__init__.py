"""One module for each topic, with `CASES`, by name, and `PAGE`, its file in docs/internals/benchmarks/."""
