"""The explorer: a served page over a profile of any length, which reads only what is in view."""
