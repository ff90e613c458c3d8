"""Seeded faults in jobs that run on real scheduler, worker and client processes."""
