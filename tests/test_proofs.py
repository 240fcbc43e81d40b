"""z3 proves the shipped recipes. It works over the integers, with wrap-around spelled out: bit-vectors time out."""

import inspect
import itertools
import sys
import types
from operator import add, eq, gt, lt, mul, sub

import numpy as np
import pytest
import z3

from tf2onnx_floordiv import _recipes

OPERATORS = {"Add": add, "Sub": sub, "Mul": mul, "Less": lt, "Greater": gt, "Equal": eq}


class Z3Emitter:
    """Div truncates, or floors as some runtimes' does. `safe` holds that it never sees MIN / -1 or a zero.

    Each step is simplified by what z3 can already prove of it, which keeps the final question small.
    """

    def __init__(self, facts, div_floors):
        self.facts, self.div_floors, self.safe, self.built = facts, div_floors, [], {}

    def counterexample_to(self, claim):
        solver = z3.SimpleSolver()
        solver.set(rlimit=2_000_000)
        return solver.check(*self.facts, z3.Not(claim))

    def proves(self, claim):
        return self.counterexample_to(claim) == z3.unsat

    def constant(self, value, dtype):
        return z3.BoolVal(bool(value)) if dtype.kind == "b" else z3.IntVal(value), dtype

    def cast(self, value, dtype):
        term, source = value
        if source == dtype:
            return value
        if source.kind == "b":
            return z3.simplify(z3.If(term, 1, 0)), dtype
        if dtype == np.float32:
            # Exact up to 2**24. Beyond that, all that the proof may use is that it stays beyond.
            rounded, limit = z3.FreshInt(), 2**24
            below = z3.If(term < -limit, rounded <= -limit, rounded == term)
            self.facts.append(z3.If(term > limit, rounded >= limit, below))
            return rounded, dtype
        return self.wrap(term, dtype), dtype

    def unfolded(self, value):
        return value

    def wrap(self, term, dtype):
        low, high = limits(dtype)
        if self.proves(z3.And(low <= term, term <= high)):
            return z3.simplify(term)
        wrapped = z3.FreshInt()
        self.facts += [low <= wrapped, wrapped <= high, wrapped == term + z3.FreshInt() * (high - low + 1)]
        return wrapped

    def __call__(self, op_type, left, right):
        key = op_type, left[0].get_id(), right[0].get_id()
        if key not in self.built:
            self.built[key] = self.build(op_type, left, right), left, right  # an id is reused once its term is freed
        return self.built[key][0]

    def build(self, op_type, left, right):
        (x, dtype), (y, other) = left, right
        assert dtype == other
        if op_type == "Div":
            quotient = z3.FreshInt()
            self.facts.append(z3.Implies(y != 0, divides(x, y, quotient, self.div_floors)))
            self.safe.append(z3.And(y != 0, z3.Not(z3.And(x == limits(dtype)[0], y == -1))))
            return quotient, dtype
        term = OPERATORS[op_type](x, y)
        if not z3.is_bool(term):
            return self.wrap(term, dtype), dtype
        decided = z3.BoolVal(True) if self.proves(term) else z3.BoolVal(False) if self.proves(z3.Not(term)) else term
        return decided, np.dtype(bool)


def limits(dtype):
    return int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)


def divides(a, b, quotient, floors):
    """The definition: the remainder is smaller than b, with b's sign for a floor and a's for a truncation."""
    remainder, size = a - quotient * b, z3.If(b < 0, -b, b)
    positive = b > 0 if floors else a >= 0
    return z3.If(positive, z3.And(remainder >= 0, remainder < size), z3.And(remainder <= 0, remainder > -size))


