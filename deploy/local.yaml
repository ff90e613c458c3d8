# One machine with no GPU. The keys are those of distributed.LocalCluster. It listens on 127.0.0.1 alone.
local:
  threads_per_worker: 1
  # n_workers: 8            # The default is one for each core that dmp may use.
  # memory_limit: 2GB       # For each worker. The default is an equal share of what dmp may use.
