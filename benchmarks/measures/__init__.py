"""What the cases measure. Each measure returns rows of the tables."""
