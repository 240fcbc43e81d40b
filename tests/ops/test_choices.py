"""Where each precondition ends, and which form is then chosen. The proofs show only that a form is right."""

import itertools

import numpy as np
import pytest

from tf2onnx_floordiv._emit import intervals
from tf2onnx_floordiv._emit.intervals import MAX_DIMENSION, Interval
from tf2onnx_floordiv._emit.registry import DivisionContext, NodeContext
from tf2onnx_floordiv._emit.tape import Tape
from tf2onnx_floordiv._emit.terms import BOOL, INT32, INT64, Linear, Term
from tf2onnx_floordiv._lower.writer import steps_to
from tf2onnx_floordiv._ops import OPERATIONS
from tf2onnx_floordiv._ops.casts import may_lose
from tf2onnx_floordiv._ops.division import correcting, lifting
from tf2onnx_floordiv._ops.division.integers import Hazard, _hidden, hazards

ROWS = {row.name: row for row in OPERATIONS}
WHOLE = 2**24


def between(low, high, dtype="int32"):
    return Term(np.dtype(dtype), known=Interval(low, high))


def anything(dtype):
    return Term(np.dtype(dtype))


def constant(value, dtype="int32"):
    return Tape(15).constant(value, np.dtype(dtype))


def steps(name, *operands, opset=15, **context):
    results = ROWS[name].results(Tape(opset), NodeContext(**context), operands)
    return {step.op_type for step in steps_to(results)}


def test_a_cheap_form_ends_where_its_bounds_do():
    def sorts_floats(x):
        return (
            ROWS["TopKV2"].recipe(Tape(15), NodeContext(result_types=[INT32] * 2), x, constant(1))[0].op_type == "Cast"
        )

    def one_hot(indices):
        return steps("OneHot", indices, constant(5), constant(1), constant(0), attributes={"axis": -1}, ranks=[1])

    assert [sorts_floats(between(-n, 0)) for n in (WHOLE, WHOLE + 1)] == [True, False]
    assert ["Clip" in steps("LeftShift", anything("i4"), between(0, n)) for n in (31, 32)] == [False, True]
    assert ["Where" in one_hot(between(*ends)) for ends in ((0, 4), (0, 5), (-1, 4))] == [False, True, True]
    branches = ((constant(1, "f4"), constant(x, "f4")) for x in (0, np.inf))
    assert ["Where" in steps("SelectV2", anything("bool"), *pair) for pair in branches] == [False, True]
    scatters = ((constant([[0, 1], [1, 0], [1, n]]), anything("f4"), constant([2, 2])) for n in (1, 0))
    assert ["Loop" in steps("ScatterNd", *operands) for operands in scatters] == [False, True]


@pytest.mark.parametrize(
    ("target", "lossless", "lossy"),
    [
        ("float32", between(0, WHOLE), between(0, WHOLE + 1)),
        ("float16", between(-2048, 0), between(-2049, 0)),
        ("int8", between(0, 127), between(0, 128)),
        ("float32", anything("float16"), anything("float64")),
        ("int64", anything("bool"), anything("float16")),
    ],
)
def test_where_a_cast_begins_to_lose(target, lossless, lossy):
    assert [may_lose(x, np.dtype(target)) for x in (lossless, lossy)] == [False, True]


def test_the_hazards_are_those_that_some_pair_of_operands_has():
    ends = [-128, -127, -2, -1, 0, 1, 2]
    spans = [Interval(*pair) for pair in itertools.combinations_with_replacement(ends, 2)]
    for a, b in itertools.product(spans, spans):
        pairs = [(x, y) for x in ends for y in [*ends, -3, 3] if a.holds(x) and b.holds(y) and y]
        found = hazards(between(*a, "int8"), between(*b, "int8"), floors=True, may_fuse=False)
        assert (Hazard.OVERFLOW in found) == ((-128, -1) in pairs)
        if any(x % y and x * y < 0 for x, y in pairs):
            assert Hazard.ROUNDING in found
        if min(a.low, b.low) >= 0 or max(a.high, b.high) <= 0 or b.magnitude <= 1:
            assert Hazard.ROUNDING not in found


