"""The recipes of float division that truncates."""

from __future__ import annotations

from .shaping import clip
from .tape import FLOAT16, FLOAT32, FLOAT64, NodeContext, Tape, Term

_ALL_WHOLE = 2**23  # no float32 from here up has a fraction


def truncate_div(op: Tape, context: NodeContext, a: Term, b: Term) -> Term:
    """C's trunc(a / b), with infinities, NaN and signed zeros: the floor of the magnitude, given its sign back."""
    quotient = rounded_quotient(op, a, b)
    negative = op.cast(op("Less", quotient, op.constant(0, quotient.dtype)), quotient.dtype)
    sign = op("Sub", op.constant(1, quotient.dtype), op("Add", negative, negative))
    return op.cast(op("Mul", floor(op, op("Mul", quotient, sign)), sign), a.dtype)


def truncate_mod(op: Tape, context: NodeContext, a: Term, b: Term) -> Term:
    """C's fmod(a, b)."""
    return op("Mod", a, b, fmod=1)


def floor(op: Tape, x: Term) -> Term:
    """x less its fraction. ONNX Runtime 1.14's float32 Floor is wrong for NaN and from 2**31 up, so it sees neither."""
    if x.dtype == FLOAT64:
        return op("Floor", x)
    small = clip(op, x, -_ALL_WHOLE, _ALL_WHOLE)
    return op("Sub", x, op("Abs", op("Sub", small, op("Floor", small))))  # Abs keeps the sign of a zero


def rounded_quotient(op: Tape, a: Term, b: Term) -> Term:
    """a / b. That of halves is a float32 which holds a half: ONNX Runtime would not round it by itself."""
    if a.dtype != FLOAT16:
        return op("Div", a, b)
    half = op.cast(op("Div", op.cast(a, FLOAT32), op.cast(b, FLOAT32)), FLOAT16)
    return op.cast(op.keep_cast(half), FLOAT32)
