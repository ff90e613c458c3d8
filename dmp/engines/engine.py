"""The choice of engine."""

from dmp.engines.destination import Destination, SearchDestination
from dmp.engines.devices import Devices
from dmp.engines.tiles import run_tiles
from dmp.engines.trees.run import TreeRun
from dmp.progress import Tracker


def run(destination: Destination, devices: Devices, tracker: Tracker) -> None:
    """Do the work that the destination has not committed."""
    if isinstance(destination, SearchDestination) and destination.join.search:
        TreeRun(destination, devices, tracker).finish()
    else:
        run_tiles(destination, devices, tracker)
