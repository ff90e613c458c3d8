"""The one interface of the engines that run as jobs."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Self

from dmp.engines.destinations.base import Destination, Record
from dmp.engines.devices import Devices
from dmp.kernels.rules import Precision
from dmp.model.join import Join
from dmp.progress import RecallEstimate, Tracker


class Engine(ABC):
    """A way to turn a join into partials, with the options that a user chose for it.

    It has no state. One that needs more than the count of committed tiles keeps a `Record` in the
    destination. Its blocks are then taken to depend on one another, so a damaged store begins again.
    """

    # In a store's parameters.
    name: ClassVar[str]
    # The public class of its options.
    options_type: ClassVar[type]

    precision: Precision = "fp64"
    tile: int | None = None

    @abstractmethod
    def __init__(self, options: Any) -> None: ...

    @classmethod
    @abstractmethod
    def restore(cls, parameters: Mapping[str, Any], record: Record | None) -> Self:
        """With the options of the last run in a store."""

    @abstractmethod
    def run(self, destination: Destination, devices: Devices, tracker: Tracker) -> None:
        """Do the work that the destination has not committed."""

    @property
    def parameters(self) -> dict[str, Any]:
        """Those of its options that are part of a job's identity."""
        return {"engine": self.name}

    def check(self, join: Join) -> None:  # noqa: B027
        """Refuse a join that it cannot do."""

    def memory(self, join: Join) -> tuple[int, int]:
        """The bytes of its largest task that is no tile, and those that it spreads over all the workers."""
        return 0, 0

    def first_record(self) -> Record | None:
        return None

    def can_improve(self, record: Record | None) -> bool:
        """Whether it has more to do on a profile that is complete."""
        return False

    def recall(self, record: Record | None) -> RecallEstimate | None:
        """None if its profiles are exact."""
        return None
