# One machine with several GPUs: a dask-cuda worker for each. It listens on 127.0.0.1 alone.
# Needs: pip install 'dask-matrix-profile[gpu]'
local_cuda:
  threads_per_worker: 1
  # CUDA_VISIBLE_DEVICES: "0,1"     # The default is every card.
