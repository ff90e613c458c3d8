"""One module for each topic, with `PAGE`, the file in docs/ that shows its tables, and `CASES`, by name."""
