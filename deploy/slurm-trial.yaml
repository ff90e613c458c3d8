# For the Slurm that one-node-slurm starts. Each batch job is one worker, on 127.0.0.1.
slurm:
  cores: 1
  memory: 2GB
  walltime: "00:30:00"
  log_directory: dmp-logs
  minimum_jobs: 1
  maximum_jobs: 2
  target_duration: 10s
  scheduler_options:
    host: 127.0.0.1
