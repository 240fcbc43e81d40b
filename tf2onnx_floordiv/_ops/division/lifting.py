"""Floor division by one bare Div: the dividend is lifted until it is never negative, so truncating is flooring."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ..._emit import intervals
from ..._emit.intervals import Interval
from ..._emit.tape import Tape
from ..._emit.terms import FLOAT32, INT32, Linear, Term

# OpenVINO divides exactly only below this, so a small dividend must stay small.
_EXACT_EVERYWHERE = 2**24
_MAX_LIFT = 2**16
_MAX_STEPS_OF_UNKNOWN_SIZE = 16
_INTEGER_MIN_OPSET = 12


class Divided(NamedTuple):
    """Both results of a division."""

    quotient: Term
    remainder: Term


class _Rewritten(NamedTuple):
    """a // b = sign * (dividend // b) + offset"""

    dividend: Linear
    sign: int = 1
    offset: Linear = Linear()


def floor_by_lifting(op: Tape, a: Term, b: Term) -> Divided | None:
    """a // b = (a + k*b) / b - k, with the least k that serves. None if there is no such k that is small."""
    dtype, dividend, flip = a.dtype, Linear.of(a), 1
    quotients = intervals.floor_quotient(a.bounds, b.bounds)
    if b.array is not None and Interval.of_type(dtype).low < b.bounds.low and b.bounds.high < 0:
        dividend, b, flip = dividend * -1, op.constant(-b.array, dtype), -1  # a // b = -a // -b
    if b.bounds.low < 0 or b.bounds.high == 0:
        return None
    for rewritten in _rewritings(dividend, Linear.of(b)):
        k = _steps_to_lift(rewritten.dividend, b)
        if k is None:
            continue
        lifted = rewritten.dividend + Linear.of(b) * k if k else rewritten.dividend
        if not (lifted.fits(dtype) and rewritten.offset.fits(dtype)):
            continue
        whole = op("Div", op.sum(lifted, dtype), b)
        whole.known = intervals.floor_quotient(lifted.bounds(positive=b), b.bounds)
        if quotients and not rewritten.offset.factors:  # tighter, since a sum that holds b is divided by that same b
            whole.known = Interval.spanning(end * rewritten.sign + k for end in quotients)
        quotient = (Linear({whole: 1}) - k) * rewritten.sign + rewritten.offset
        remainder = (dividend - _product(op, quotient, b)) * flip
        return Divided(op.sum(quotient, dtype), op.sum(remainder, dtype))
    return None


def floor_by_min_shift(op: Tape, a: Term, b: Term) -> Divided | None:
    """a // b = (a - m*b) / b + m, with m = min(a, 0), for a constant b > 0.

    Four nodes longer than lifting by a constant. But symbolic shape inference reduces this to the very expression
    that it has for the length of a strided convolution, and it cannot broadcast lengths that it spells differently.
    """
    # Min broadcasts from opset 8, and is wrong past 32 bits on ONNX Runtime 1.21 to 1.24.
    if op.opset < 8 or a.bounds.low * b.bounds.high < -_MAX_LIFT or not Interval.of_type(INT32).holds(*a.bounds):
        return None
    ordered = a.dtype if op.opset >= _INTEGER_MIN_OPSET else FLOAT32  # the deficit is small, so a float holds it
    deficit = op.cast(op("Min", op.cast(a, ordered), op.constant(0, ordered)), a.dtype)
    quotient = op("Add", op("Div", op("Sub", a, op("Mul", deficit, b)), b), deficit)
    return Divided(quotient, op("Sub", a, op("Mul", quotient, b)))


def never_negative(a: Term, b: Term) -> bool:
    """Whether a >= 0 wherever b > 0, as in (n + b - 1) // b. A divisor of 0 is an error anyway."""
    return b.bounds.low >= 0 and bool(a.linear or a is b) and Linear.of(a).bounds(positive=b).low >= 0


def _rewritings(a: Linear, b: Linear) -> Iterator[_Rewritten]:
    yield _Rewritten(a)
    # For a dividend with an upper limit: -n // 3 = -((n + 2) // 3).
    yield _Rewritten(b - 1 - a, sign=-1)
    # For one with neither limit, whole multiples of b are taken out: (h - w) // 2 = (h + w) // 2 - w.
    if not b.factors and all(term.bounds.low >= 0 for term in a.factors):
        taken = Linear({term: factor // b.constant for term, factor in a.factors.items() if factor < 0})
        if b.constant <= _MAX_STEPS_OF_UNKNOWN_SIZE:
            yield _Rewritten(a - taken * b.constant, offset=taken)


def _steps_to_lift(a: Linear, b: Term) -> int | None:
    """How often b must be added to a."""
    low, high = a.bounds(positive=b)
    k = max(-(low // max(b.bounds.low, 1)), 0)
    room = max(_MAX_LIFT, _EXACT_EVERYWHERE - high)
    always_allowed = 1 if b.array is not None else _MAX_STEPS_OF_UNKNOWN_SIZE
    return k if k <= always_allowed or k * b.bounds.high <= room else None


def _product(op: Tape, quotient: Linear, b: Term) -> Linear:
    divisor = Linear.of(b)
    if not divisor.factors:
        return quotient * divisor.constant
    products = Linear({op("Mul", term, b): factor for term, factor in quotient.factors.items()})
    return products + divisor * quotient.constant if quotient.constant else products
