"""The recipes of a TensorArray that is held as one tensor. TensorFlow has no such ops: see handlers/lists.py."""

from .._emit.registry import NodeContext, recipe
from .._emit.shaping import END, concat, cut, filled, reshape, reshape_exactly, size_of, sizes
from .._emit.tape import Tape
from .._emit.terms import ANY_TYPE, INT64, Term
from .combining import pairwise


@recipe("ListWrite", types=ANY_TYPE)
def write(op: Tape, context: NodeContext, rows: Term, index: Term, row: Term) -> Term:
    """The rows with one replaced, and more zeros if it lies past their end. Rows without cells take the new shape."""
    index, shape, count = reshape(op, op.cast(index, INT64), [1]), op("Shape", row), size_of(op, rows, [0])
    following, no_rows = op("Add", index, sizes(op, 1)), concat(op, sizes(op, [0]), shape)
    # Other rows keep their own shape, so that Concat fails if the new one differs.
    is_blank, rank = op("Equal", op("Size", rows), sizes(op, 0)), op("Shape", op("Shape", rows))
    start, end = op("Where", is_blank, rank, sizes(op, [0])), op("Where", is_blank, sizes(op, [END]), rank)
    old = reshape_exactly(op, rows, cut(op, concat(op, op("Shape", rows), no_rows), start, end))
    lacking = op("Sub", pairwise(op, "Max", count, following, INT64), size_of(op, old, [0]))
    whole = concat(op, old, filled(op, concat(op, lacking, shape), 0, row.dtype))
    return concat(op, cut(op, whole, end=index), op.along("Unsqueeze", row, 0), cut(op, whole, following))


@recipe("BlankList", types=ANY_TYPE)
def blank(op: Tape, context: NodeContext, zero_row: Term, count: Term) -> Term:
    """So many copies of a row."""
    return op("Expand", zero_row, concat(op, reshape(op, op.cast(count, INT64), [1]), op("Shape", zero_row)))
