# CPU nodes under HTCondor. The keys are dask-jobqueue's; check the result with `dmp cluster --dry-run`.
# The nodes must share a file system with the submitting machine, for dmp, its keys and the store.
htcondor:
  cores: 8                  # Small jobs fit more of a pool's slots.
  processes: 1
  memory: 16GB
  disk: 1GB
  walltime: "04:00:00"      # With none, workers never retire.
  log_directory: dmp-logs
  maximum_jobs: 64
  # job_extra_directives: {getenv: true, accounting_group: my-group}
