"""Floor division of any operands: truncate, then step down by one where that rounded up.

With q = a / b and r = a - q*b, that is where r is not zero and has the opposite sign to b. There are several ways
to find this step, because the tools that take an export each lack something. docs/runtimes.md lists what.
"""

from __future__ import annotations

from typing import Callable, NamedTuple

from ..._emit.intervals import Interval
from ..._emit.tape import Tape
from ..._emit.terms import FLOAT32, INT32, INT64, DType, Term
from .lifting import Divided

INTEGER_LESS_OPSET = WHERE_OPSET = 9
INTEGER_CLIP_OPSET = 12
_MAX_CLIPPED = 2**31  # int64 Clip is wrong past 32 bits on ONNX Runtime 1.21 to 1.24


class Step(NamedTuple):
    """The floor is `op_type(q, amount)`."""

    op_type: str
    amount: Term


StepRule = Callable[[Tape, Term, Term, Interval], Step]


def truncate(op: Tape, a: Term, b: Term) -> Divided:
    quotient = op("Div", a, b)
    return Divided(quotient, op("Sub", a, op("Mul", quotient, b)))


def signed(op: Tape, quotient: Term, sign: Term | None) -> Term:
    return quotient if sign is None else op("Mul", quotient, sign)


def floor_by_correcting(op: Tape, rule: StepRule, a: Term, b: Term, divisor: Interval, sign: Term | None) -> Divided:
    """-7 and 3 give -2 - 1, and -1 + 3."""
    quotient, remainder = truncate(op, a, b)
    op_type, amount = rule(op, a, b, divisor)
    inverse = "Add" if op_type == "Sub" else "Sub"
    return Divided(op(op_type, signed(op, quotient, sign), amount), op(inverse, remainder, op("Mul", amount, b)))


def choose_rule(opset: int, b: Term, dividend: Interval, divisor: Interval, of_sizes: bool) -> StepRule:
    """The fastest rule that every tool takes."""
    largest_remainder = min(dividend.magnitude, divisor.magnitude)
    has_room = largest_remainder + divisor.magnitude <= Interval.of_type(b.dtype).high
    if of_sizes:  # symbolic shape inference follows a size through arithmetic, but through no comparison
        return by_dividing_again if has_room else by_dividing_halves
    if b.dtype != INT64:
        return by_comparing
    # tract cannot cast a comparison to int64.
    if opset >= INTEGER_CLIP_OPSET and has_one_sign(divisor) and divisor.magnitude <= _MAX_CLIPPED:
        return by_clipping
    if opset < WHERE_OPSET and has_room and b.array is not None:
        return by_dividing_again
    return by_comparing if has_one_sign(divisor) or b.array is not None else by_xor


def by_comparing(op: Tape, a: Term, b: Term, divisor: Interval) -> Step:
    """The step is a < q*b for a positive b, a > q*b for a negative one, and r * sign(b) < 0 for any."""
    quotient, remainder = truncate(op, a, b)
    is_direct = op.opset >= INTEGER_LESS_OPSET
    if not has_one_sign(divisor):
        factors = (remainder, _sign(op, b)) if is_direct else (op.cast(remainder, FLOAT32), op.cast(b, FLOAT32))
        rounded_up = _against_zero(op, "Less", op("Mul", *factors))
    else:
        compare = "Less" if divisor.low >= 0 else "Greater"
        rounded_up = op(compare, a, op("Mul", quotient, b)) if is_direct else _against_zero(op, compare, remainder)
    return Step("Sub", as_number(op, rounded_up, b.dtype))


def by_xor(op: Tape, a: Term, b: Term, divisor: Interval) -> Step:
    """The step is r < 0 for a positive b, and not r < 1 for a negative one.

    The fastest for int64, which WebGPU leaves to the CPU anyway. It has no Xor.
    """
    negative, ordered = _against_zero(op, "Less", b), _ordered_type(op, a)
    below = op("Less", op.cast(truncate(op, a, b).remainder, ordered), op.cast(negative, ordered))
    return Step("Sub", op.cast(op("Xor", below, negative), a.dtype))


def by_clipping(op: Tape, a: Term, b: Term, divisor: Interval) -> Step:
    """For a positive b, r clipped to -1..0 is added. For a negative one, r clipped to 0..1 is subtracted."""
    op_type, ends = ("Add", (-1, 0)) if divisor.low >= 0 else ("Sub", (0, 1))
    return Step(op_type, op("Clip", truncate(op, a, b).remainder, *(op.constant(end, a.dtype) for end in ends)))


def by_dividing_again(op: Tape, a: Term, b: Term, divisor: Interval) -> Step:
    """(r + b) / b is 0 where r opposes b, and 1 elsewhere."""
    agrees = op("Div", op("Add", truncate(op, a, b).remainder, b), b)
    return Step("Sub", op("Sub", op.constant(1, a.dtype), agrees))


def by_dividing_halves(op: Tape, a: Term, b: Term, divisor: Interval) -> Step:
    """As above, where r + b may overflow. Halving away from zero keeps each sign, but the ratio may now be 2."""
    one, two = op.constant(1, a.dtype), op.constant(2, a.dtype)
    half_r, half_b = (op("Sub", x, op("Div", x, two)) for x in (truncate(op, a, b).remainder, b))
    ratio = op("Div", op("Add", half_r, half_b), half_b)
    return Step("Sub", op("Sub", one, op("Div", op("Add", ratio, one), two)))


def as_number(op: Tape, flag: Term, dtype: DType) -> Term:
    """1 or 0. tract makes a Cast to int64 its symbolic type, and TensorRT 8.5 has no CastLike."""
    if dtype == INT64 and flag.array is None and op.opset >= WHERE_OPSET:
        return op("Where", flag, op.constant(1, INT64), op.constant(0, INT64))
    return op.cast(flag, dtype)


def has_one_sign(divisor: Interval) -> bool:
    return divisor.low >= 0 or divisor.high <= 0


def _sign(op: Tape, b: Term) -> Term:
    """1 or -1, for a b that is not 0. WebGPU has no Sign, and ONNX Runtime 1.14 no Clip for int32."""
    one = op.constant(1, b.dtype)
    if b.dtype == INT32 and op.opset >= INTEGER_CLIP_OPSET:
        return op("Max", op("Min", b, one), op.constant(-1, INT32))
    negative = as_number(op, op("Less", b, op.constant(0, b.dtype)), b.dtype)
    return op("Sub", one, op("Add", negative, negative))


def _against_zero(op: Tape, compare: str, x: Term) -> Term:
    ordered = _ordered_type(op, x)
    return op(compare, op.cast(x, ordered), op.constant(0, ordered))


def _ordered_type(op: Tape, x: Term) -> DType:
    """The type in which this opset compares x. A float keeps its order against 0 and 1."""
    return x.dtype if op.opset >= INTEGER_LESS_OPSET else FLOAT32
