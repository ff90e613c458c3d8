# CPU nodes under LSF. The keys are dask-jobqueue's; check the result with `dmp cluster --dry-run`.
lsf:
  queue: normal
  # project: my-project
  cores: 32
  processes: 4
  memory: 64GB
  # lsf_units: mb           # The unit of bsub -M, if lsf.conf does not give it.
  walltime: "04:00"         # Hours and minutes.
  log_directory: dmp-logs
  maximum_jobs: 16
