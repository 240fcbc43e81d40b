"""The recipes of float division and of float ranges."""

from __future__ import annotations

from .shaping import count_up_to
from .tape import FLOAT16, FLOAT32, FLOAT64, INT32, Tape, Term, Use

_FLOORED_IN = FLOAT64  # ONNX Runtime 1.14's float32 Floor is wrong for NaN, and from 2**31 up


def truncate_div(op: Tape, use: Use, a: Term, b: Term) -> Term:
    """C's trunc(a / b), with infinities, NaN and signed zeros: the floor of the magnitude, given its sign back."""
    quotient = _rounded_quotient(op, a, b)
    wide = _FLOORED_IN
    negative = op.cast(op("Less", quotient, op.constant(0, a.dtype)), wide)
    sign = op("Sub", op.constant(1, wide), op("Add", negative, negative))
    return op.cast(op("Mul", op("Floor", op("Mul", op.cast(quotient, wide), sign)), sign), a.dtype)


def truncate_mod(op: Tape, use: Use, a: Term, b: Term) -> Term:
    """C's fmod(a, b)."""
    return op("Mod", a, b, fmod=1)


def floor_div(op: Tape, use: Use, a: Term, b: Term) -> Term:
    """floor(a / b), where the quotient is first rounded to a's type: 7 and 0.7 give 10 in float16."""
    return op.cast(op("Floor", op.cast(_rounded_quotient(op, a, b), _FLOORED_IN)), a.dtype)


def floor_mod(op: Tape, use: Use, a: Term, b: Term) -> Term:
    """C's fmod(a, b), which is exact, plus b where the two have opposite signs."""
    remainder, zero = truncate_mod(op, use, a, b), op.constant(0, a.dtype)
    is_positive = b.array is not None and bool((b.array > 0).all())
    opposes = op("Less", remainder if is_positive else op("Mul", remainder, op("Sign", b)), zero)
    return op("Where", opposes, op("Add", remainder, b), remainder)


def arange(op: Tape, use: Use, start: Term, limit: Term, delta: Term) -> Term:
    """start + i * delta, for each i below ceil(|(limit - start) / delta|), all rounded as TensorFlow rounds."""
    steps = op.cast(op("Div", op("Sub", limit, start), delta), FLOAT64)  # older runtimes have Ceil for float32 alone
    length = op("Neg", op("Floor", op("Neg", op("Abs", steps))))
    return op("Add", start, op("Mul", op.cast(count_up_to(op, op.cast(length, INT32)), start.dtype), delta))


def _rounded_quotient(op: Tape, a: Term, b: Term) -> Term:
    """ONNX Runtime computes halves as floats, and would not round a / b to a half."""
    if a.dtype != FLOAT16:
        return op("Div", a, b)
    return op.keep_cast(op.cast(op("Div", op.cast(a, FLOAT32), op.cast(b, FLOAT32)), FLOAT16))
