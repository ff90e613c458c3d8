# GPU nodes under Slurm. dask-cuda starts one worker for each GPU of a batch job.
# Needs: pip install 'dask-matrix-profile[gpu,hpc]'
slurm:
  queue: gpu
  # account: my-project
  worker_command: dask cuda worker
  job_extra_directives: ["--gres=gpu:4"]
  processes: 4              # The number of GPUs, so that memory is shared out rightly.
  cores: 4                  # Dask threads: one for each GPU.
  job_cpu: 16               # The cores to ask for. They feed the GPUs.
  memory: 64GB
  walltime: "04:00:00"
  log_directory: dmp-logs
  maximum_jobs: 4
