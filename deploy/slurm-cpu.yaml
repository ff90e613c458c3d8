# CPU nodes under Slurm. The keys are dask-jobqueue's; check the result with `dmp cluster --dry-run`.
slurm:
  queue: compute
  # account: my-project
  # interface: ib0          # The fast network, if the login node has it too.
  cores: 64                 # Cores and memory are for one batch job.
  processes: 8
  memory: 128GB             # 1.5GB a core is enough for the default tiles.
  walltime: "04:00:00"      # Workers retire shortly before, and are replaced while there is work.
  log_directory: dmp-logs
  maximum_jobs: 16          # Fewer are submitted when there is little work left.
  # job_script_prologue: ["module load python"]
