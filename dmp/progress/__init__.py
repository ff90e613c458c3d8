"""How far a job has got: a tracker makes snapshots, and the bar, the notebook and the dashboard subscribe."""

from dmp.progress.snapshot import Progress, RecallEstimate, Snapshot
from dmp.progress.tracker import Tracker

__all__ = ["Progress", "RecallEstimate", "Snapshot", "Tracker"]
