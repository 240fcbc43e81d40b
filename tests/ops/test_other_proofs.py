"""z3 proves the recipes of integer comparisons and shifts."""

import operator

import numpy as np
import pytest
import z3
from prover import Prover
from sampling import sampled

from tf2onnx_floordiv._emit.intervals import Interval
from tf2onnx_floordiv._emit.registry import NodeContext
from tf2onnx_floordiv._emit.tape import Tape
from tf2onnx_floordiv._emit.terms import INT64, INTEGERS, Term
from tf2onnx_floordiv._ops import BY_MARK

COMPARISONS = {"Less": operator.lt, "Greater": operator.gt, "LessEqual": operator.le, "GreaterEqual": operator.ge}
X, Y = z3.Ints("x y")


@pytest.mark.parametrize("name", COMPARISONS)
def test_comparisons(name):
    row = BY_MARK[f"Exact{name}"]
    for dtype in set(row.types) & set(INTEGERS):
        a, b = Term(dtype), Term(dtype)
        prover = Prover({a: X, b: Y}, [])
        assert prover.proves(prover(row.recipe(Tape(9), NodeContext(), a, b)) == COMPARISONS[name](X, Y))
        assert not prover.proves(prover(row.recipe(Tape(9), NodeContext(), b, a)) == COMPARISONS[name](X, Y))


@pytest.mark.parametrize("known", [None, Interval(0, 2**24 - 1), Interval(0, 2**24)])
def test_comparisons_in_floats_before_opset_9(known):
    a, b = Term(INT64), Term(INT64, known=known)
    prover = Prover({a: X, b: Y}, [])
    assert prover.proves(prover(BY_MARK["ExactLess"].recipe(Tape(7), NodeContext(), a, b)) == (X < Y))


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
