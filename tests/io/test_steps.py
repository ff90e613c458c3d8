"""Two series whose times have different steps."""

import numpy as np
import pandas as pd
import pytest

import dmp
from tests.support import walk


def every(step, points=200):
    return pd.Series(walk(points), pd.date_range("2000", periods=points, freq=step))


CALLS = {
    "join": lambda a, b, window: dmp.join(a, window, against=b),
    "plan": lambda a, b, window: dmp.plan(a, window, against=b),
    "mpdist": dmp.mpdist,
    "scan": lambda a, b, window: dmp.scan(a, [10, window], against=b),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_duration_is_refused_and_a_count_of_points_warned_of_once(name):
    steps = "steps of 1min and the second series of 5min"
    with pytest.raises(dmp.InputError, match=f"{steps}, so a window of 1h"):
        CALLS[name](every("1min"), every("5min"), "1h")
    with pytest.warns(dmp.DataWarning, match=steps) as caught:
        CALLS[name](every("1min"), every("5min"), 60)
    assert len(caught) == 1


def test_a_query_with_another_step_is_warned_of():
    with pytest.warns(dmp.DataWarning, match="steps of 1min and the query of 5min"):
        dmp.search(every("5min", 20), every("1min"))


def test_times_that_are_numbers_have_steps_too():
    a, b = (pd.DataFrame({"t": step * np.arange(50), "v": walk(50)}) for step in (1, 0.5))
    with pytest.warns(dmp.DataWarning, match="steps of 1 and the second series of 0.5"):
        dmp.join(a, 8, against=b, time=np.int64(0))


@pytest.mark.parametrize(
    ("a", "b", "window", "points"),
    [
        (every("1s"), every("1001ms"), "1min", 60),
        (every("MS"), every("MS")[1:6], 3, 3),
        (every("1min"), walk(100), "1h", 60),
    ],
    ids=["jitter", "months", "no times"],
)
def test_steps_that_are_not_known_to_differ_pass(a, b, window, points):
    assert dmp.join(a, window, against=b).window == points
