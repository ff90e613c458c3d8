"""A user's script, for another host: `far_client.py SCHEDULER FOLDER` runs each kind of job on a cluster.

It reads `short.npy` and `long.npy` in the folder. For each job it leaves there a file of the results, and of
how many tasks the workers ran for it.
"""

import sys
from pathlib import Path

import numpy as np
import zarr
from distributed import Client

import dmp

WINDOW, QUERY = 16, slice(500, 508)
EXACT, TREES = dmp.Exact(tile=200), dmp.Trees(iterations=8, forest=2)


def exact(folder, store):
    return _arrays(dmp.join(folder / "short.npy", WINDOW, engine=EXACT, store=store))


def trees(folder, store):
    return _arrays(dmp.join(folder / "short.npy", WINDOW, engine=TREES, store=store))


def stream(folder, store):
    with dmp.Stream(WINDOW, engine=EXACT, store=store) as growing:
        for segment in np.array_split(np.load(folder / "short.npy"), 2):
            growing.append(segment)
        return _arrays(dmp.open(store) if store else growing.profile)


def search(folder, store):
    series = np.load(folder / "long.npy")
    if store:
        zarr.save_array(store, series)
    matches = dmp.search(series[QUERY], store or series, 5)
    return {"distance": [match.distance for match in matches], "index": [match.row for match in matches]}


JOBS = (exact, trees, stream, search)


def _arrays(profile):
    return {"distance": profile.distance, "index": profile.index}


def _tasks_run(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def main(scheduler, folder):
    with Client(scheduler) as client:
        client.wait_for_workers(2)
        for job in JOBS:
            for place in ("memory", "store"):
                name, before = f"{job.__name__}-{place}", _tasks_run(client)
                arrays = job(folder, folder / f"{name}.zarr" if place == "store" else None)
                np.savez(folder / name, **arrays, tasks=_tasks_run(client) - before)
        fetched = client.run(lambda dask_worker: dask_worker.state.transfer_incoming_count_total)
        np.savez(folder / "workers", addresses=list(fetched), fetched=list(fetched.values()))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
