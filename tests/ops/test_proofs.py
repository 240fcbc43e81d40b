"""z3 proves the shipped recipes of integer division."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
import z3
from prover import Prover, divides
from sampling import sampled

from tf2onnx_floordiv._emit.intervals import Interval
from tf2onnx_floordiv._emit.registry import DivisionContext, NodeContext
from tf2onnx_floordiv._emit.tape import Tape
from tf2onnx_floordiv._emit.terms import Linear, Term
from tf2onnx_floordiv._ops import FLOOR_DIV, FLOOR_MOD, OPERATIONS, TRUNCATE_DIV, TRUNCATE_MOD
from tf2onnx_floordiv._ops.division import correcting

FLOOR, TRUNCATE = (FLOOR_DIV, FLOOR_MOD), (TRUNCATE_DIV, TRUNCATE_MOD)
ROUNDINGS = pytest.mark.parametrize("rows", [FLOOR, TRUNCATE], ids=["floor", "truncate"])


def operand(op, dtype, known):
    """`known` is a constant, an interval, or the name of one."""
    if isinstance(known, int):
        return op.constant(known, dtype)
    low, high = Interval.of_type(dtype)
    named = {"any": (low, high), "not negative": (0, high), "positive": (1, high), "negative": (low, -1)}
    named |= {"not positive": (low, 0), "below -1": (low, -2), "from 7": (7, high), "above MIN": (low + 1, high)}
    named |= {"half": (low // 2, high // 2), "half positive": (1, high // 2), "half negative": (low // 2, -2)}
    return Term(dtype, known=Interval(*named.get(known, known)))


def context_with(cast_follows=False, **division):
    return NodeContext(cast_follows=cast_follows, division=DivisionContext(**division))


def check(rows, dtype, dividend, divisor, opset=15, tape=Tape, div_floors=False, floors=None, **context):
    """unsat if quotient and remainder are right for all operands in the intervals, sat for a counterexample."""
    op, dtype = tape(opset), np.dtype(dtype)
    terms = [operand(op, dtype, known) for known in (dividend, divisor)]
    results = [row.recipe(op, context_with(**context), *terms) for row in rows]
    a, b = (z3.Int(name) if term.array is None else z3.IntVal(int(term.array)) for name, term in zip("ab", terms))
    low, proved = Interval.of_type(dtype).low, 0
    for case in itertools.product([a == low, z3.And(low < a, a < 0), a >= 0], [b < -1, b == -1, b > 0]):
        prover = Prover(dict(zip(terms, (a, b))), case, div_floors)
        if prover.is_vacuous():  # outside the intervals
            continue
        quotient, remainder = map(prover, results)
        assert not prover.is_vacuous(), "contradictory facts would prove anything"
        exact = z3.And(divides(a, b, quotient, floors or rows == FLOOR), remainder == a - quotient * b)
        right = z3.If(z3.And(a == low, b == -1), z3.And(quotient == low, remainder == 0), exact)
        if (verdict := prover.counterexample_to(z3.And(right, *prover.safe))) != z3.unsat:
            return verdict
        proved += 1
    assert proved
    return z3.unsat


def test_every_division_of_the_table_is_proved_here():
    assert {row for row in OPERATIONS if row.divides} == {*FLOOR, *TRUNCATE}


OPERANDS = [
    *(("any", divisor) for divisor in ("any", "not negative", "not positive", "negative", "below -1")),
    ("above MIN", "any"),
    ("not negative", "any"),
    ("not negative", "positive"),
    ("not positive", "negative"),
]


@pytest.mark.parametrize(("dividend", "divisor"), OPERANDS)
@pytest.mark.parametrize("dtype", sampled(["int32", "int64"], "int32"))
@ROUNDINGS
def test_signed_recipes(rows, dtype, dividend, divisor):
    for options in ({}, {"opset": 7}, {"may_fuse": True}, {"of_sizes": True}):
        assert check(rows, dtype, dividend, divisor, **options) == z3.unsat, options


@pytest.mark.slow
@pytest.mark.parametrize("divisor", [(-1, 1), (-2, 2), (1, 2), (-2, -1), (0, 3), (-1, 3), (-3, 0), (-3, 1), 2, -2, -1])
def test_either_side_of_each_precondition(divisor):
    for dividend in ("any", (0, 9), (-1, 9), (-9, 0), (-9, 1)):
        assert check(FLOOR, "int32", dividend, divisor) == z3.unsat, dividend


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "uint32", "uint64"])
@ROUNDINGS
def test_unsigned_recipes(rows, dtype):
    for may_fuse in (False, True):
        assert check(rows, dtype, "any", "any", may_fuse=may_fuse) == z3.unsat


@pytest.mark.parametrize("divisor", ["any", "positive", "from 7", "negative"])
@pytest.mark.parametrize("dtype", sampled(["int8", "int16"], "int8"))
def test_widened_recipes(dtype, divisor):
    for rows, cast_follows in itertools.product([FLOOR, TRUNCATE], [False, True]):
        assert check(rows, dtype, "any", divisor, cast_follows=cast_follows) == z3.unsat


@pytest.mark.parametrize("divisor", ["half", "half positive", "half negative"])
def test_floors_hold_where_the_runtimes_div_floors_too(divisor):
    assert check(FLOOR, "int64", "half", divisor, div_floors=True) == z3.unsat


@pytest.mark.parametrize("opset", [7, 9, 12, 15])
@pytest.mark.parametrize("divisor", [7, -7, -1, 2**31, 2**31 + 1, -(2**31), 2**62 - 1, 2**62 + 1, 2**63 - 1, -(2**63)])
def test_int64_constants(divisor, opset):
    assert check(FLOOR, "int64", "any", divisor, opset) == z3.unsat


@pytest.mark.parametrize("divisor", [(1, 2**30 - 1), (1, 2**30), (1, 2**30 + 1), (-(2**30) - 1, -2), (-9, 9), 7, -7])
def test_dividing_again_only_with_room(divisor):
    assert check(FLOOR, "int32", "any", divisor, of_sizes=True) == z3.unsat


SIZE = (0, 2**28)
SUMS = [(1, 0, -3), (1, 0, -4), (-1, 0, 0), (-1, 0, 224), (2, 0, -5), (1, -1, 0), (-2, 1, 5), (7, 0, -1), (-7, 0, 0)]


@pytest.mark.parametrize("divisor", [2, 3, 8, -3, 160, 2**30, "w", "w + 1", (1, 2**31 - 1)])
@pytest.mark.parametrize("dtype", sampled(["int32", "int64"], "int64"))
def test_lifted_sums_of_sizes(dtype, divisor):
    """i*h + j*w + k, for any sizes h and w. Lifting never rounds a negative number, so either Div serves."""
    dtype, lifted = np.dtype(dtype), 0
    for (i, j, k), div_floors in itertools.product(SUMS, (False, True)):
        op = Tape(15)
        h, w = (operand(op, dtype, SIZE) for _ in "hw")
        a = op.sum(Linear({size: factor for size, factor in ((h, i), (w, j)) if factor}, k), dtype)
        b = {"w": w, "w + 1": op.sum(Linear({w: 1}, 1), dtype)}.get(divisor) or operand(op, dtype, divisor)
        results = [row.recipe(op, context_with(of_sizes=True), a, b) for row in FLOOR]
        variables = {term: z3.FreshInt() for term in (h, w, b) if term.array is None and not term.op_type}
        prover = Prover(variables, [], div_floors)
        prover.facts.append(prover(b) != 0)
        x, y, quotient, remainder = map(prover, (a, b, *results))
        assert not prover.is_vacuous()
        assert prover.proves(z3.And(divides(x, y, quotient, True), remainder == x - quotient * y, *prover.safe)), (
            i,
            j,
            k,
        )
        lifted += len(prover.safe) == 1
    assert lifted or (dtype, divisor) == ("int32", (1, 2**31 - 1))


@pytest.mark.parametrize("opset", [7, 11, 12])
@pytest.mark.parametrize("dividend", [(-3, 2**28), (-400, 2**31 - 1), (-(2**28), 9), "any"])
def test_strided_lengths(dividend, opset):
    for dtype, stride in itertools.product(["int32", "int64"], [2, 160]):
        assert check(FLOOR, dtype, dividend, stride, opset, of_sizes=True, is_strided_length=True) == z3.unsat


def swapping(right, wrong):
    class BrokenTape(Tape):
        def __call__(self, op_type, *inputs, **attributes):
            return super().__call__(wrong if op_type == right else op_type, *inputs, **attributes)

    return BrokenTape


@pytest.mark.parametrize(
    ("right", "wrong", "divisor"),
    [("Mul", "Add", "any"), ("Greater", "Less", "below -1"), ("Less", "Greater", "positive"), ("Add", "Sub", 7)],
)
def test_the_proof_fails_with_a_broken_tape(right, wrong, divisor):
    assert check(FLOOR, "int32", "any", divisor, tape=swapping(right, wrong)) == z3.sat


def unguarded(op, use, a, b):
    return correcting.floor_by_correcting(op, correcting.by_comparing, a, b, b.bounds, None).quotient


def shifted_without_room(op, use, a, b):
    """Right over unbounded integers, and wrong only because it wraps."""
    k = op.constant(2**31 // 7 + 1, a.dtype)
    return op("Sub", op("Div", op("Add", a, op("Mul", k, b)), b), k)


@pytest.mark.parametrize(("recipe", "divisor"), [(unguarded, -1), (shifted_without_room, 7), (TRUNCATE_DIV.recipe, 7)])
def test_the_proof_fails_for_a_broken_recipe(recipe, divisor):
    assert check((replace(FLOOR_DIV, recipe=recipe), FLOOR_MOD), "int32", "any", divisor, floors=True) == z3.sat
