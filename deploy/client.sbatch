#!/usr/bin/env bash
# The client and the scheduler as a batch job, so that you can log out. The arguments are dmp's:
#
#   sbatch deploy/client.sbatch join long.npy --window 256 --out long.zarr --cluster deploy/slurm-cpu.yaml
#
# The dashboard's address and the findings go to dmp-client-JOB.out. At its time limit, or on scancel,
# the client cancels its workers; the same command then resumes from the store.
#SBATCH --job-name=dmp-client
#SBATCH --output=dmp-client-%j.out
#SBATCH --cpus-per-task=2
#SBATCH --mem=4G
#SBATCH --time=48:00:00
#SBATCH --requeue

echo "The client is on $(hostname)."
# With exec, Slurm's SIGTERM reaches dmp itself.
exec dmp "$@"
