import pytest
from generator import RIGHT, judge
from sampling import sampled


@pytest.mark.parametrize("seed", sampled(range(40), *range(12)))
def test_a_composed_program_is_right(seed):
    verdict, program, details = judge(seed)
    assert verdict == RIGHT, f"{program}: {details}"
