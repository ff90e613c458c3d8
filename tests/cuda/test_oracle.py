import pytest

from tests.cuda.cases import CASES, check


@pytest.mark.parametrize(
    ("case", "precision"),
    [pytest.param(case, mode, id=f"{case.name}, {mode}") for case in CASES for mode in case.precisions],
)
def test_case(device, case, precision):
    check(device, case, precision)
