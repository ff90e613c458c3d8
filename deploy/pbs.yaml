# CPU nodes under PBS. The keys are dask-jobqueue's; check the result with `dmp cluster --dry-run`.
pbs:
  queue: workq
  # account: my-project
  cores: 32
  processes: 4
  memory: 64GB
  resource_spec: select=1:ncpus=32:mem=64GB     # Torque spells it nodes=1:ppn=32,mem=64GB.
  walltime: "04:00:00"
  log_directory: dmp-logs
  maximum_jobs: 16
  # job_extra_directives: ["-V"]                # Passes on the environment, such as S3's keys.
