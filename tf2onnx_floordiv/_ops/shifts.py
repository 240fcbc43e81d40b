"""The recipes of bit shifts. TensorFlow holds the count within 0..bits-1, and shifts the sign in from the left."""

import numpy as np

from .._emit.intervals import Interval
from .._emit.registry import NodeContext, recipe
from .._emit.shaping import clip, narrowed
from .._emit.tape import Tape
from .._emit.terms import FLOAT32, INT32, INT64, INTEGERS, UINT8, UINT32, UINT64, DType, Term
from .division.correcting import as_number


@recipe("LeftShift", types=INTEGERS)
def left_shift(op: Tape, context: NodeContext, x: Term, count: Term) -> Term:
    """x * 2**count, wrapped."""
    if x.dtype == INT64:
        return op("Mul", x, _power(op, count))
    return _shift_unsigned(op, context, x, count, "LEFT", UINT8 if x.dtype.itemsize == 1 else _wider(x.dtype))


@recipe("RightShift", types=INTEGERS, bounds=(lambda x, count: Interval.spanning([*x, 0]),))
def right_shift(op: Tape, context: NodeContext, x: Term, count: Term) -> Term:
    """x // 2**count. As arithmetic that is (x + n) / 2**count - n, where n is 1 for a negative x.

    The largest power of int64 wraps to MIN. The quotient is then 0, as it should be.
    """
    spares_opencv_a_cast = x.dtype == np.int8 and count.array is not None
    if x.dtype != INT64 and not spares_opencv_a_cast:
        return _shift_unsigned(op, context, x, count, "RIGHT", UINT8 if x.dtype == UINT8 else _wider(x.dtype))
    power = _power(op, count)
    wide, zero = op.cast(x, power.dtype), op.constant(0, power.dtype)
    n = as_number(op, op("Less", wide, zero), zero.dtype)
    return narrowed(op, context, op("Sub", op("Div", op("Add", wide, n), power), n), x.dtype)


def _wider(dtype: DType) -> DType:
    """An unsigned type whose upper half holds copies of a signed number's sign."""
    return UINT64 if dtype in (INT32, UINT64) else UINT32


def _shift_unsigned(op: Tape, context: NodeContext, x: Term, count: Term, direction: str, unsigned: DType) -> Term:
    if x.dtype in (UINT32, UINT64):  # OpenCV takes these types, but cannot cast to them
        amount = op("Gather", op.constant(np.arange(8 * unsigned.itemsize), unsigned), _held(op, count, INT32))
    else:
        amount = _held(op, count, unsigned)
    return narrowed(op, context, op("BitShift", op.cast(x, unsigned), amount, direction=direction), x.dtype)


def _power(op: Tape, count: Term) -> Term:
    powers = np.uint64(1) << np.arange(8 * count.dtype.itemsize, dtype=UINT64)
    return op("Gather", op.constant(powers, INT64 if count.dtype == INT64 else INT32), _held(op, count, INT32))


def _held(op: Tape, count: Term, dtype: DType) -> Term:
    """The count, clipped to its type's width by way of float32, which every runtime clips rightly."""
    limits = Interval(0, 8 * count.dtype.itemsize - 1)
    return op.cast(count if limits.holds(*count.bounds) else clip(op, op.cast(count, FLOAT32), *limits), dtype)
