"""Reading the whole of a store, to check it or count in it. Workers do that where they can.

It needs no lease, and so none proves that workers see the store. Each task looks for itself, and the client
reads whatever they cannot, or everything if there are none.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import TypeVar

from dmp.errors import StoreError
from dmp.graphs.executors.base import Executor
from dmp.graphs.shapes.waves import map_in_waves
from dmp.store.damage import Damage, find_damage
from dmp.store.folder import Folder
from dmp.store.header import Header, require_header
from dmp.store.work import Ledger

T = TypeVar("T")
R = TypeVar("R")

# Each is a megabyte or so: enough to outweigh a task's look at the header, and soon over when cancelled.
CHUNKS_PER_TASK = 32


def check_store(executor: Executor, folder: Folder, header: Header, ledger: Ledger) -> Damage:
    return find_damage(folder, header, ledger, partial(read_each, executor, "check-store", folder, header))


def read_each(
    executor: Executor,
    action: str,
    folder: Folder,
    header: Header,
    read: Callable[[T], R],
    items: Iterable[T],
) -> Iterator[tuple[T, R]]:
    """Each item with what `read` gives for it, in no particular order."""
    remaining = iter(items)

    def shares() -> Iterator[list[T]]:
        while (threads := executor.threads()) and (
            some := list(islice(remaining, threads * CHUNKS_PER_TASK))
        ):
            yield from (some[first::threads] for first in range(min(threads, len(some))))

    def read_here(share: Iterable[T]) -> Iterator[tuple[T, R]]:
        for item in share:
            executor.raise_if_cancelled()
            yield item, read(item)

    for share, found in map_in_waves(
        executor, action, partial(_read_if_seen, folder, header.id, read), shares()
    ):
        yield from read_here(share) if found is None else zip(share, found, strict=True)
    yield from read_here(remaining)


def _read_if_seen(
    folder: Folder, store_id: str, read: Callable[[T], R], share: list[T]
) -> tuple[list[T], list[R] | None]:
    with suppress(StoreError):
        if require_header(folder).id == store_id:
            return share, [read(item) for item in share]
    return share, None
