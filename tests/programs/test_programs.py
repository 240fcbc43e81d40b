import nested
import pytest
from generator import BOTH_FAIL, RIGHT, judge
from sampling import sampled


@pytest.mark.parametrize("seed", sampled(range(24), 1, 2))
def test_a_composed_program_is_right(seed):
    verdict, program, details = judge(seed)
    # tf2onnx cannot read all that TFLite writes.
    assert verdict == RIGHT or (verdict, program.route) == (BOTH_FAIL, "TFLite"), f"{program}: {details}"


@pytest.mark.parametrize("seed", sampled([*range(12), 1140], 0, 5))
def test_a_nested_program_is_right(seed):
    assert nested.judge(seed) == (nested.RIGHT, "")
