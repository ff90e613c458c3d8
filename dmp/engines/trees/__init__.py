"""The tree engine: approximate joins, to a recall that is measured."""
