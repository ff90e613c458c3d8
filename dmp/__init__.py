"""Matrix profiles of long time series, on Dask."""

from dmp.api.anomalies import Anomalies, anomalies
from dmp.api.cluster import start_cluster
from dmp.api.compare import Comparison, Consensus, Outlier, compare
from dmp.api.discords import discords
from dmp.api.explorer import Explorer
from dmp.api.job import Job
from dmp.api.join import join, open, plan, resume, submit
from dmp.api.matches import Matches
from dmp.api.monitor import Monitor
from dmp.api.motifs import motifs
from dmp.api.mpdist import mpdist
from dmp.api.pairs import pairs
from dmp.api.plan import Plan
from dmp.api.profile import Profile
from dmp.api.records import Anomaly, Chain, Family, Match, Regime
from dmp.api.regimes import Regimes, regimes
from dmp.api.scan import Scan, scan
from dmp.api.search import search
from dmp.api.snippets import Snippet, snippets
from dmp.api.stream import Stream, Update
from dmp.api.suggest_window import suggest_window
from dmp.engines.exact.options import Exact
from dmp.engines.trees.options import Trees
from dmp.errors import ClusterError, DataWarning, InputError, StoreError
from dmp.progress import Progress
from dmp.version import __version__ as __version__

__all__ = [
    "Anomalies",
    "Anomaly",
    "Chain",
    "ClusterError",
    "Comparison",
    "Consensus",
    "DataWarning",
    "Exact",
    "Explorer",
    "Family",
    "InputError",
    "Job",
    "Match",
    "Matches",
    "Monitor",
    "Outlier",
    "Plan",
    "Profile",
    "Progress",
    "Regime",
    "Regimes",
    "Scan",
    "Snippet",
    "StoreError",
    "Stream",
    "Trees",
    "Update",
    "anomalies",
    "compare",
    "discords",
    "join",
    "motifs",
    "mpdist",
    "open",
    "pairs",
    "plan",
    "regimes",
    "resume",
    "scan",
    "search",
    "snippets",
    "start_cluster",
    "submit",
    "suggest_window",
]
