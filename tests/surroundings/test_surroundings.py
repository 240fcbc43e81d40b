import pytest
from calls import CLAIMS, calls_of
from differential import search
from sampling import sampled


@pytest.mark.parametrize("part", sampled(["first", "further"], "first"))
@pytest.mark.parametrize("claim", sampled(CLAIMS, *list(CLAIMS)[1::8]))
def test_a_row_is_right_and_never_worse_than_stock(claim, part):
    row, op = CLAIMS[claim]
    assert calls_of(row, op), f"tests/cases.py has no example of {op}"
    draws = 4 if row.divides else 1
    tried, faults = search(claim, range(draws) if part == "first" else range(draws, 3 * draws))
    assert tried
    assert not faults, "\n".join(faults)
