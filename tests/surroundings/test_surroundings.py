import pytest
from calls import CLAIMS, calls_of
from differential import search


@pytest.mark.parametrize("claim", CLAIMS)
def test_a_row_is_right_and_never_worse_than_stock(claim):
    row, op = CLAIMS[claim]
    assert calls_of(row, op), f"tests/version_2.py has no example of {op}"
    tried, faults = search(claim, 12 if row.divides else 3)
    assert tried
    assert not faults, "\n".join(faults)
