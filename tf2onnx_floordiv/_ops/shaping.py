"""Steps that move or reduce a tensor, each spelled as the opset requires."""

from __future__ import annotations

from typing import Any

import numpy as np

from .intervals import Interval
from .tape import INT64, Tape, Term

_END = Interval.of_type(INT64).high
_AXES_AS_INPUT_OPSET = {"ReduceSum": 13, "ReduceProd": 18, "ReduceMax": 18, "ReduceMin": 18}


def sizes(op: Tape, numbers: Any) -> Term:
    return op.constant(numbers, INT64)


def reshape(op: Tape, x: Term, shape: list[int]) -> Term:
    return op("Reshape", x, sizes(op, shape))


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
