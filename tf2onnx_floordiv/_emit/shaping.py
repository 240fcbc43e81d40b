"""Steps that move, count or reduce a tensor, each spelled as the opset requires."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .intervals import Interval
from .registry import NodeContext
from .tape import Tape
from .terms import FLOAT16, FLOAT32, FLOAT64, INDICES, INT32, INT64, STRING, UINT64, DType, Term

END = Interval.of_type(INT64).high
_RANGE_OPSET = _CLIP_INPUTS_OPSET = 11
_FLOAT64_CLIP_OPSET, _ALLOW_ZERO_OPSET = 12, 14
_AXES_AS_INPUT_OPSET = {"ReduceSum": 13, "ReduceProd": 18, "ReduceMax": 18, "ReduceMin": 18}


def sizes(op: Tape, numbers: Any) -> Term:
    return op.constant(numbers, INT64)


def size_of(op: Tape, x: Term, axis: int | list[int]) -> Term:
    """Read at run time: a scalar, or for a list of axes a vector."""
    return op("Gather", op("Shape", x), sizes(op, axis))


def reshape(op: Tape, x: Term, shape: list[int]) -> Term:
    return op("Reshape", x, sizes(op, shape))


def reshape_exactly(op: Tape, x: Term, shape: Term) -> Term:
    """A Reshape in which a size of 0 means 0, and not "as before"."""
    if op.opset >= _ALLOW_ZERO_OPSET:
        return op("Reshape", x, shape, allowzero=1)
    shape = concat(op, sizes(op, [1]), shape)  # a scalar cannot be sliced
    zeros, roomy = op("Sub", shape, shape), op("Where", op("Equal", shape, sizes(op, 0)), sizes(op, 1), shape)
    lacking = op("Sub", product(op, roomy), op("Size", x))
    padded = concat(op, reshape(op, x, [-1]), filled(op, lacking, 0, x.dtype))
    return op.along("Squeeze", op("Slice", op("Reshape", padded, roomy), zeros, shape), 0)


def concat(op: Tape, *parts: Term, axis: int = 0) -> Term:
    return op("Concat", *parts, axis=axis)


def cut(op: Tape, x: Term, start: Term | int = 0, end: Term | int = END, axis: int = 0) -> Term:
    """x[start:end] along one axis. A computed end is a vector of one element."""
    return op("Slice", x, *(n if isinstance(n, Term) else sizes(op, [n]) for n in (start, end, axis)))


def filled(op: Tape, shape: Term, value: Any, dtype: DType) -> Term:
    if dtype == STRING:
        return op("Expand", op.constant(b"", STRING), shape)
    return op("ConstantOfShape", shape, value=np.array([value], dtype))


def count_up_to(op: Tape, limit: Term) -> Term:
    """0, 1, ... below a scalar. Get that by Gather: symbolic shape inference fails on a size reshaped to one."""
    if op.opset < _RANGE_OPSET:
        return op.cast(places_of(op, filled(op, reshape(op, op.cast(limit, INT64), [1]), 1, FLOAT32)), limit.dtype)
    return op("Range", op.constant(0, limit.dtype), limit, op.constant(1, limit.dtype))


def places_of(op: Tape, flags: Term) -> Term:
    """The positions in a vector that are not 0. Gather them, since TensorRT has no Compress."""
    return op.along("Squeeze", op("NonZero", flags), 0)


def reduce(op: Tape, op_type: str, x: Term, axis: int, keepdims: bool = False) -> Term:
    if op.opset >= _AXES_AS_INPUT_OPSET[op_type]:
        return op(op_type, x, sizes(op, [axis]), keepdims=int(keepdims))
    return op(op_type, x, axes=[axis], keepdims=int(keepdims))


def product(op: Tape, shape: Term) -> Term:
    """The number of elements of a shape, as a vector of one element."""
    return reduce(op, "ReduceProd", concat(op, shape, sizes(op, [1])), 0, keepdims=True)


def swapped(op: Tape, x: Term) -> Term:
    """x with its last two axes exchanged, whatever its rank."""
    batch = cut(op, op("Shape", x), end=-2)
    matrices = reshape_exactly(op, x, concat(op, product(op, batch), size_of(op, x, [-2, -1])))
    return reshape_exactly(op, op("Transpose", matrices, perm=[0, 2, 1]), concat(op, batch, size_of(op, x, [-1, -2])))


def along_axis(op: Tape, vector: Term, axis: int, partner: Term, rank: int | None) -> Term:
    """[n] as [n, 1, ...], so that it broadcasts along this axis of a partner of this rank."""
    if rank is not None:
        return reshape(op, vector, [-1] + [1] * (rank - axis - 1))
    further_axes = op("Sub", op("Shape", op("Shape", partner)), sizes(op, [axis + 1]))
    return op("Reshape", vector, concat(op, sizes(op, [-1]), filled(op, further_axes, 1, INT64)))


class Runs(NamedTuple):
    """The stretches of equal values in a vector that is not empty."""

    starts: Term
    ends: Term
    numbers: Term  # for each element, that of its run
    offsets: Term  # for each element, its place within its run
    places: Term  # and within the vector
    is_first: Term  # whether it begins a run


def runs_of(op: Tape, x: Term) -> Runs:
    """All in int32, since tract takes a computed int64 for a symbol."""
    previous = concat(op, op("Sub", cut(op, x, end=1), op.constant(1, x.dtype)), cut(op, x, end=-1))
    is_first = op("Not", op("Equal", x, previous))
    starts, length = (op.cast(n, INT32) for n in (places_of(op, is_first), op("Shape", x)))
    numbers = op("Sub", op("CumSum", op.cast(is_first, INT32), sizes(op, 0)), op.constant(1, INT32))
    # No Range: inside a Loop, the WebGPU provider misreads an int32 limit. And older runtimes' CumSum is slow.
    places = op("Reshape", op.cast(places_of(op, op("Equal", x, x)), INT32), op("Shape", x))
    offsets = op("Sub", places, op("Gather", starts, numbers))
    return Runs(starts, concat(op, cut(op, starts, 1), length), numbers, offsets, places, is_first)


def clip(op: Tape, x: Term, low: float, high: float) -> Term:
    ends = op.constant(low, x.dtype), op.constant(high, x.dtype)
    if x.dtype == FLOAT64 and op.opset < _FLOAT64_CLIP_OPSET:
        return op("Min", op("Max", x, ends[0]), ends[1])
    return op("Clip", x, *ends) if op.opset >= _CLIP_INPUTS_OPSET else op("Clip", x, min=float(low), max=float(high))


def widened(op: Tape, x: Term) -> Term:
    """x in a type for which every runtime has kernels: int32, int64, float32 or float64. A uint64 wraps."""
    if x.dtype.kind not in "biu" or x.dtype in INDICES:
        return op.cast(x, FLOAT32) if x.dtype == FLOAT16 else x
    return op.cast(x, INT32 if x.dtype.itemsize < INT32.itemsize else INT64)


def narrowed(op: Tape, context: NodeContext, wide: Term, dtype: DType) -> Term:
    """A result, cast back to its own type."""
    result = op.cast(wide, dtype)
    return op.keep_cast(result) if context.cast_follows and wide.dtype != dtype else result


def in_order(op: Tape, wide: Term, dtype: DType) -> Term:
    """A widened value, ordered as in its own type. Adding MIN moves uint64's range onto int64's, and back."""
    return op("Add", wide, sizes(op, -END - 1)) if dtype == UINT64 else wide