@pytest.mark.parametrize(
    ("opset", "b", "rule"),
    [
        (8, constant(7, "int64"), correcting.by_dividing_again),
        (9, constant(7, "int64"), correcting.by_comparing),
        (11, constant(7, "int64"), correcting.by_comparing),
        (12, constant(-(2**31), "int64"), correcting.by_clipping),
        (14, constant(2**31, "int64"), correcting.by_clipping),
        (14, constant(2**31 + 1, "int64"), correcting.by_comparing),
        (14, constant([-1, 1], "int64"), correcting.by_comparing),
        (15, constant(7, "int64"), correcting.by_clipping),
        (12, between(1, 7, "int64"), correcting.by_clipping),
        (12, between(-1, 7, "int64"), correcting.by_xor),
        (12, between(-1, 7), correcting.by_comparing),
        (12, constant(7), correcting.by_comparing),
    ],
)
def test_the_rule_for_data(opset, b, rule):
    assert correcting.choose_rule(opset, b, Interval.of_type(b.dtype), b.bounds, of_sizes=False) is rule


@pytest.mark.parametrize(
    ("largest", "rule"), [(2**30 - 1, correcting.by_dividing_again), (2**30, correcting.by_dividing_halves)]
)
def test_a_size_is_divided_again_while_the_sum_of_remainder_and_divisor_fits(largest, rule):
    b = between(1, 2**30)
    assert correcting.choose_rule(15, b, Interval(-largest, largest), b.bounds, of_sizes=True) is rule


@pytest.mark.parametrize(("opset", "dtype", "op_type"), [(8, INT64, "Cast"), (9, INT64, "Where"), (15, INT32, "Cast")])
def test_how_a_flag_becomes_a_number(opset, dtype, op_type):
    assert correcting.as_number(Tape(opset), Term(BOOL), dtype).op_type == op_type


@pytest.mark.parametrize(
    ("opset", "divisor", "op_types"),
    [
        (9, (0, 9), ["Less", "Mul"]),
        (9, (-9, 0), ["Greater", "Mul"]),
        (9, (-1, 9), ["Less", ""]),
        (8, (0, 9), ["Less", ""]),
    ],
)
def test_the_shortest_comparison_that_serves(opset, divisor, op_types):
    b = between(*divisor)
    (flag,) = correcting.by_comparing(Tape(opset), Term(INT32), b, b.bounds).amount.inputs
    assert [flag.op_type, flag.inputs[1].op_type] == op_types


def test_a_dividend_that_holds_its_divisor_is_never_negative():
    n, b = between(0, 99), between(0, 99)
    sums = [Tape(15).sum(Linear({n: 1, b: 1}, number), INT32) for number in (-1, -2)]
    assert [lifting.never_negative(a, b) for a in sums] == [True, False]


@pytest.mark.parametrize(("low", "divisor", "lifted_low"), [(-5, 3, 1), (-6, 3, 0), (-5, 1, 0)])
def test_a_dividend_is_lifted_no_further_than_it_must_be(low, divisor, lifted_low):
    op = Tape(15)
    quotient = lifting.floor_by_lifting(op, between(low, 99), op.constant(divisor, INT32)).quotient
    assert quotient.inputs[0].inputs[0].bounds.low == lifted_low


@pytest.mark.parametrize("dtype", [INT32, INT64])
def test_the_zero_that_hides_a_size_is_zero_for_any_divisor(dtype):
    zero = _hidden(Tape(15), DivisionContext(of_sizes=True), Term(dtype), Term(dtype)).inputs[1]
    left = Interval.of_type(dtype).magnitude
    while zero.op_type == "Div":
        zero, left = zero.inputs[0], left // int(zero.inputs[1].array)
    assert left == 0


def test_the_cost_of_a_sum_is_the_nodes_that_it_takes():
    def nodes(term):
        return bool(term.op_type) + sum(map(nodes, term.inputs))

    x, y = between(0, 9), between(0, 9)
    for p, q, number in itertools.product(range(-2, 3), range(-2, 3), (0, 5)):
        total = Linear({x: p, y: q}, number)
        assert total.cost == nodes(Tape(15).sum(total, INT32))


def test_bounds_that_are_tight():
    assert [Interval.of_type(np.dtype(dtype)) for dtype in ("bool", "int8")] == [(0, 1), (-128, 127)]
    assert ROWS["TopKV2"].bounds[1]() == (0, MAX_DIMENSION)
    assert ROWS["RightShift"].bounds[0](Interval(5, 9), Interval(0, 3)) == (0, 9)
    assert intervals.floor_remainder(Interval(-9, 9), Interval(-3, 5)) == (-2, 4)
    assert intervals.floor_remainder(Interval(-9, 9), Interval(-5, -3)) == (-4, 0)
    assert intervals.floor_remainder(Interval(-9, 9), Interval(3, 5)) == (0, 4)
    assert intervals.rounded(Interval(-(2**30), 2**23 - 1)) == (-(2**30) - 128, 2**23 - 1)
