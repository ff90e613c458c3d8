"""Matrix profiles of long time series, on Dask."""

from dmp.api import join, open, plan, resume, submit
from dmp.engines.exact import Exact
from dmp.errors import ClusterError, DataWarning, InputError, StoreError
from dmp.job import Job
from dmp.planning import Plan
from dmp.profile import Profile
from dmp.version import __version__ as __version__

__all__ = [
    "ClusterError",
    "DataWarning",
    "Exact",
    "InputError",
    "Job",
    "Plan",
    "Profile",
    "StoreError",
    "join",
    "open",
    "plan",
    "resume",
    "submit",
]
