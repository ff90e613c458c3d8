# CPU and GPU nodes in one cluster: a list of pools. slurm-cpu.yaml and slurm-gpu.yaml explain the keys.
slurm:
  - name: dmp-gpu
    queue: gpu
    worker_command: dask cuda worker
    job_extra_directives: ["--gres=gpu:4"]
    processes: 4
    cores: 4
    job_cpu: 16
    memory: 64GB
    walltime: "04:00:00"
    log_directory: dmp-logs
    maximum_jobs: 2
  - name: dmp-cpu
    queue: compute
    cores: 64
    processes: 8
    memory: 128GB
    walltime: "04:00:00"
    log_directory: dmp-logs
    maximum_jobs: 16
