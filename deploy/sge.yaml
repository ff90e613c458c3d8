# CPU nodes under Grid Engine. The keys are dask-jobqueue's; check the result with `dmp cluster --dry-run`.
sge:
  queue: all.q
  # project: my-project
  cores: 32                 # These three only size the workers. The two after them ask for the resources.
  processes: 4
  memory: 64GB
  job_extra_directives: ["-pe smp 32"]          # Add "-V" to pass on the environment, such as S3's keys.
  resource_spec: mem_free=64G                   # Some sites count memory for each slot.
  walltime: "04:00:00"
  log_directory: dmp-logs
  maximum_jobs: 16
