"""Runs a recipe's terms in z3. It works over the integers, with wrap-around spelled out: bit-vectors time out."""

from operator import add, eq, gt, lt, mul, sub

import numpy as np
import z3

from tf2onnx_floordiv._emit.intervals import Interval
from tf2onnx_floordiv._emit.tape import UNFOLDED

EXACT_FLOATS = 2**24
OPERATORS = {"Add": add, "Sub": sub, "Mul": mul, "Less": lt, "Greater": gt, "Equal": eq, "Xor": z3.Xor, "Not": z3.Not}
OPERATORS |= {"Min": lambda x, y: z3.If(x < y, x, y), "Max": lambda x, y: z3.If(x > y, x, y)}
OPERATORS["Clip"] = lambda x, low, high: z3.If(x < low, low, z3.If(x > high, high, x))


def divides(a, b, quotient, floors):
    """The definition: the remainder is smaller than b, with b's sign for a floor and a's for a truncation."""
    remainder, size = a - quotient * b, z3.If(b < 0, -b, b)
    positive = b > 0 if floors else a >= 0
    return z3.If(positive, z3.And(remainder >= 0, remainder < size), z3.And(remainder <= 0, remainder > -size))


def within(number, interval):
    return z3.And(interval[0] <= number, number <= interval[1])


class Prover:
    """Div truncates, or floors as some runtimes' does. `safe` holds that it never sees MIN / -1 or a zero.

    Each step is simplified by what z3 can already prove of it, which keeps the final question small.
    """

    def __init__(self, operands, facts, div_floors=False):
        self.values, self.div_floors, self.safe = dict(operands), div_floors, []
        self.facts = [*facts, *(within(number, term.bounds) for term, number in operands.items())]

    def counterexample_to(self, claim):
        solver = z3.SimpleSolver()
        solver.set(rlimit=2_000_000)
        return solver.check(*self.facts, z3.Not(claim))

    def proves(self, claim):
        return self.counterexample_to(claim) == z3.unsat

    def is_vacuous(self):
        return self.proves(z3.BoolVal(False))

    def __call__(self, term):
        if term not in self.values:
            self.values[term] = self.evaluate(term)
        return self.values[term]

    def evaluate(self, term):
        if term.array is not None:
            if term.array.ndim:  # a table for Gather
                return term.array.tolist()
            return z3.BoolVal(bool(term.array)) if term.dtype.kind == "b" else z3.IntVal(int(term.array))
        inputs = [self(x) for x in term.inputs]
        if term.op_type == UNFOLDED:
            return inputs[0]
        if term.op_type == "Cast":
            return self.cast(inputs[0], term.dtype)
        if term.op_type == "Where":
            return z3.simplify(z3.If(*inputs))
        if term.op_type == "Gather":
            return z3.IntVal(inputs[0][self.only_value(inputs[1])])
        if term.op_type == "BitShift":
            power = 2 ** self.only_value(inputs[1])
            return (
                self.wrap(inputs[0] * power, term.dtype)
                if term.attributes["direction"] == "LEFT"
                else inputs[0] / power
            )
        assert len({x.dtype for x in term.inputs}) == 1
        if term.op_type == "Div":
            return self.divide(*inputs, term.dtype)
        value = OPERATORS[term.op_type](*inputs)
        if z3.is_bool(value):
            return self.decide(value)
        return self.rounded(value) if term.dtype == np.float32 else self.wrap(value, term.dtype)

    def only_value(self, number):
        """Of an index or a count, which the facts must decide."""
        solver = z3.SimpleSolver()
        assert solver.check(*self.facts) == z3.sat
        value = solver.model().eval(number, model_completion=True).as_long()
        assert value >= 0
        assert self.proves(number == value)
        return value

    def cast(self, value, dtype):
        if z3.is_bool(value):
            return z3.simplify(z3.If(value, 1, 0))
        if dtype == np.float64:
            assert self.proves(within(value, (-(2**53), 2**53)))
            return value
        return self.rounded(value) if dtype == np.float32 else self.wrap(value, dtype)

    def rounded(self, value):
        """A float32 is exact up to 2**24. Beyond that, all that the proof may use is that it stays beyond."""
        rounded = z3.FreshInt()
        below = z3.If(value < -EXACT_FLOATS, rounded <= -EXACT_FLOATS, rounded == value)
        self.facts.append(z3.If(value > EXACT_FLOATS, rounded >= EXACT_FLOATS, below))
        return rounded

    def divide(self, a, b, dtype):
        quotient = z3.FreshInt()
        self.facts.append(z3.Implies(b != 0, divides(a, b, quotient, self.div_floors)))
        self.safe.append(z3.And(b != 0, z3.Not(z3.And(a == Interval.of_type(dtype).low, b == -1))))
        return quotient

    def decide(self, claim):
        return z3.BoolVal(True) if self.proves(claim) else z3.BoolVal(False) if self.proves(z3.Not(claim)) else claim

    def wrap(self, value, dtype):
        low, high = Interval.of_type(dtype)
        if self.proves(within(value, (low, high))):
            return z3.simplify(value)
        wrapped = z3.FreshInt()
        self.facts += [within(wrapped, (low, high)), wrapped == value + z3.FreshInt() * (high - low + 1)]
        return wrapped
