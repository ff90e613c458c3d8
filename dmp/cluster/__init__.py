"""Starting and checking clusters. `distributed` is imported only if the program has, or starts a cluster."""

from dmp.cluster.placement import executor_for

__all__ = ["executor_for"]
