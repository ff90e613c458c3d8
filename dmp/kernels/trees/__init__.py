"""The numerics of the tree engine. docs/internals/trees.md explains them."""
