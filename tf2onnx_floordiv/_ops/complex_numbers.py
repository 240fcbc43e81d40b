"""The recipes of functions of a complex number a + bi. See handlers/passes/complex_ops.py."""

import functools
import math

import numpy as np

from .._emit.registry import NodeContext, recipe
from .._emit.tape import Tape
from .._emit.terms import FLOAT32, FLOAT64, Term
from .functions import sign_bit

_MULTIPLIED = range(2, 9)  # the powers that are cheaper so, and leave a real number real
_of_parts = functools.partial(recipe, types=(FLOAT32, FLOAT64))


@_of_parts("ComplexPair")
def pair(op: Tape, context: NodeContext, a: Term, b: Term) -> list[Term]:
    """Both in the shape to which they broadcast."""
    return [op("Expand", a, op("Shape", b)), op("Expand", b, op("Shape", a))]


@_of_parts("ComplexMagnitude")
def magnitude(op: Tape, context: NodeContext, a: Term, b: Term) -> Term:
    """high * sqrt(1 + (low / high)**2), of the larger part and the smaller. So no square overflows."""
    high, low = (op(extreme, op("Abs", a), op("Abs", b)) for extreme in ("Max", "Min"))
    ratio = op("Div", low, op("Max", high, op.constant(np.finfo(a.dtype).tiny, a.dtype)))
    return op("Mul", high, op("Sqrt", op("Add", op("Mul", ratio, ratio), op.constant(1, a.dtype))))


@_of_parts("ComplexAngle")
def angle(op: Tape, context: NodeContext, a: Term, b: Term) -> Term:
    """atan(|b| / |a|), mirrored by the sign bit of each part. The angle of 0 is 0 before that."""
    zero, one, two, pi = (op.constant(number, a.dtype) for number in (0, 1, 2, math.pi))
    x, y = op("Abs", a), op("Abs", b)
    x = op("Add", x, op.cast(op("Equal", op("Add", x, y), zero), a.dtype))
    turn = op.cast(op("Atan", op.cast(op("Div", y, x), FLOAT32)), a.dtype)
    if a.dtype == FLOAT64:  # for which ONNX Runtime has no Atan: add the small angle that is left
        sine, cosine = op("Sin", turn), _cosine(op, turn)
        across = op("Sub", op("Mul", y, cosine), op("Mul", x, sine))
        turn = op("Add", turn, op("Div", across, op("Add", op("Mul", x, cosine), op("Mul", y, sine))))
    is_left, is_below = (op.cast(sign_bit(op, context, part), a.dtype) for part in (a, b))
    turn = op("Abs", op("Sub", op("Mul", is_left, pi), turn))
    return op("Mul", turn, op("Sub", one, op("Mul", is_below, two)))


@_of_parts("ComplexQuotient")
def quotient(op: Tape, context: NodeContext, a: Term, b: Term, c: Term, d: Term) -> list[Term]:
    """(a + bi)(c - di) / (c * c + d * d), with c and d first divided by the larger, so that no square overflows."""
    larger = op("Max", op("Abs", c), op("Abs", d))
    c, d = op("Div", c, larger), op("Div", d, larger)
    divisor = op("Mul", op("Add", op("Mul", c, c), op("Mul", d, d)), larger)
    products = op("Add", op("Mul", a, c), op("Mul", b, d)), op("Sub", op("Mul", b, c), op("Mul", a, d))
    return [op("Div", product, divisor) for product in products]


@_of_parts("ComplexExponential")
def exponential(op: Tape, context: NodeContext, a: Term, b: Term) -> list[Term]:
    """exp(a) * (cos(b) + i sin(b))."""
    return [op("Mul", op("Exp", a), wave) for wave in (_cosine(op, b), op("Sin", b))]


@_of_parts("ComplexPower")
def power(op: Tape, context: NodeContext, a: Term, b: Term, c: Term, d: Term) -> list[Term]:
    """exp((c + di) * log(a + bi)). A power of 0 is 1 for the exponent 0, 0 for a positive c, and else NaN."""
    if c.array is not None and d.array is not None and c.array.ndim == 0 and not d.array and c.array in _MULTIPLIED:
        x, y = a, b
        for _ in range(int(c.array) - 1):
            x, y = op("Sub", op("Mul", x, a), op("Mul", y, b)), op("Add", op("Mul", x, b), op("Mul", y, a))
        return [x, y]
    zero, one = (op.constant(number, a.dtype) for number in (0, 1))
    size, turn = magnitude(op, context, a, b), angle(op, context, a, b)
    is_zero = op.cast(op("Equal", size, zero), a.dtype)
    log = op("Log", op("Add", size, is_zero))
    exponent = op("Sub", op("Mul", c, log), op("Mul", d, turn)), op("Add", op("Mul", d, log), op("Mul", c, turn))
    has_exponent = op.cast(op("Greater", op("Add", op("Abs", c), op("Abs", d)), zero), a.dtype)
    kept = op("Sub", one, op("Mul", is_zero, has_exponent))
    factor = op("Div", kept, op("Max", kept, op.cast(op("Greater", c, zero), a.dtype)))
    return [op("Mul", part, factor) for part in exponential(op, context, *exponent)]


def _cosine(op: Tape, x: Term) -> Term:
    """For float64, of which older runtimes have only Sin, it is 1 - 2 * sin(x / 2)**2."""
    if x.dtype != FLOAT64:
        return op("Cos", x)
    sine = op("Sin", op("Mul", x, op.constant(0.5, FLOAT64)))
    return op("Sub", op.constant(1, FLOAT64), op("Mul", op("Add", sine, sine), sine))
