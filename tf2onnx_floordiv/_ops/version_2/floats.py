"""The recipes of float division that floors, and of float ranges."""

from __future__ import annotations

from ..floats import floor, rounded_quotient, truncate_mod
from ..shaping import count_up_to
from ..tape import FLOAT64, INT32, NodeContext, Tape, Term


def floor_div(op: Tape, context: NodeContext, a: Term, b: Term) -> Term:
    """floor(a / b), where the quotient is first rounded to a's type: 7 and 0.7 give 10 in float16."""
    return op.cast(floor(op, rounded_quotient(op, a, b)), a.dtype)


def floor_mod(op: Tape, context: NodeContext, a: Term, b: Term) -> Term:
    """C's fmod(a, b), which is exact, plus b where the two have opposite signs."""
    remainder, zero = truncate_mod(op, context, a, b), op.constant(0, a.dtype)
    is_positive = b.array is not None and bool((b.array > 0).all())
    opposes = op("Less", remainder if is_positive else op("Mul", remainder, op("Sign", b)), zero)
    return op("Where", opposes, op("Add", remainder, b), remainder)


def arange(op: Tape, context: NodeContext, start: Term, limit: Term, delta: Term) -> Term:
    """start + i * delta, for each i below ceil(|(limit - start) / delta|), all rounded as TensorFlow rounds."""
    steps = op("Abs", op("Div", op("Sub", limit, start), delta))
    # Older runtimes have Ceil for float32 alone.
    length = op("Neg", op("Floor", op("Neg", steps))) if steps.dtype == FLOAT64 else op("Ceil", steps)
    return op("Add", start, op("Mul", op.cast(count_up_to(op, op.cast(length, INT32)), start.dtype), delta))
