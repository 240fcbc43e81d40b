"""The recipes of ops that divide integers on the way to their result."""

from __future__ import annotations

import numpy as np

from .division import floor_div
from .shaping import concat, count_up_to, reduce, reshape, sizes
from .tape import INT64, NodeContext, Tape, Term


def ragged_range(op: Tape, context: NodeContext, starts: Term, limits: Term, deltas: Term) -> tuple[Term, Term]:
    """The row splits and the flat values of a range for each row.

    A row has ceil((limit - start) / delta) values, or none. All rows are laid out as long as the longest, and then cut.
    """
    starts, limits, deltas = (reshape(op, x, [-1, 1]) for x in (starts, limits, deltas))
    start, limit, delta = (op.cast(x, INT64) for x in (starts, limits, deltas))
    minus_lengths = floor_div(op, NodeContext(of_sizes=True), op("Sub", start, limit), delta)
    lengths, zero = op("Sub", sizes(op, 0), minus_lengths), sizes(op, [0])
    columns = count_up_to(op, reduce(op, "ReduceMax", concat(op, zero, reshape(op, lengths, [-1])), 0))
    inside = op("Less", columns, lengths)
    grid = op("Add", starts, op("Mul", op.cast(columns, starts.dtype), deltas))
    kept = reshape(op, op("NonZero", reshape(op, inside, [-1])), [-1])  # TensorRT has no Compress
    values = op("Gather", reshape(op, op("Expand", grid, op("Shape", inside)), [-1]), kept)
    counts = op("Mul", lengths, op.cast(op("Greater", lengths, zero), INT64))
    splits = op("CumSum", concat(op, zero, reshape(op, counts, [-1])), sizes(op, 0))
    return op.cast(splits, context.result_types[0]), values


def unravel_index(op: Tape, context: NodeContext, indices: Term, dims: Term) -> Term:
    """Row k is indices / stride % dims[k], where the stride is the product of the dims after k."""
    above = op("Div", reshape(op, indices, [1, -1]), reshape(op, _strides(op, dims), [-1, 1]))
    column = reshape(op, dims, [-1, 1])
    coordinates = op("Sub", above, op("Mul", op("Div", above, column), column))
    if context.ranks[0] == 1:
        return coordinates
    return op("Reshape", coordinates, concat(op, op("Shape", dims), op("Shape", indices)))


def _strides(op: Tape, dims: Term) -> Term:
    if dims.array is not None:
        return op.constant([np.prod(dims.array[k + 1 :]) for k in range(dims.array.size)], dims.dtype)
    positions = count_up_to(op, op("Shape", dims))
    is_after = op("Greater", positions, reshape(op, positions, [-1, 1]))
    return reduce(op, "ReduceProd", op("Where", is_after, dims, op.constant(1, dims.dtype)), 1)
