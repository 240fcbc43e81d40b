"""The recipes of scatters, and of a gather that ignores bad indices.

tf2onnx's ScatterND keeps only the last update at an index. Given a reduction, it races in ONNX Runtime.
"""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._emit.registry import NodeContext, recipe
from .._emit.shaping import concat, cut, filled, narrowed, places_of, product, reduce, reshape_exactly, sizes, widened
from .._emit.tape import Tape
from .._emit.terms import ANY_TYPE, BOOL, INT32, INT64, NUMBERS, UINT64, DType, Term
from .combining import grouped, pairwise
from .ranges import strides_of

_POLICY = "bad_indices_policy"
_REDUCTION_OPSETS = {"Add": 16, "Max": 18, "Min": 18}  # of ScatterElements, which does not race


def _ignores(attributes: Mapping[str, Any]) -> bool:
    return attributes.get(_POLICY) == b"IGNORE"


_combining = functools.partial(recipe, types=(*NUMBERS, BOOL), attributes=(_POLICY,))
_ignoring = functools.partial(_combining, types=ANY_TYPE, stock_serves=lambda opset, dtype, given: not _ignores(given))


@_combining("ScatterNd", typed_by=1)
def scatter_nd(op: Tape, context: NodeContext, indices: Term, updates: Term, shape: Term) -> Term:
    """The updates, added to zeros."""
    zeros = filled(op, op.cast(shape, INT64), 0, widened(op, updates).dtype)
    return _scatter(op, context, "Add", zeros, indices, updates)


@_combining("TensorScatterAdd")
def add(op: Tape, context: NodeContext, tensor: Term, indices: Term, updates: Term) -> Term:
    """tensor[i] += u, for each index i and its update u."""
    return _scatter(op, context, "Add", widened(op, tensor), indices, updates)


@_combining("TensorScatterSub")
def subtract(op: Tape, context: NodeContext, tensor: Term, indices: Term, updates: Term) -> Term:
    """tensor[i] -= u."""
    wide = widened(op, updates)
    negated = op("Sub", op.constant(0, wide.dtype), wide)
    return narrowed(op, context, add(op, context, tensor, indices, negated), tensor.dtype)


@_combining("TensorScatterMax", types=NUMBERS)
def maximum(op: Tape, context: NodeContext, tensor: Term, indices: Term, updates: Term) -> Term:
    """tensor[i] = max(tensor[i], u)."""
    return _scatter(op, context, "Max", widened(op, tensor), indices, updates)


@_combining("TensorScatterMin", types=NUMBERS)
def minimum(op: Tape, context: NodeContext, tensor: Term, indices: Term, updates: Term) -> Term:
    """tensor[i] = min(tensor[i], u)."""
    return _scatter(op, context, "Min", widened(op, tensor), indices, updates)


@_ignoring("TensorScatterUpdate")
def update(op: Tape, context: NodeContext, tensor: Term, indices: Term, updates: Term) -> Term:
    """tensor[i] = u, for each index i that lies inside."""
    return op("ScatterND", tensor, *_listed(op, context, tensor, indices, updates))


@_ignoring("GatherNd")
def gather_nd(op: Tape, context: NodeContext, tensor: Term, indices: Term) -> Term:
    """tensor[i] for each index i that lies inside, and zeros for the others."""
    rows = op("Flatten", op.cast(indices, INT64), axis=-1)
    kept, slice_shape = _inside(op, tensor, rows), _split_shape(op, tensor, rows)[1]
    zeros = filled(op, concat(op, cut(op, op("Shape", rows), end=1), slice_shape), 0, tensor.dtype)
    found = op("ScatterND", zeros, kept, op("GatherND", tensor, op("GatherND", rows, kept)))
    return reshape_exactly(op, found, concat(op, cut(op, op("Shape", indices), end=-1), slice_shape))


def _scatter(op: Tape, context: NodeContext, op_type: str, wide: Term, indices: Term, updates: Term) -> Term:
    """Combines a widened tensor with its updates. The result has the type of those."""
    dtype, is_distinct = updates.dtype, _are_distinct(indices)
    rows, updates = _listed(op, context, wide, indices, updates)
    indexed, slice_shape = _split_shape(op, wide, rows)
    if not is_distinct and op.opset >= _REDUCTION_OPSETS[op_type] and dtype != UINT64:  # which wraps when widened
        table = reshape_exactly(op, wide, concat(op, product(op, indexed), product(op, slice_shape)))
        flat = op("Flatten", widened(op, updates), axis=1)
        cells = op("Expand", op.along("Unsqueeze", _flat(op, rows, indexed, INT32), 1), op("Shape", flat))
        table = op("ScatterElements", table, cells, flat, axis=0, reduction=op_type.lower())
        return narrowed(op, context, reshape_exactly(op, table, op("Shape", wide)), dtype)
    if not is_distinct:
        groups = grouped(op, op_type, _flat(op, rows, indexed, INT64), updates)
        rows, updates = op("Gather", rows, groups.firsts), groups.rows
    combined = pairwise(op, op_type, op("GatherND", wide, rows), widened(op, updates), dtype)
    return narrowed(op, context, op("ScatterND", wide, rows, combined), dtype)


def _flat(op: Tape, rows: Term, shape: Term, dtype: DType) -> Term:
    """Each index as one number. No ReduceSum, which CUDA computes in float32. Zeros serve an index of no axes."""
    zeros = filled(op, concat(op, cut(op, op("Shape", rows), end=1), sizes(op, [1])), 0, dtype)
    offsets = concat(op, zeros, op.cast(op("Mul", rows, strides_of(op, shape)), dtype), axis=1)
    return op("Gather", op("CumSum", offsets, sizes(op, 1)), sizes(op, -1), axis=1)


def _are_distinct(indices: Term) -> bool:
    """Whether they are constants that all differ, or the places that a tf.where has found."""
    if indices.array is None or not indices.array.size:
        return indices.has_distinct_rows
    rows = indices.array.reshape(-1, indices.array.shape[-1])
    return len(np.unique(rows, axis=0)) == len(rows)


def _listed(op: Tape, context: NodeContext, tensor: Term, indices: Term, updates: Term) -> tuple[Term, Term]:
    """The indices as the rows of a matrix, and one update for each. Those that are to be ignored are left out."""
    rows = op("Flatten", op.cast(indices, INT64), axis=-1)
    slice_shape = _split_shape(op, tensor, rows)[1]
    updates = reshape_exactly(op, updates, concat(op, cut(op, op("Shape", rows), end=1), slice_shape))
    if not _ignores(context.attributes):
        return rows, updates
    kept = _inside(op, tensor, rows)
    return op("GatherND", rows, kept), op("GatherND", updates, kept)


def _split_shape(op: Tape, tensor: Term, rows: Term) -> tuple[Term, Term]:
    """The sizes that an index covers, and the others."""
    shape, depth = op("Shape", tensor), cut(op, op("Shape", rows), 1)
    return cut(op, shape, end=depth), cut(op, shape, depth)


def _inside(op: Tape, tensor: Term, rows: Term) -> Term:
    """The positions of the indices that lie within the tensor, as a column."""
    fits = op("And", op("Greater", rows, sizes(op, -1)), op("Less", rows, _split_shape(op, tensor, rows)[0]))
    faults = reduce(op, "ReduceSum", op.cast(op("Not", fits), INT32), 1)
    return op.along("Unsqueeze", places_of(op, op("Equal", faults, op.constant(0, INT32))), 1)
