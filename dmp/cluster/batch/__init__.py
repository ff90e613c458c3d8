"""A Dask cluster whose workers are batch jobs.

dask-jobqueue writes the job scripts. dmp runs the batch system's commands itself, to give them time limits
and to tell a refusal for now from one for good.
"""
