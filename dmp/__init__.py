"""Matrix profiles of long time series, on Dask."""

from dmp.api import join, open, plan, resume, submit
from dmp.cluster import start_cluster
from dmp.comparing import mpdist
from dmp.engines.exact.options import Exact
from dmp.engines.trees.options import Trees
from dmp.errors import ClusterError, DataWarning, InputError, StoreError
from dmp.job import Job
from dmp.planning import Plan
from dmp.profile import Profile
from dmp.records import Chain, Match, Regime
from dmp.scanning import Scan, scan
from dmp.searching import search
from dmp.stream import Stream
from dmp.suggesting import suggest_window
from dmp.version import __version__ as __version__

__all__ = [
    "Chain",
    "ClusterError",
    "DataWarning",
    "Exact",
    "InputError",
    "Job",
    "Match",
    "Plan",
    "Profile",
    "Regime",
    "Scan",
    "StoreError",
    "Stream",
    "Trees",
    "join",
    "mpdist",
    "open",
    "plan",
    "resume",
    "scan",
    "search",
    "start_cluster",
    "submit",
    "suggest_window",
]
