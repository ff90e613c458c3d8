"""Where a job runs. `distributed` is imported only if the program has imported it already."""

from dmp.cluster.placement import check_workers_see, cluster_errors, runner_for

__all__ = ["check_workers_see", "cluster_errors", "runner_for"]