def check(recipes, rounding, dtype, dividend, divisor, opset=15, div_floors=False, **flags):
    """unsat if quotient and remainder are right for all operands in the intervals, sat for a counterexample."""
    dtype = np.dtype(dtype)
    low, high = limits(dtype)
    intervals = {"any": (low, high), "not negative": (0, high), "positive": (1, high), "negative": (low, -1)}
    intervals |= {"not positive": (low, 0), "below -1": (low, -2), "unit": (-1, 1), "from 7": (7, high)}
    intervals |= {"half": (low // 2, high // 2), "half positive": (1, high // 2), "half negative": (low // 2, -2)}
    dividend, divisor = (recipes.Interval(*intervals[name]) for name in (dividend, divisor))
    a, b = z3.Ints("a b")
    given = [dividend.low <= a, a <= dividend.high, divisor.low <= b, b <= divisor.high]
    for case in itertools.product([a == low, z3.And(low < a, a < 0), a >= 0], [b < -1, b == -1, b > 0]):
        op = Z3Emitter([*given, *case], div_floors)
        if op.proves(z3.BoolVal(False)):  # outside the intervals
            continue
        recipe = recipes.IntegerDivision(op, dtype, opset, dividend, divisor, **flags)
        kinds = recipes.Kind[f"{rounding}_DIV"], recipes.Kind[f"{rounding}_MOD"]
        (quotient, _), (remainder, _) = (recipe.emit(kind, (a, dtype), (b, dtype)) for kind in kinds)
        assert not op.proves(z3.BoolVal(False)), "contradictory facts would prove anything"
        exact = z3.And(divides(a, b, quotient, rounding == "FLOOR"), remainder == a - quotient * b)
        right = z3.If(z3.And(a == low, b == -1), z3.And(quotient == low, remainder == 0), exact)
        if (verdict := op.counterexample_to(z3.And(right, *op.safe))) != z3.unsat:
            return verdict
    return z3.unsat


ROUNDINGS = ["FLOOR", "TRUNCATE"]
OPERANDS = [
    ("any", "any"),
    ("any", "not negative"),
    ("any", "negative"),
    ("any", "below -1"),
    ("any", "unit"),
    ("not negative", "any"),
    ("not negative", "positive"),
    ("not positive", "negative"),
]


@pytest.mark.parametrize(("dividend", "divisor"), OPERANDS)
@pytest.mark.parametrize("dtype", ["int32", "int64"])
@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_signed_recipes(rounding, dtype, dividend, divisor):
    for options in ({}, {"opset": 7}, {"hide_dividend": True}):
        assert check(_recipes, rounding, dtype, dividend, divisor, **options) == z3.unsat, options


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "uint32", "uint64"])
@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_unsigned_recipes(rounding, dtype):
    assert check(_recipes, rounding, dtype, "any", "any") == z3.unsat


@pytest.mark.parametrize("divisor", ["any", "positive", "from 7", "negative"])
@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_widened_recipes(dtype, divisor):
    for rounding, cast_follows in itertools.product(ROUNDINGS, [False, True]):
        assert check(_recipes, rounding, dtype, "any", divisor, cast_follows=cast_follows) == z3.unsat


@pytest.mark.parametrize("divisor", ["half", "half positive", "half negative"])
def test_floors_hold_where_the_runtimes_div_floors_too(divisor):
    assert check(_recipes, "FLOOR", "int64", "half", divisor, div_floors=True) == z3.unsat


@pytest.mark.parametrize(
    ("right", "broken", "divisor"),
    [
        ("self.divisor.holds(-1)", "False", "any"),
        ('op("Sub", self._number(1), two)', "None", "any"),
        ("op.cast(negative, ordered)", "zero", "any"),
        ('op("Mul", step, b)', "step", "positive"),
        ('"Less" if self.divisor.low >= 0 else "Greater"', '"Less"', "below -1"),
        # Right over unbounded integers, and wrong only because it wraps.
        ("elif self._work != self.dtype and ", "elif ", "from 7"),
    ],
)
def test_the_proof_fails_for_a_broken_recipe(right, broken, divisor, monkeypatch):
    source = inspect.getsource(_recipes)
    assert source.count(right) == 1
    mutant = types.ModuleType("tf2onnx_floordiv._mutant")
    mutant.__package__ = "tf2onnx_floordiv"
    monkeypatch.setitem(sys.modules, mutant.__name__, mutant)
    exec(source.replace(right, broken), vars(mutant))
    assert check(mutant, "FLOOR", "int32", "any", divisor) == z3.sat
