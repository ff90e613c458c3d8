"""Engines pair kernels with a graph shape, and send their partials to memory or to a store."""
