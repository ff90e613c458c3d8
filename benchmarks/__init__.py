"""dmp timed beside its peers. Run `python -m benchmarks --help`, and see docs/internals/benchmarks/."""
