"""The kernels of the tree engine, which propose pairs and extend them. docs/trees.md has the whole."""
