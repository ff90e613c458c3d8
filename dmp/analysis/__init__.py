"""What a profile says about its series. Everything here reads a block at a time."""

from dmp.analysis.discords import discords
from dmp.analysis.joined import Finding, Joined
from dmp.analysis.motifs import motifs, subspace_size
from dmp.analysis.subspace import subspace

__all__ = ["Finding", "Joined", "discords", "motifs", "subspace", "subspace_size"]
