"""Where each precondition ends, and which form is then chosen. The proofs show only that a form is right."""

import itertools

import numpy as np
import pytest

from tf2onnx_floordiv._ops import correcting, intervals, lifting
from tf2onnx_floordiv._ops.division import Hazard, hazards, hidden
from tf2onnx_floordiv._ops.intervals import MAX_DIMENSION, Interval
from tf2onnx_floordiv._ops.linear import Linear
from tf2onnx_floordiv._ops.table import OPERATIONS
from tf2onnx_floordiv._ops.tape import BOOL, INT32, INT64, NodeContext, Tape, Term

ROWS = {row.name: row for row in OPERATIONS}
WHOLE = 2**24


def between(low, high, dtype="int32"):
    return Term(np.dtype(dtype), known=Interval(low, high))


def anything(dtype):
    return Term(np.dtype(dtype))


def constant(value, dtype="int32"):
    return Tape(15).constant(value, np.dtype(dtype))


def cast_to(dtype):
    return NodeContext(result_types=[np.dtype(dtype)], cast_follows=True)


def one_hot(indices, dtype="float32", rank=1):
    return "OneHot", NodeContext(ranks=[rank]), indices, constant(5), constant(1, dtype), constant(0, dtype)


# Pairs: the last case in which stock is right, and the first in which it may not be.
EDGES = [
    [("Less", NodeContext(), anything("int64"), between(0, n)) for n in (WHOLE - 1, WHOLE)],
    [("Greater", NodeContext(), between(-n, 0), anything("int32")) for n in (WHOLE - 1, WHOLE)],
    [("TopKV2", NodeContext(), between(0, n), constant(1)) for n in (WHOLE, WHOLE + 1)],
    [("TopKV2", NodeContext(), between(-n, 0), constant(1)) for n in (WHOLE, WHOLE + 1)],
    [("Cast", cast_to("float32"), between(0, n)) for n in (WHOLE, WHOLE + 1)],
    [("Cast", cast_to("float16"), between(-n, 0)) for n in (2048, 2049)],
    [("Cast", cast_to("int8"), between(0, n)) for n in (127, 128)],
    [("Cast", cast_to(dtype), anything("float32")) for dtype in ("float32", "float16")],
    [("Cast", cast_to(dtype), anything("float32")) for dtype in ("bool", "int64")],
    [("LeftShift", NodeContext(), anything("int32"), between(0, n)) for n in (31, 32)],
    [("LeftShift", NodeContext(), anything("int32"), between(n, 3)) for n in (0, -1)],
    [("LeftShift", NodeContext(cast_follows=True), anything(dtype), between(0, 3)) for dtype in ("uint8", "int8")],
    [("LeftShift", NodeContext(), anything(dtype), between(0, 3)) for dtype in ("int16", "uint16")],
    [("RightShift", NodeContext(), between(n, 9, "int8"), between(0, 3)) for n in (0, -1)],
    [("RightShift", NodeContext(), anything(dtype), between(0, 3)) for dtype in ("int32", "int64")],
    [one_hot(between(n, 99)) for n in (0, -1)],
    [one_hot(between(0, n), "int32") for n in (4, 5)],
    [one_hot(between(0, 4), "int32", rank) for rank in (1, 2)],
    [one_hot(between(0, 4, dtype)) for dtype in ("int64", "uint8")],
    [("SelectV2", NodeContext(), anything("bool"), constant(1, "f4"), constant(x, "f4")) for x in (0, np.inf)],
    [("ScatterNd", NodeContext(), constant([[[0, 1], [1, 0], [1, n]]])) for n in (1, 0)],
]


@pytest.mark.parametrize(("right", "wrong"), EDGES, ids=[pair[0][0] for pair in EDGES])
def test_where_stock_stops_being_right(right, wrong):
    assert [bool(ROWS[name].stock_is_right(Tape(15), *rest)) for name, *rest in (right, wrong)] == [True, False]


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


@pytest.mark.parametrize(("opset", "dtype", "op_type"), [(8, INT64, "Cast"), (9, INT64, "Where"), (15, INT32, "Cast")])
def test_how_a_flag_becomes_a_number(opset, dtype, op_type):
    assert correcting.as_number(Tape(opset), Term(BOOL), dtype).op_type == op_type


def test_the_tape_refuses_an_operator_whose_result_type_it_does_not_know():
    with pytest.raises(TypeError, match="type of IsNaN's result"):
        Tape(15)("IsNaN", Term(INT32))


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
    sums = [Linear({n: 1, b: 1}, number).build(Tape(15), INT32) for number in (-1, -2)]
    assert [lifting.never_negative(a, b) for a in sums] == [True, False]


@pytest.mark.parametrize(("low", "divisor", "lifted_low"), [(-5, 3, 1), (-6, 3, 0), (-5, 1, 0)])
def test_a_dividend_is_lifted_no_further_than_it_must_be(low, divisor, lifted_low):
    op = Tape(15)
    quotient = lifting.floor_by_lifting(op, between(low, 99), op.constant(divisor, INT32)).quotient
    assert quotient.inputs[0].inputs[0].bounds.low == lifted_low


@pytest.mark.parametrize("dtype", [INT32, INT64])
def test_the_zero_that_hides_a_size_is_zero_for_any_divisor(dtype):
    zero = hidden(Tape(15), NodeContext(of_sizes=True), Term(dtype), Term(dtype)).inputs[1]
    left = Interval.of_type(dtype).magnitude
    while zero.op_type == "Div":
        zero, left = zero.inputs[0], left // int(zero.inputs[1].array)
    assert left == 0


def test_from_opset_12_stock_compares_or_equal_natively():
    operands = NodeContext(), anything("int64"), anything("int64")
    assert [ROWS["LessEqual"].stock_is_right(Tape(opset), *operands) for opset in (11, 12)] == [False, True]


def test_the_cost_of_a_sum_is_the_nodes_that_it_takes():
    def nodes(term):
        return bool(term.op_type) + sum(map(nodes, term.inputs))

    x, y = between(0, 9), between(0, 9)
    for p, q, number in itertools.product(range(-2, 3), range(-2, 3), (0, 5)):
        total = Linear({x: p, y: q}, number)
        assert total.cost == nodes(total.build(Tape(15), INT32))


def test_bounds_that_are_tight():
    assert [Interval.of_type(np.dtype(dtype)) for dtype in ("bool", "int8")] == [(0, 1), (-128, 127)]
    assert ROWS["TopKV2"].bounds[1]() == (0, MAX_DIMENSION)
    assert ROWS["RightShift"].bounds[0](Interval(5, 9), Interval(0, 3)) == (0, 9)
    assert intervals.floor_remainder(Interval(-9, 9), Interval(-3, 5)) == (-2, 4)
    assert intervals.floor_remainder(Interval(-9, 9), Interval(-5, -3)) == (-4, 0)
    assert intervals.floor_remainder(Interval(-9, 9), Interval(3, 5)) == (0, 4)
    assert intervals.rounded(Interval(-(2**30), 2**23 - 1)) == (-(2**30) - 128, 2**23 - 1)
