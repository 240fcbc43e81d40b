"""The recipes of ops that pick one of two values, which tf2onnx does by arithmetic or by wrapping indices."""

from __future__ import annotations

import numpy as np

from ..intervals import Interval, hull
from ..shaping import as_column, concat, reshape, sizes, widened
from ..tape import FLOAT32, INT32, INT64, NodeContext, Tape, Term

_NEGATIVE_AXES_OPSET = 11


def select_v2(op: Tape, context: NodeContext, condition: Term, if_true: Term, if_false: Term) -> Term:
    """One branch for each element. Nothing of the other reaches the result."""
    return op("Where", condition, if_true, if_false)


def select(op: Tape, context: NodeContext, condition: Term, if_true: Term, if_false: Term) -> Term:
    """As SelectV2, but a vector of conditions picks whole rows. With all axes reversed, it broadcasts that way."""
    condition_rank, *branch_ranks = context.ranks
    rank = next((r for r in branch_ranks if r is not None), None)
    branches = widened(op, if_true), widened(op, if_false)
    if condition_rank not in (1, None) or rank in (0, 1):
        picked = op("Where", condition, *branches)
    elif rank is None:
        picked = op("Transpose", op("Where", *(op("Transpose", x) for x in (condition, *branches))))
    elif condition_rank is None:
        picked = op(
            "Where", op("Transpose", op("Expand", op("Transpose", condition), sizes(op, [1] * rank))), *branches
        )
    else:
        picked = op("Where", as_column(op, condition, if_true, rank), *branches)
    return op.cast(picked, if_true.dtype)


def stock_picks_rows(op: Tape, context: NodeContext, condition: Term, *branches: Term) -> bool:
    """Whether tf2onnx knows enough ranks to tell rows from elements."""
    condition_rank, *branch_ranks = context.ranks
    knows_ranks = condition_rank is not None and (condition_rank != 1 or branch_ranks != [None, None])
    return knows_ranks and (branches[0].dtype.kind != "f" or branches_are_finite(op, context, condition, *branches))


def branches_are_finite(op: Tape, context: NodeContext, condition: Term, *branches: Term) -> bool:
    """Whether they are known to be, so that 0 times the branch not taken is 0."""
    return all(x.known if x.array is None else np.isfinite(x.array).all() for x in branches)


def either_branch(condition: Interval, if_true: Interval | None, if_false: Interval | None) -> Interval | None:
    return hull(if_true, if_false)


def band_part(op: Tape, context: NodeContext, x: Term, lower: Term, upper: Term) -> Term:
    """x[i, j] where i - j <= lower and j - i <= upper, and 0 elsewhere. A negative limit is none."""
    shape = op("Shape", x)
    i, j = (op("Range", sizes(op, 0), op("Gather", shape, sizes(op, axis)), sizes(op, 1)) for axis in (-2, -1))
    below = op("Sub", reshape(op, i, [-1, 1]), j)
    lower, upper = (op.cast(limit, INT64) for limit in (lower, upper))
    outside = (
        op("And", op("Greater", distance, limit), op("Greater", limit, sizes(op, -1)))
        for distance, limit in ((below, lower), (op("Sub", j, reshape(op, i, [-1, 1])), upper))
    )
    return op("Where", op("Or", *outside), op.constant(0, x.dtype), x)


def matrix_is_finite(op: Tape, context: NodeContext, x: Term, *limits: Term) -> bool:
    return branches_are_finite(op, context, x, x)


def one_hot(op: Tape, context: NodeContext, indices: Term, depth: Term, on: Term, off: Term) -> Term:
    """`on` at each index and `off` elsewhere. A negative index, which ONNX would wrap, is sent past the end."""
    indices, axis = op.cast(indices, INT64 if indices.dtype == INT64 else INT32), context.attributes["axis"]
    if may_be_scalar := not context.ranks[0]:  # which ONNX's OneHot does not take
        indices, axis = op.along("Unsqueeze", indices, 0), axis + (axis >= 0)
    depth = op.cast(depth, indices.dtype)
    values = concat(op, reshape(op, off, [1]), reshape(op, on, [1]))
    if values.dtype == FLOAT32:
        rows = _rows(op, indices, depth, values, axis)
    elif context.ranks[0] == 1 and axis != 0 and depth.array is not None:  # older runtimes' OneHot dies on no indices
        is_on = op("Equal", reshape(op, indices, [-1, 1]), op.constant(np.arange(depth.bounds.low), indices.dtype))
        rows = op("Gather", values, op.cast(is_on, INT32))
    else:  # ONNX Runtime has OneHot for few types, and Gather for all
        rows = op("Gather", values, op.cast(_rows(op, indices, depth, op.constant([0, 1], FLOAT32), axis), INT32))
    return op.along("Squeeze", rows, 0) if may_be_scalar else rows


def _rows(op: Tape, indices: Term, depth: Term, values: Term, axis: int) -> Term:
    """A OneHot with a spare class that is then cut off, since tract aborts on an index past the end."""
    indices = op("Where", op("Less", indices, op.constant(0, indices.dtype)), depth, indices)
    depth = reshape(op, depth, [1])
    if op.opset < _NEGATIVE_AXES_OPSET:
        return op("OneHot", indices, depth, values, axis=axis)
    rows = op("OneHot", indices, op("Add", depth, op.constant(1, depth.dtype)), values, axis=axis)
    return op("Slice", rows, op.constant([0], depth.dtype), depth, op.constant([axis], depth.dtype))


def indices_are_inside(op: Tape, context: NodeContext, indices: Term, depth: Term, on: Term, off: Term) -> bool:
    """Whether they suit tf2onnx's nodes: ONNX's OneHot for float32, and else rows of a table of constants."""
    if indices.bounds.low < 0 or indices.dtype not in (INT32, INT64) or context.ranks[0] is None:
        return False
    if on.dtype == FLOAT32:
        return True
    has_table = context.ranks[0] == 1 and on.dtype.kind != "O" and all(x.array is not None for x in (depth, on, off))
    return has_table and indices.bounds.high < depth.bounds.low


def on_or_off(indices: Interval, depth: Interval, on: Interval | None, off: Interval | None) -> Interval | None:
    return hull(on, off)
