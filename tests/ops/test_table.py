import itertools

import pytest

from tf2onnx_floordiv._emit import intervals
from tf2onnx_floordiv._emit.intervals import Interval
from tf2onnx_floordiv._emit.registry import recipe
from tf2onnx_floordiv._ops import FLOOR_DIV, FLOOR_MOD, OPERATIONS, TRUNCATE_DIV, TRUNCATE_MOD

SMALL = [Interval(*ends) for ends in itertools.combinations_with_replacement(range(-4, 5), 2)]


def test_a_second_recipe_cannot_take_a_rows_name():
    with pytest.raises(TypeError, match="two recipes are named FloorDiv"):
        recipe("FloorDiv", types=())(FLOOR_MOD.recipe)


def test_no_two_rows_take_the_same_op_and_type():
    taken = [pair for row in OPERATIONS for pair in itertools.product(row.tf_ops, row.types)]
    assert len(taken) == len(set(taken))
    assert len({row.mark for row in OPERATIONS}) == len(OPERATIONS)


def results(function, a, b):
    pairs = itertools.product(range(a.low, a.high + 1), range(b.low, b.high + 1))
    return [result for x, y in pairs for result in function(x, y)]


@pytest.mark.parametrize(
    ("rule", "function"),
    [
        (intervals.add, lambda x, y: [x + y]),
        (intervals.subtract, lambda x, y: [x - y]),
        (intervals.multiply, lambda x, y: [x * y]),
        (intervals.maximum, lambda x, y: [max(x, y)]),
        (intervals.minimum, lambda x, y: [min(x, y)]),
        (intervals.hull, lambda x, y: [x, y]),
        (FLOOR_DIV.bounds[0], lambda x, y: [x // y] if y else []),
    ],
)
def test_tight_rules(rule, function):
    for a, b in itertools.product(SMALL, SMALL):
        found = results(function, a, b)
        assert rule(a, b) == ((min(found), max(found)) if found else None)


@pytest.mark.parametrize(
    ("row", "function"),
    [
        (FLOOR_MOD, lambda x, y: [x % y] if y else []),
        # These two also bound ONNX's Div and Mod, which repair may turn from one rounding to the other.
        (TRUNCATE_DIV, lambda x, y: [int(x / y), x // y] if y else []),
        (TRUNCATE_MOD, lambda x, y: [x - int(x / y) * y, x % y] if y else []),
    ],
)
def test_sound_rules(row, function):
    for a, b in itertools.product(SMALL, SMALL):
        if found := results(function, a, b):
            assert row.bounds[0](a, b).holds(*found)
