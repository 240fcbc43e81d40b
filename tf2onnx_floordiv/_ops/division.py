"""The recipes of integer division. docs/recipes.md says why each step holds."""

from __future__ import annotations

from typing import NamedTuple

from .intervals import Interval
from .tape import BOOL, FLOAT32, INT32, DType, Tape, Term, Use

INTEGER_LESS_OPSET = 9


class Divided(NamedTuple):
    quotient: Term
    remainder: Term


def floor_div(op: Tape, use: Use, a: Term, b: Term) -> Term:
    """a // b: -7 and 3 give -3."""
    return _divide(op, use, a, b, floors=True).quotient


def floor_mod(op: Tape, use: Use, a: Term, b: Term) -> Term:
    """a % b, which has b's sign: -7 and 3 give 2."""
    return _divide(op, use, a, b, floors=True).remainder


def truncate_div(op: Tape, use: Use, a: Term, b: Term) -> Term:
    """C's quotient: -7 and 3 give -2."""
    return _divide(op, use, a, b, floors=False).quotient


def truncate_mod(op: Tape, use: Use, a: Term, b: Term) -> Term:
    """C's remainder, which has a's sign: -7 and 3 give -1."""
    return _divide(op, use, a, b, floors=False).remainder


def floor_is_truncation(a: Interval, b: Interval) -> bool:
    """Whether a / b is never a negative fraction."""
    return (a.low >= 0 and b.low >= 0) or (a.high <= 0 and b.high <= 0) or b.magnitude <= 1


def may_overflow(a: Interval, b: Interval, dtype: DType) -> bool:
    """Whether MIN / -1 can occur, which kills the process in ONNX Runtime."""
    return a.holds(Interval.of_type(dtype).low) and b.holds(-1)


def _divide(op: Tape, use: Use, a: Term, b: Term, floors: bool) -> Divided:
    dtype, dividend, divisor = a.dtype, a.bounds, b.bounds
    work = INT32 if dtype.itemsize < 4 else dtype  # narrower arithmetic needs opset 14 and ONNX Runtime 1.21
    a, b, sign = op.cast(a, work), op.cast(b, work), None
    if may_overflow(dividend, divisor, work):
        b, sign = without_minus_one(op, b)
    if use.hide_dividend:
        a, sign = hidden(op, a, b) if sign is None else op("Mul", a, sign), None

    if not floors or floor_is_truncation(dividend, divisor):
        quotient, remainder = _truncate(op, a, b)
        quotient = _signed(op, quotient, sign)
    elif work != dtype and not divisor.holds(0):
        quotient, remainder = _floor_by_shifting(op, a, b, dividend, divisor)
    else:
        quotient, remainder = floor_by_correcting(op, a, b, divisor, sign)

    if use.cast_follows and work != dtype and may_overflow(dividend, divisor, dtype):
        quotient = _wrapped(op, quotient, dtype)
    return Divided(op.cast(quotient, dtype), op.cast(remainder, dtype))


def without_minus_one(op: Tape, b: Term) -> tuple[Term, Term]:
    """The divisor with 1 in place of -1, and the sign that the quotient is then owed. A zero stays zero."""
    is_minus_one = op.cast(op("Equal", b, op.constant(-1, b.dtype)), b.dtype)
    two = op("Add", is_minus_one, is_minus_one)
    return op("Add", b, two), op("Sub", op.constant(1, b.dtype), two)


def hidden(op: Tape, a: Term, b: Term) -> Term:
    """a, times ones of b's shape. To an optimizer that is neither a constant nor a Transpose."""
    return op("Mul", a, op.cast(op("Equal", op.unfolded(b), b), b.dtype))


def _signed(op: Tape, quotient: Term, sign: Term | None) -> Term:
    return quotient if sign is None else op("Mul", quotient, sign)


def _wrapped(op: Tape, quotient: Term, narrow: DType) -> Term:
    """Turn the 128 of a widened int8 -128 // -1 into -128."""
    limit, work = -Interval.of_type(narrow).low, quotient.dtype
    overflowed = op.cast(op("Equal", quotient, op.constant(limit, work)), work)
    return op("Sub", quotient, op("Mul", overflowed, op.constant(2 * limit, work)))


def _truncate(op: Tape, a: Term, b: Term) -> Divided:
    quotient = op("Div", a, b)
    return Divided(quotient, op("Sub", a, op("Mul", quotient, b)))


def _floor_by_shifting(op: Tape, a: Term, b: Term, dividend: Interval, divisor: Interval) -> Divided:
    """a // b = (a + k*b) / b - k, with k so large that nothing negative is rounded. Needs spare bits."""
    smallest_divisor = min(abs(divisor.low), abs(divisor.high))
    k = op.constant(dividend.magnitude // smallest_divisor + 1, a.dtype)
    quotient, remainder = _truncate(op, op("Add", a, op("Mul", k, b)), b)
    return Divided(op("Sub", quotient, k), remainder)


def floor_by_correcting(op: Tape, a: Term, b: Term, divisor: Interval, sign: Term | None) -> Divided:
    """Step down by one where the remainder's sign is opposite to b's: -7 and 3 give -2 - 1, and -1 + 3."""
    quotient, remainder = _truncate(op, a, b)
    step = op.cast(_opposes_divisor(op, a, b, divisor), a.dtype)
    return Divided(op("Sub", _signed(op, quotient, sign), step), op("Add", remainder, op("Mul", step, b)))


def _opposes_divisor(op: Tape, a: Term, b: Term, divisor: Interval) -> Term:
    quotient, remainder = _truncate(op, a, b)
    ordered = a.dtype if op.opset >= INTEGER_LESS_OPSET else FLOAT32  # a float keeps the order against 0 and 1
    remainder, zero = op.cast(remainder, ordered), op.constant(0, ordered)
    if divisor.low >= 0 or divisor.high <= 0:
        compare = "Less" if divisor.low >= 0 else "Greater"
        return op(compare, a, op("Mul", quotient, b)) if ordered == a.dtype else op(compare, remainder, zero)
    # r < 0 for a positive b, and not r < 1 for a negative one. Boolean steps cost almost nothing.
    negative = op("Less", op.cast(b, ordered), zero)
    positive = op("Equal", negative, op.constant(0, BOOL))
    return op("Equal", op("Less", remainder, op.cast(negative, ordered)), positive)
