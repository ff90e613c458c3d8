"""Where a job runs. `distributed` is imported only if the program has imported it, or starts a cluster."""

from dmp.cluster.placement import check_workers_see, cluster_errors, declare_work, runner_for
from dmp.cluster.start import start_cluster

__all__ = ["check_workers_see", "cluster_errors", "declare_work", "runner_for", "start_cluster"]
