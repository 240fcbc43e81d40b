"""The recipes of scatters that combine the updates at one index.

tf2onnx's ScatterND keeps only the last of them. Given a reduction, it races in ONNX Runtime. ScatterElements does not.
"""

from __future__ import annotations

import numpy as np

from ..shaping import count_up_to, filled, narrowed, reduce, reshape, reshape_exactly, rows_from, sizes, widened
from ..tape import INT32, INT64, NodeContext, Tape, Term
from .segments import Segmented

REDUCTION_OPSET = 16


def scatter_nd(op: Tape, context: NodeContext, indices: Term, updates: Term, shape: Term) -> Term:
    """The updates, added to zeros."""
    return _scatter(op, filled(op, op.cast(shape, INT64), 0, updates.dtype), indices, updates, "add")


def add(op: Tape, context: NodeContext, tensor: Term, indices: Term, updates: Term) -> Term:
    """tensor[i] += u for each index i and its update u. Below opset 16 that is a segment sum."""
    if op.opset >= REDUCTION_OPSET:
        return _scatter(op, tensor, indices, updates, "add")
    shape = op("Shape", tensor)
    indexed = op("Slice", shape, sizes(op, [0]), rows_from(op, op("Shape", indices), sizes(op, [-1])))
    ids, count = _positions(op, indexed, indices), reduce(op, "ReduceProd", indexed, 0)
    sums = Segmented("Sum", "Unsorted").recipe(op, NodeContext(ranks=[None, None]), widened(op, updates), ids, count)
    return narrowed(op, context, op("Add", widened(op, tensor), reshape_exactly(op, sums, shape)), tensor.dtype)


def subtract(op: Tape, context: NodeContext, tensor: Term, indices: Term, updates: Term) -> Term:
    """tensor[i] -= u."""
    wide = widened(op, updates)
    result = add(op, context, widened(op, tensor), indices, op("Sub", op.constant(0, wide.dtype), wide))
    return narrowed(op, context, result, tensor.dtype)


def maximum(op: Tape, context: NodeContext, tensor: Term, indices: Term, updates: Term) -> Term:
    """tensor[i] = max(tensor[i], u)."""
    return _scatter(op, tensor, indices, updates, "max")


def minimum(op: Tape, context: NodeContext, tensor: Term, indices: Term, updates: Term) -> Term:
    """tensor[i] = min(tensor[i], u)."""
    return _scatter(op, tensor, indices, updates, "min")


def indices_are_distinct(op: Tape, context: NodeContext, indices: Term, *_: Term) -> bool:
    if indices.array is None or not indices.array.size:
        return False
    rows = indices.array.reshape(-1, indices.array.shape[-1])
    return len(np.unique(rows, axis=0)) == len(rows)


def cannot_race(op: Tape, context: NodeContext, tensor: Term, indices: Term, updates: Term) -> bool:
    return op.opset >= REDUCTION_OPSET and indices_are_distinct(op, context, indices)


def _scatter(op: Tape, tensor: Term, indices: Term, updates: Term, reduction: str) -> Term:
    shape = op("Shape", tensor)
    flat = (reshape(op, x, [-1]) for x in (tensor, _positions(op, shape, indices), updates))
    return reshape_exactly(op, op("ScatterElements", *flat, reduction=reduction), shape)


def _positions(op: Tape, shape: Term, indices: Term) -> Term:
    """Where the indexed elements of a tensor of this shape lie, once it is flattened."""
    numbered = count_up_to(op, op.cast(reduce(op, "ReduceProd", shape, 0, keepdims=True), INT32))
    return op("GatherND", reshape_exactly(op, numbered, shape), op.cast(indices, INT64))
