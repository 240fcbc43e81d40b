"""The recipes of ops that put rows in their places, or list them in an order."""

import functools

import numpy as np

from .._emit.registry import NodeContext, recipe
from .._emit.shaping import (
    concat,
    count_up_to,
    cut,
    filled,
    places_of,
    reduce,
    reshape,
    reshape_exactly,
    size_of,
    sizes,
    widened,
)
from .._emit.tape import Tape
from .._emit.terms import ANY_TYPE, BOOL, FLOAT32, FLOAT64, INDICES, INT32, INT64, STRING, Term
from .combining import pairwise


@recipe("DynamicStitch", "ParallelDynamicStitch", types=ANY_TYPE, typed_by=-1)
def stitch(op: Tape, context: NodeContext, *operands: Term) -> Term:
    """Each row at its index, up to the largest. Of several rows at one index the last stays."""
    indices, parts = operands[: len(operands) // 2], operands[len(operands) // 2 :]
    lists = [reshape(op, op.cast(x, INT64), [-1]) for x in indices]
    row_shape = cut(op, op("Shape", parts[0]), op("Shape", op("Shape", indices[0])))
    rows = (reshape_exactly(op, part, concat(op, op("Shape", x), row_shape)) for part, x in zip(parts, lists))
    return written_rows(op, context, concat(op, *rows), concat(op, *lists), sizes(op, 0))


@recipe("WrittenRows", types=ANY_TYPE)  # no op of TensorFlow's: see handlers/flow/stacking.py
def written_rows(op: Tape, context: NodeContext, rows: Term, places: Term, size: Term) -> Term:
    """At least `size` rows: at each place the last that was written there, or zeros."""
    ends = concat(op, op("Add", places, sizes(op, 1)), reshape(op, op.cast(size, INT64), [1]))
    nowhere = filled(op, reduce(op, "ReduceMax", ends, 0, keepdims=True), -1, INT64)
    last = op("ScatterElements", nowhere, places, count_up_to(op, size_of(op, places, 0)))  # which goes in order
    zeros = filled(op, concat(op, sizes(op, [1]), cut(op, op("Shape", rows), 1)), 0, rows.dtype)
    return op("GatherND", concat(op, rows, zeros), op.along("Unsqueeze", last, 1))


@recipe("InvertPermutation", types=INDICES)
def invert_permutation(op: Tape, context: NodeContext, x: Term) -> Term:
    """y[x[i]] = i."""
    return op("ScatterElements", x, x, op.cast(count_up_to(op, size_of(op, x, 0)), x.dtype))


@recipe("MatrixSetDiagV3", types=ANY_TYPE, attributes=("align",))
def set_diagonals(op: Tape, context: NodeContext, x: Term, diagonals: Term, k: Term) -> Term:
    """Picks each cell from x or from the diagonals k[0] to k[-1], which are listed from the top and padded alike."""
    height, width, longest, zero = size_of(op, x, -2), size_of(op, x, -1), size_of(op, diagonals, -1), sizes(op, 0)
    low, high = (op("Gather", reshape(op, op.cast(k, INT64), [-1]), sizes(op, end)) for end in (0, -1))
    i, j = reshape(op, count_up_to(op, height), [-1, 1]), count_up_to(op, width)
    number, least = op("Sub", j, i), functools.partial(pairwise, op, "Min", dtype=INT64)
    padding = op("Sub", longest, op("Add", least(i, j), least(op("Sub", height, i), op("Sub", width, j))))
    above, below = (padding if side == b"RIGHT" else zero for side in context.attributes["align"].split(b"_"))
    in_diagonal = op("Add", least(i, j), op("Where", op("Less", number, zero), below, above))
    batch, cells = cut(op, op("Shape", x), end=-2), op("Mul", height, width)
    listed = op("Add", op("Add", cells, op("Mul", op("Sub", high, number), longest)), in_diagonal)
    is_kept = op("Or", op("Less", number, low), op("Greater", number, high))
    counts = cells, op("Mul", op("Add", op("Sub", high, low), sizes(op, 1)), longest)
    flat = (reshape_exactly(op, y, concat(op, batch, reshape(op, n, [1]))) for y, n in zip((x, diagonals), counts))
    sources = op("Where", is_kept, op("Add", op("Mul", i, width), j), listed)
    return op("Gather", concat(op, *flat, axis=-1), sources, axis=-1)


@recipe("SparseFillEmptyRows", types=ANY_TYPE, typed_by=1)
def fill_empty_rows(op: Tape, context: NodeContext, indices: Term, values: Term, shape: Term, fill: Term) -> list[Term]:
    """Adds an entry to each empty row, and sorts by row. Also gives which were empty, and where each entry went."""
    rows, count = op("Gather", indices, sizes(op, 0), axis=1), op("Shape", values)
    is_empty = op("ScatterElements", filled(op, cut(op, shape, end=1), 1, INT32), rows, filled(op, count, 0, INT32))
    empty = places_of(op, is_empty)
    is_row = op.cast(op("Equal", count_up_to(op, size_of(op, shape, 0)), sizes(op, 0)), INT64)
    indices = concat(op, indices, op("Mul", op.along("Unsqueeze", empty, 1), is_row))
    values = concat(op, values, op("Expand", fill, op("Shape", empty)))
    order = cut(op, _sorted(op, concat(op, rows, empty, cut(op, shape, end=1)))[1], end=-1)
    went = cut(op, op("ScatterElements", order, order, count_up_to(op, size_of(op, order, 0))), end=count)
    return [op("Gather", indices, order), op("Gather", values, order), op.cast(is_empty, BOOL), went]


@recipe("Unique", "UniqueWithCounts", types=ANY_TYPE, stock_serves=lambda _, t, __: t in (FLOAT32, STRING, *INDICES))
def unique(op: Tape, context: NodeContext, x: Term) -> list[Term]:
    """By way of keys in a type that runtimes take. tf2onnx rounds a float64, which here gets its place in the order."""
    keys = op.cast(x, INT64) if x.dtype.kind in "biu" else widened(op, x)
    if x.dtype == FLOAT64:
        ordered, order = _sorted(op, concat(op, x, op.constant([np.inf], FLOAT64)))
        is_new = op("Not", op("Equal", ordered, concat(op, cut(op, ordered, end=1), cut(op, ordered, end=-1))))
        numbers = op("CumSum", op.cast(is_new, INT64), sizes(op, 0))
        keys = cut(op, op("ScatterElements", numbers, order, numbers), end=-1)
    _, firsts, *others = op.outputs("Unique", (keys.dtype, INT64, INT64, INT64), keys, sorted=0)
    return [op("Gather", x, firsts), *(op.cast(y, dtype) for y, dtype in zip(others, context.result_types[1:]))]


def _sorted(op: Tape, x: Term) -> tuple[Term, ...]:
    """A vector in rising order, and where each element was. Older runtimes die on an empty one."""
    return op.outputs("TopK", (x.dtype, INT64), x, op("Shape", x), largest=0)
