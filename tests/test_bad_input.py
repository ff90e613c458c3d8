"""Each mistake gets one sentence that names it, before any work starts."""

import numpy as np
import pandas as pd
import pytest

import dmp
from tests.support import walk

FRAME = pd.DataFrame(walk(50, 2), columns=["x", "y"])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"window": 2}, "at least 3"),
        ({"window": 2.5}, "whole number"),
        ({"window": True}, "whole number"),
        ({"window": 51}, "longer than the series"),
        ({"series": []}, "empty"),
        ({"series": ["a"] * 50}, "text"),
        ({"series": walk(50) * 1j}, "complex"),
        ({"series": walk(50, 2, 2)}, "shape"),
        ({"series": "absent.npy"}, "absent.npy"),
        ({"series": walk(3, 500)}, "transpose"),
        ({"series": walk(38, 1000)}, "transpose"),
        ({"series": np.broadcast_to(0.0, (2000, 1025))}, "limit is 1,024"),
        ({"series": walk(50) * 1e200}, "magnitude in the series"),
        ({"series": walk(50, 2) * [1, 1e-200]}, "magnitude in dimension 1"),
        ({"against": walk(50) * 1e200}, "magnitude in the second series"),
        ({"against": walk(5)}, "longer than the second series"),
        ({"against": walk(50, 2)}, "same dimensions"),
        ({"series": FRAME, "against": FRAME[["y", "x"]]}, "different orders"),
        ({"series": FRAME, "against": FRAME.set_axis(["y", "z"], axis=1)}, "different orders"),
        ({"series": FRAME, "against": FRAME[["y"]], "columns": "x"}, "no column 'x'"),
        ({"against": walk(50), "exclusion": 0}, "exclusion applies only to a self-join"),
        ({"against": walk(50), "history": 9}, "history applies only to a self-join"),
        ({"against": walk(50), "sides": True}, "sides applies only to a self-join"),
        ({"exclusion": -1}, "exclusion must be"),
        ({"exclusion": 10**30}, "too large"),
        ({"history": 1.5}, "history must be"),
        ({"neighbors": 0}, "from 1 to 128"),
        ({"neighbors": 129}, "from 1 to 128"),
        ({"normalize": "no"}, "normalize must be True or False"),
        ({"flat": "drop"}, "'match' or 'missing'"),
        ({"include": [0]}, "include chooses among dimensions"),
        ({"worst_first": True}, "worst_first ranks dimensions"),
        ({"series": FRAME, "include": "z"}, "'z'.* are 'x', 'y'"),
        ({"series": FRAME, "include": [2]}, "from 0 to 1"),
        ({"series": FRAME, "include": ["x", 0]}, "twice"),
        ({"series": walk(50, 2), "include": "x"}, "no names"),
        ({"engine": "exact"}, "dmp.Exact"),
        ({"device": "tpu"}, "device must be"),
        ({"client": "127.0.0.1:8786"}, "distributed.Client"),
        ({"progress": "no"}, "progress must be True or False"),
        ({"time": ("soon", "1s")}, "not a date"),
        ({"time": (0, 10**18)}, "too large"),
        ({"store": 5}, "path or a URL"),
        ({"store": ""}, "path or a URL"),
    ],
)
def test_it_is_refused_by_name(arguments, cause, store):
    with pytest.raises(dmp.InputError, match=cause) as refusal:
        dmp.submit(**{"series": walk(50), "window": 8, "store": store} | arguments)
    assert "\n" not in str(refusal.value)
    assert not store.exists()


@pytest.mark.parametrize("arguments", [{"precision": "fp8"}, {"tile": 0}, {"tile": 2.0}])
def test_an_engine_is_checked_when_it_is_made(arguments):
    with pytest.raises(dmp.InputError, match=next(iter(arguments))):
        dmp.Exact(**arguments)


def test_a_url_of_an_unknown_kind_is_a_store_error():
    with pytest.raises(dmp.StoreError, match="nowhere"):
        dmp.join(walk(50), 8, store="nowhere://profile")
