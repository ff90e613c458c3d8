"""What `dmp doctor` reports: the facts of this machine, and those of a cluster's workers."""

from collections.abc import Iterable, Iterator
from time import monotonic
from typing import TYPE_CHECKING

from dmp.engines.diagnosis import Fact, examine
from dmp.version import __version__

if TYPE_CHECKING:
    from distributed import Client

# A worker may have to compile each kernel first.
PATIENCE_SECONDS = 600


def examine_all(client: "Client | None") -> Iterator[tuple[str, Iterable[Fact]]]:
    """By place. Of a host's workers that are sound and have no GPU, one stands for all."""
    yield "This machine", examine()
    if client is None:
        return
    from distributed.comm import get_address_host

    threads = client.nthreads()
    yield (
        "Cluster",
        [Fact("Workers", f"{len(threads)}, with {sum(threads.values())} threads in all", not threads)],
    )
    futures = {each: client.submit(_examine_worker, workers=[each], pure=False) for each in sorted(threads)}
    deadline = monotonic() + PATIENCE_SECONDS
    shown = set()
    for address, future in futures.items():
        try:
            version, facts = future.result(max(deadline - monotonic(), 10))
            facts += [Fact("Version", f"the client has dmp {__version__}", True)] * (version != __version__)
        except Exception as error:  # It may lack dmp, be stalled or have died.
            facts = [Fact("Checks", f"FAILED: {type(error).__name__}: {error}", True)]
        host = get_address_host(address)
        if host not in shown or any(fact.is_fault or fact.name.startswith("GPU") for fact in facts):
            shown.add(host)
            yield f"Worker {address}", facts


def _examine_worker() -> tuple[str, list[Fact]]:
    from distributed import get_worker

    from dmp.graphs.internals import is_gpu_worker

    return __version__, list(examine([0] if is_gpu_worker(get_worker()) else []))
