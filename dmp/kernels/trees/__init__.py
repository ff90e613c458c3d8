"""The numerics of the tree engine. docs/trees.md tells how they fit together."""
