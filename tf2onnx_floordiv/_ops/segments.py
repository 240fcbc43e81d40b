"""The one recipe of the segment ops, and a count that is one of them."""

from dataclasses import replace
from typing import NamedTuple

from .._emit.registry import NodeContext, recipe
from .._emit.shaping import (
    along_axis,
    concat,
    count_up_to,
    cut,
    filled,
    narrowed,
    reshape,
    reshape_exactly,
    size_of,
    sizes,
)
from .._emit.tape import Tape
from .._emit.terms import FLOATS, INT64, NUMBERS, Term
from .combining import grouped, neutral, pairwise
from .division.integers import truncate_div

_COMBINED_BY = {"Prod": "Mul", "Max": "Max", "Min": "Min"}  # the others add


class _Segmented(NamedTuple):
    """What a segment op's name says of it."""

    prefix: str  # Sparse ops take the rows to use as well; Unsorted ones, the number of segments
    reduction: str

    def results(self, op: Tape, context: NodeContext, data: Term, *operands: Term) -> Term:
        """Combines the rows of each id. A negative id is dropped.

        An empty segment gives the neutral value, but 0 for a mean and for a sorted Max or Min.
        """
        op_type, dtype, is_sorted = _COMBINED_BY.get(self.reduction, "Add"), data.dtype, self.prefix != "Unsorted"
        if self.prefix == "Sparse":
            data, operands = op("Gather", data, operands[0]), operands[1:]
        ids = op.cast(operands[0], INT64)
        if not is_sorted and context.ranks[1] != 1:
            row_shape, ids = cut(op, op("Shape", data), op("Shape", op("Shape", ids))), reshape(op, ids, [-1])
            data = reshape_exactly(op, data, concat(op, op("Shape", ids), row_shape))
        groups = grouped(op, op_type, ids, data, is_sorted)
        rows = groups.rows
        empty = neutral("Add" if is_sorted and op_type != "Mul" else op_type, dtype, is_finite=True).astype(rows.dtype)
        if self.reduction in ("Mean", "SqrtN"):
            rows = self._divided(op, rows, along_axis(op, groups.counts, 0, rows, context.ranks[0]), data)
        elif not is_sorted and op_type in ("Max", "Min"):  # which start from the finite end of the type
            rows = pairwise(op, op_type, rows, op.constant(empty, rows.dtype), dtype)
        last = cut(op, concat(op, sizes(op, [-1]), ids), -1)
        count = reshape(op, op.cast(operands[1], INT64), [1]) if operands[1:] else op("Add", last, sizes(op, 1))
        table = filled(op, concat(op, count, cut(op, op("Shape", data), 1)), empty, rows.dtype)
        return narrowed(op, context, op("ScatterND", table, op.along("Unsqueeze", groups.ids, 1), rows), dtype)

    def _divided(self, op: Tape, sums: Term, counts: Term, data: Term) -> Term:
        if data.dtype.kind != "f":  # the sum wraps in its own type first
            wrapped, counts = (narrowed(op, NodeContext(cast_follows=True), x, data.dtype) for x in (sums, counts))
            return op.cast(truncate_div(op, NodeContext(), wrapped, counts), sums.dtype)
        counts = op.cast(counts, sums.dtype)
        # ONNX Runtime 1.14's float32 Sqrt of 4 is not 2.
        return op("Div", sums, op("Pow", counts, op.constant(0.5, sums.dtype)) if self.reduction == "SqrtN" else counts)


for _name in ("Sum", "Mean", "Prod", "Max", "Min"):
    recipe(f"Segment{_name}", types=NUMBERS)(_Segmented("", _name).results)
for _name in ("Sum", "Prod", "Max", "Min"):
    recipe(f"UnsortedSegment{_name}", types=NUMBERS)(_Segmented("Unsorted", _name).results)
for _name, _types in (("Sum", NUMBERS), ("Mean", FLOATS), ("SqrtN", FLOATS)):
    _ops = f"SparseSegment{_name}", f"SparseSegment{_name}WithNumSegments"
    recipe(*_ops, types=_types)(_Segmented("Sparse", _name).results)


@recipe("Bincount", "DenseBincount", name="WeightedBincount", types=NUMBERS, typed_by=2, attributes=("binary_output",))
def weighted_counts(op: Tape, context: NodeContext, values: Term, size: Term, weights: Term) -> Term:
    """The sum of the weights of each value below `size`. A dense count of a matrix has a row for each of its rows."""
    values, size, shape = op.cast(values, INT64), op.cast(size, INT64), sizes(op, [])
    ids, total = values, size
    if context.attributes["binary_output"] is not None and context.ranks[0] == 2:
        ids = op("Add", values, op("Mul", reshape(op, count_up_to(op, size_of(op, values, 0)), [-1, 1]), size))
        shape, total = size_of(op, values, [0]), op("Mul", size_of(op, values, 0), size)
    flat = (reshape(op, x, [-1]) for x in (weights, op("Where", op("Less", values, size), ids, sizes(op, -1))))
    sums = _Segmented("Unsorted", "Sum").results(op, replace(context, ranks=[1, 1]), *flat, total)
    return reshape_exactly(op, sums, concat(op, shape, reshape(op, size, [1])))
