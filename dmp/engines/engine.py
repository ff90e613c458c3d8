"""The choice of engine, behind the two calls that a job makes."""

from dataclasses import dataclass

from dmp.engines import devices
from dmp.engines.destination import Destination, SearchDestination
from dmp.engines.observer import Observer
from dmp.engines.trees.run import TreeRun
from dmp.graphs.runner import Runner


@dataclass(frozen=True)
class Engine:
    device: devices.Device

    def check(self, destination: Destination, runner: Runner) -> None:
        """Refuse, before anything is written, what these workers cannot run."""
        devices.check(self.device, destination, runner)

    def run(self, destination: Destination, runner: Runner, observer: Observer) -> None:
        """Do the work that the destination has not committed."""
        if isinstance(destination, SearchDestination) and destination.join.search:
            TreeRun(self.device, destination, runner, observer).finish()
        else:
            devices.run(self.device, destination, runner, observer.add)
