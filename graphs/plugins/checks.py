"""Runs a job's checks in a worker. It is sent by value, so it runs on one that has no dmp."""

import asyncio
import pickle
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import cloudpickle  # type: ignore[import-untyped]

cloudpickle.register_pickle_by_value(sys.modules[__name__])


async def run_checks(
    checks: Sequence[bytes], probe: bytes | None, facts: Mapping[str, Any], dask_worker: Any
) -> tuple[str | None, int | None]:
    """The worker's fault and its GPU. Each check is unpickled only once those before it have passed."""

    def run() -> tuple[str | None, int | None]:
        try:
            for check in checks:
                if fault := pickle.loads(check)(dask_worker, facts):
                    return fault, None
            return None, pickle.loads(probe)(dask_worker) if probe else None
        except Exception as error:
            return str(error).rstrip(".") or f"raised {type(error).__name__}", None

    # Importing takes seconds, in which the worker has other people's tasks to serve.
    return await asyncio.to_thread(run)
