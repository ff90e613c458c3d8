"""What a profile says about its series. Everything here reads a block at a time."""

from dmp.analysis.chains import anchored_chain, chains
from dmp.analysis.classify import classify
from dmp.analysis.discords import corrected_discords, discords
from dmp.analysis.families import families
from dmp.analysis.joined import Finding, Joined
from dmp.analysis.motifs import motifs
from dmp.analysis.occurrences import occurrences
from dmp.analysis.regimes import arc_curve, boundaries
from dmp.analysis.subspace import subspace

__all__ = [
    "Finding",
    "Joined",
    "anchored_chain",
    "arc_curve",
    "boundaries",
    "chains",
    "classify",
    "corrected_discords",
    "discords",
    "families",
    "motifs",
    "occurrences",
    "subspace",
]
