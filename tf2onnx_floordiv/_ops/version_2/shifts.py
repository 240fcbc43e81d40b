"""The recipes of bit shifts. TensorFlow holds the count within 0..bits-1, and shifts the sign in from the left."""

from __future__ import annotations

import numpy as np

from ..correcting import as_number
from ..intervals import Interval
from ..shaping import narrowed
from ..tape import FLOAT32, INT32, INT64, UINT32, UINT64, DType, NodeContext, Tape, Term

_UINT8 = np.dtype(np.uint8)


def left_shift(op: Tape, context: NodeContext, x: Term, count: Term) -> Term:
    """x * 2**count, wrapped."""
    if x.dtype == INT64:
        return op("Mul", x, _power(op, count))
    return _shift_unsigned(op, context, x, count, "LEFT", _UINT8 if x.dtype.itemsize == 1 else _wider(x.dtype))


def right_shift(op: Tape, context: NodeContext, x: Term, count: Term) -> Term:
    """x // 2**count. As arithmetic that is (x + n) / 2**count - n, where n is 1 for a negative x.

    The largest power of int64 wraps to MIN. The quotient is then 0, as it should be.
    """
    spares_opencv_a_cast = x.dtype == np.int8 and count.array is not None
    if x.dtype != INT64 and not spares_opencv_a_cast:
        return _shift_unsigned(op, context, x, count, "RIGHT", _UINT8 if x.dtype == _UINT8 else _wider(x.dtype))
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


def toward_zero(x: Interval, count: Interval) -> Interval:
    return Interval.spanning([*x, 0])


def left_is_right_in_stock(op: Tape, context: NodeContext, x: Term, count: Term) -> bool:
    """Whether tf2onnx's shift in an unsigned type serves. It has none for int64, and ONNX Runtime none for uint16."""
    in_range = count.bounds.low >= 0 and count.bounds.high < 8 * x.dtype.itemsize
    cast_back_is_kept = x.dtype.kind == "u" or not context.cast_follows
    return in_range and cast_back_is_kept and x.dtype not in (INT64, np.dtype(np.uint16))


def right_is_right_in_stock(op: Tape, context: NodeContext, x: Term, count: Term) -> bool:
    keeps_sign = x.bounds.low >= 0 or x.dtype != np.int8  # which tf2onnx does not widen
    return keeps_sign and left_is_right_in_stock(op, context, x, count)


def _power(op: Tape, count: Term) -> Term:
    powers = np.uint64(1) << np.arange(8 * count.dtype.itemsize, dtype=UINT64)
    return op("Gather", op.constant(powers, INT64 if count.dtype == INT64 else INT32), _held(op, count, INT32))


def _held(op: Tape, count: Term, dtype: DType) -> Term:
    """The count, clipped to its type's width by way of float32, which every runtime clips rightly."""
    ends = (op.constant(end, FLOAT32) for end in (0, 8 * count.dtype.itemsize - 1))
    return op.cast(op("Clip", op.cast(count, FLOAT32), *ends), dtype)
