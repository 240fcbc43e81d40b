"""The recipes of ops that count or index, and divide on the way to their result."""

import numpy as np

from .._emit.registry import DivisionContext, NodeContext, recipe
from .._emit.shaping import concat, count_up_to, filled, narrowed, places_of, reduce, reshape, size_of, sizes
from .._emit.tape import Tape
from .._emit.terms import FLOAT32, FLOAT64, FLOATS, INDICES, INT32, INT64, Term
from .division.floats import floor, rounded
from .division.integers import floor_div


@recipe("Range", types=FLOATS)
def float_range(op: Tape, context: NodeContext, start: Term, limit: Term, delta: Term) -> Term:
    """start + i * delta, for each i below ceil((limit - start) / delta), all rounded as TensorFlow rounds."""
    steps = op.cast(count_up_to(op, op.cast(_length(op, start, limit, delta), INT32)), start.dtype)
    return narrowed(op, context, op("Add", start, rounded(op, "Mul", steps, delta)), start.dtype)


@recipe("RaggedRange", types=(*INDICES, FLOAT32, FLOAT64))
def ragged_range(op: Tape, context: NodeContext, *operands: Term) -> tuple[Term, Term]:
    """The row splits and the flat values of a range for each row. A row that runs the wrong way is empty."""
    zero, vectors = sizes(op, [0]), [reshape(op, x, [-1]) for x in operands]
    lengths = _length(op, *vectors)
    is_filled = op("Greater", lengths, zero)
    splits = op("CumSum", concat(op, zero, op("Where", is_filled, lengths, zero)), sizes(op, 0))
    total, rows = op("Gather", splits, sizes(op, [-1])), places_of(op, is_filled)
    # A 1 where each row that has values begins. Their running sum tells each value its row.
    beginnings = op.along("Unsqueeze", op("Gather", splits, rows), 1)
    marks = op("ScatterND", filled(op, total, 0, INT64), beginnings, filled(op, op("Shape", rows), 1, INT64))
    row = op("Gather", rows, op("Sub", op("CumSum", marks, sizes(op, 0)), sizes(op, 1)))
    start, delta = (op("Gather", op("Expand", x, op("Shape", lengths)), row) for x in vectors[::2])
    steps = op.cast(
        op("Sub", count_up_to(op, op("Gather", splits, sizes(op, -1))), op("Gather", splits, row)), start.dtype
    )
    return op.cast(splits, context.result_types[0]), op("Add", start, op("Mul", steps, delta))


def _length(op: Tape, start: Term, limit: Term, delta: Term) -> Term:
    """ceil((limit - start) / delta) as an int64, which is -((start - limit) // delta)."""
    if start.dtype.kind == "f":
        negated = op.cast(floor(op, rounded(op, "Div", rounded(op, "Sub", start, limit), delta)), INT64)
    else:
        start, limit, delta = (op.cast(x, INT64) for x in (start, limit, delta))
        negated = floor_div(op, NodeContext(division=DivisionContext(of_sizes=True)), op("Sub", start, limit), delta)
    return op("Sub", sizes(op, 0), negated)


@recipe("UnravelIndex", types=INDICES)
def unravel_index(op: Tape, context: NodeContext, indices: Term, dims: Term) -> Term:
    """Row k is indices / stride % dims[k], where the stride is the product of the dims after k."""
    above = op("Div", reshape(op, indices, [1, -1]), reshape(op, strides_of(op, dims), [-1, 1]))
    column = reshape(op, dims, [-1, 1])
    coordinates = op("Sub", above, op("Mul", op("Div", above, column), column))
    if context.ranks[0] == 1:
        return coordinates
    return op("Reshape", coordinates, concat(op, op("Shape", dims), op("Shape", indices)))


def strides_of(op: Tape, dims: Term) -> Term:
    if dims.array is not None:
        return op.constant([np.prod(dims.array[k + 1 :]) for k in range(dims.array.size)], dims.dtype)
    positions = count_up_to(op, size_of(op, dims, 0))
    is_after = op("Greater", positions, reshape(op, positions, [-1, 1]))
    return reduce(op, "ReduceProd", op("Where", is_after, dims, op.constant(1, dims.dtype)), 1)


@recipe("LinSpace", types=(FLOAT32, FLOAT64))
def evenly_spaced(op: Tape, context: NodeContext, start: Term, stop: Term, count: Term) -> Term:
    """start + i * step, and then `stop` itself, unless there is only one."""
    places, one = op.cast(count_up_to(op, count), start.dtype), op.constant(1, start.dtype)
    last = op("Max", op("Sub", op.cast(count, start.dtype), one), one)
    values = op("Add", start, op("Mul", places, op("Div", op("Sub", stop, start), last)))
    return op("Where", op("Equal", places, last), stop, values)
