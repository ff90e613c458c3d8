"""Regimes with no window or count given.

`scale` averages a series down until its patterns fit short windows. `neighbors` and `levels` each weigh the
evidence for a cut inside one stretch, and `cuts` chooses the stretches to weigh and the cuts to keep.
"""
