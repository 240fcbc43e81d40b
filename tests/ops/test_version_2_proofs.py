"""z3 proves the element-wise integer recipes of version 2, and the conditions under which stock's nodes stay."""

import operator

import numpy as np
import pytest
import z3
from prover import Prover
from sampling import sampled

from tf2onnx_floordiv._ops.intervals import Interval
from tf2onnx_floordiv._ops.operation import INTEGERS
from tf2onnx_floordiv._ops.table import BY_MARK
from tf2onnx_floordiv._ops.tape import FLOAT32, INT32, INT64, NodeContext, Tape, Term

COMPARISONS = {"Less": operator.lt, "Greater": operator.gt, "LessEqual": operator.le, "GreaterEqual": operator.ge}
X, Y = z3.Ints("x y")


@pytest.mark.parametrize("name", COMPARISONS)
def test_comparisons(name):
    row = BY_MARK[f"Exact{name}"]
    for dtype in row.types:
        a, b = Term(dtype), Term(dtype)
        prover = Prover({a: X, b: Y}, [])
        assert prover.proves(prover(row.recipe(Tape(9), NodeContext(), a, b)) == COMPARISONS[name](X, Y))
        assert not prover.proves(prover(row.recipe(Tape(9), NodeContext(), b, a)) == COMPARISONS[name](X, Y))


@pytest.mark.parametrize("limit", [2**24 - 1, 2**24])
def test_stocks_comparison_stays_exactly_where_it_is_right(limit):
    op, a, b = Tape(9), Term(INT64), Term(INT64, known=Interval(-limit, limit))
    prover = Prover({a: X, b: Y}, [])
    stock = [prover(op(name, op.cast(a, FLOAT32), op.cast(b, FLOAT32))) for name in ("Less", "Greater")]
    is_right = prover.proves(z3.And(stock[0] == (X < Y), stock[1] == (X > Y)))
    assert BY_MARK["ExactLess"].stock_is_right(op, NodeContext(), a, b) == is_right


@pytest.mark.parametrize("dtype", sampled(INTEGERS, np.dtype("int8"), np.dtype("uint8")), ids=str)
def test_shifts(dtype):
    op, x, count, bits = Tape(15), Term(dtype), Term(dtype), 8 * dtype.itemsize
    left, right = (BY_MARK[f"Exact{side}Shift"].recipe(op, NodeContext(), x, count) for side in ("Left", "Right"))
    for held in range(bits):
        given = Y <= 0 if held == 0 else held <= Y if held == bits - 1 else held == Y
        prover = Prover({x: X, count: Y}, [given])
        claims = [(prover(left) - X * 2**held) % 2**bits == 0, prover(right) == X / 2**held]  # z3's / floors here
        assert not prover.is_vacuous()
        assert all(map(prover.proves, claims + prover.safe)), held


@pytest.mark.parametrize("dtype", [INT32, INT64, np.dtype("uint8")], ids=str)
def test_one_hot_sees_no_negative_index_and_the_same_class(dtype):
    op, indices, depth = Tape(9), Term(dtype), Term(INT32, known=Interval(0, 2**31 - 1))
    values = (op.constant(value, FLOAT32) for value in (1, 0))
    rows = BY_MARK["ExactOneHot"].recipe(op, NodeContext({"axis": -1}, [1, 0, 0, 0]), indices, depth, *values)
    prover = Prover({indices: X, depth: Y}, [])
    seen = prover(rows.inputs[0])
    assert prover.proves(z3.If(z3.And(X >= 0, X < Y), seen == X, seen >= Y))
