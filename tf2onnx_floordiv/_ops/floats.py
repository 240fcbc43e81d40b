"""The recipes of float division that truncates."""

from __future__ import annotations

from .tape import FLOAT16, FLOAT32, FLOAT64, NodeContext, Tape, Term

_FLOORED_IN = FLOAT64  # ONNX Runtime 1.14's float32 Floor is wrong for NaN, and from 2**31 up


def truncate_div(op: Tape, context: NodeContext, a: Term, b: Term) -> Term:
    """C's trunc(a / b), with infinities, NaN and signed zeros: the floor of the magnitude, given its sign back."""
    quotient = _rounded_quotient(op, a, b)
    wide = _FLOORED_IN
    negative = op.cast(op("Less", quotient, op.constant(0, a.dtype)), wide)
    sign = op("Sub", op.constant(1, wide), op("Add", negative, negative))
    return op.cast(op("Mul", op("Floor", op("Mul", op.cast(quotient, wide), sign)), sign), a.dtype)


def truncate_mod(op: Tape, context: NodeContext, a: Term, b: Term) -> Term:
    """C's fmod(a, b)."""
    return op("Mod", a, b, fmod=1)


def _rounded_quotient(op: Tape, a: Term, b: Term) -> Term:
    """ONNX Runtime computes halves as floats, and would not round a / b to a half."""
    if a.dtype != FLOAT16:
        return op("Div", a, b)
    return op.keep_cast(op.cast(op("Div", op.cast(a, FLOAT32), op.cast(b, FLOAT32)), FLOAT16))
