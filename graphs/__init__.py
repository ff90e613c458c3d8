"""Task graphs and what runs them. They take callables, and know nothing of matrix profiles or stores."""
