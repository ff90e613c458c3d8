import pytest

from dmp.api import discords, question
from dmp.engines.exact import ceilings, within
from dmp.kernels.cpu import pruning


@pytest.fixture
def pruned(monkeypatch):
    """Short series take the paths of long ones. Gives the searches by cores that were run to their end."""
    searches, search = [], pruning.CoreSearch.search

    def counted(self, strides, places, budget, offers=True):
        work = search(self, strides, places, budget, offers)
        searches.extend([strides] * (offers and work <= budget))
        return work

    monkeypatch.setattr(pruning.CoreSearch, "search", counted)
    for module, values in {
        pruning: {
            "MIN_PAIRS": 0,
            "WORTH_TRYING": 1e9,
            "MOST_SPENT": 1e9,
            "SAMPLED_CORES": 40,
            "MIN_STRIDE": 1,
        },
        question: {"LEAST_ITERATIONS_SAVED": 0, "MAX_STRETCH": 500},
        discords: {"MAX_SCANNED": 1, "SCAN_SHARE": 1e9, "FOCUS_SEPARATIONS": 0, "TRIAL_SCANS": 10**6},
        ceilings: {"MOST_SHARE": 1e9, "MOST_CEILINGS": 600},
        within: {"MAX_SIDE": 600},
    }.items():
        for name, value in values.items():
            monkeypatch.setattr(module, name, value)
    return searches
