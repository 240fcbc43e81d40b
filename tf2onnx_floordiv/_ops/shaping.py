"""Steps that move or reduce a tensor, each spelled as the opset requires."""

from __future__ import annotations

from typing import Any

import numpy as np

from .intervals import Interval
from .tape import INT32, INT64, DType, NodeContext, Tape, Term

_END = Interval.of_type(INT64).high
_CLIP_INPUTS_OPSET, _ALLOW_ZERO_OPSET = 11, 14
_AXES_AS_INPUT_OPSET = {"ReduceSum": 13, "ReduceProd": 18, "ReduceMax": 18, "ReduceMin": 18}


def sizes(op: Tape, numbers: Any) -> Term:
    return op.constant(numbers, INT64)


def reshape(op: Tape, x: Term, shape: list[int]) -> Term:
    return op("Reshape", x, sizes(op, shape))


def reshape_exactly(op: Tape, x: Term, shape: Term) -> Term:
    """A Reshape in which a size of 0 means 0, and not "as before"."""
    if op.opset >= _ALLOW_ZERO_OPSET:
        return op("Reshape", x, shape, allowzero=1)
    zeros, roomy = op("Sub", shape, shape), op("Add", shape, op.cast(op("Equal", shape, sizes(op, 0)), INT64))
    lacking = op("Sub", reduce(op, "ReduceProd", concat(op, roomy, sizes(op, [1])), 0, keepdims=True), op("Size", x))
    padded = concat(op, reshape(op, x, [-1]), filled(op, lacking, 0, x.dtype))
    return op("Slice", op("Reshape", padded, roomy), zeros, shape)


def with_rank_hidden(op: Tape, x: Term) -> Term:
    """x, of which shape inference knows nothing: it is expanded to an empty shape whose length is computed."""
    size = op("Size", x)
    return op("Expand", x, filled(op, reshape(op, op("Sub", size, size), [1]), 1, INT64))


def concat(op: Tape, *parts: Term, axis: int = 0) -> Term:
    return op("Concat", *parts, axis=axis)


def rows_from(op: Tape, x: Term, start: Term) -> Term:
    return op("Slice", x, start, sizes(op, [_END]), sizes(op, [0]))


def filled(op: Tape, shape: Term, value: Any, dtype: np.dtype[Any]) -> Term:
    return op("ConstantOfShape", shape, value=np.array([value], dtype))


def count_up_to(op: Tape, limit: Term) -> Term:
    """0, 1, ... below a limit of one element."""
    return op("Range", op.constant(0, limit.dtype), reshape(op, limit, []), op.constant(1, limit.dtype))


def reduce(op: Tape, op_type: str, x: Term, axis: int, keepdims: bool = False) -> Term:
    if op.opset >= _AXES_AS_INPUT_OPSET[op_type]:
        return op(op_type, x, sizes(op, [axis]), keepdims=int(keepdims))
    return op(op_type, x, axes=[axis], keepdims=int(keepdims))


def as_column(op: Tape, vector: Term, partner: Term, rank: int | None) -> Term:
    """[n] as [n, 1, ...], so that it broadcasts along the first axis of a partner of this rank."""
    if rank is not None:
        return vector if rank <= 1 else reshape(op, vector, [-1] + [1] * (rank - 1))
    further_axes = op("Sub", op("Shape", op("Shape", partner)), sizes(op, [1]))
    return op("Reshape", vector, concat(op, sizes(op, [-1]), filled(op, further_axes, 1, INT64)))


def clip(op: Tape, x: Term, low: float, high: float) -> Term:
    if op.opset >= _CLIP_INPUTS_OPSET:
        return op("Clip", x, op.constant(low, x.dtype), op.constant(high, x.dtype))
    return op("Clip", x, min=float(low), max=float(high))


def widened(op: Tape, x: Term) -> Term:
    """An integer or a boolean as an int32 or an int64, for which every runtime has kernels. A uint64 wraps."""
    if x.dtype.kind not in "biu" or x.dtype in (INT32, INT64):
        return x
    return op.cast(x, INT32 if x.dtype.itemsize < INT32.itemsize else INT64)


def narrowed(op: Tape, context: NodeContext, wide: Term, dtype: DType) -> Term:
    """A result, cast back to its own type."""
    result = op.cast(wide, dtype)
    return op.keep_cast(result) if context.cast_follows and wide.dtype != dtype else result
