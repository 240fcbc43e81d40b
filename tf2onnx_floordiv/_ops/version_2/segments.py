"""The one recipe of the segment ops."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..shaping import (
    as_column,
    concat,
    count_up_to,
    filled,
    reduce,
    reshape,
    reshape_exactly,
    rows_from,
    sizes,
    widened,
)
from ..tape import FLOAT32, FLOAT64, INT32, INT64, DType, NodeContext, Tape, Term

_REDUCERS = {"Prod": "ReduceProd", "Max": "ReduceMax", "Min": "ReduceMin"}  # the others sum


class Segmented(NamedTuple):
    """What a segment op's name says of it."""

    reduction: str  # Sum, Mean, SqrtN, Prod, Max or Min
    prefix: str = ""  # Sparse ops take the rows to use as well; Unsorted ones, the number of segments
    suffix: str = ""

    @property
    def tf_op(self) -> str:
        return f"{self.prefix}Segment{self.reduction}{self.suffix}"

    def recipe(self, op: Tape, context: NodeContext, data: Term, *operands: Term) -> Term:
        """Lay each segment's rows side by side, fill up with a neutral row, and reduce.

        A negative id is dropped. An empty segment gives the neutral row, but 0 for a mean and for a sorted Max or Min.
        """
        rank = context.ranks[0]
        if self.prefix == "Sparse":
            data, operands = op("Gather", data, operands[0]), operands[1:]
        ids = op.cast(operands[0], INT64)
        if self.prefix == "Unsorted" and context.ranks[1] != 1:
            data, ids, rank = *_with_flat_ids(op, data, ids), None
        work = widened(op, data)
        cells = _cells(op, ids, op.cast(operands[1], INT64) if operands[1:] else None)
        row_shape = concat(op, sizes(op, [1]), rows_from(op, op("Shape", data), sizes(op, [1])))
        rows = concat(op, work, filled(op, row_shape, self._neutral(data.dtype), work.dtype))
        result = reduce(op, _REDUCERS.get(self.reduction, "ReduceSum"), op("Gather", rows, cells), 1)
        counts = reduce(op, "ReduceSum", op.cast(op("Greater", cells, sizes(op, -1)), INT32), 1)
        result = self._finish(op, result, as_column(op, counts, result, rank))
        return op.cast(rows_from(op, result, sizes(op, [1])), data.dtype)

    def _neutral(self, dtype: DType) -> Any:
        limits: Any = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
        is_infinite = dtype.kind == "f" and self.prefix != "Unsorted"  # an unsorted op starts from the finite end
        lowest, highest = (-np.inf, np.inf) if is_infinite else (limits.min, limits.max)
        return {"Prod": 1, "Max": lowest, "Min": highest}.get(self.reduction, 0)

    def _finish(self, op: Tape, result: Term, counts: Term) -> Term:
        is_empty = op("Equal", counts, op.constant(0, INT32))
        if self.reduction in ("Mean", "SqrtN"):
            divisor = op("Add", counts, op.cast(is_empty, INT32))
            if self.reduction == "SqrtN":  # ONNX Runtime 1.14's float32 Sqrt of 4 is not 2
                exact = FLOAT64 if result.dtype == FLOAT64 else FLOAT32
                divisor = op("Pow", op.cast(divisor, exact), op.constant(0.5, exact))
            return op("Div", result, op.cast(divisor, result.dtype))
        if self.reduction in ("Max", "Min") and self.prefix != "Unsorted":
            return op("Where", is_empty, op.constant(0, result.dtype), result)
        return result


def _with_flat_ids(op: Tape, data: Term, ids: Term) -> tuple[Term, Term]:
    flat = reshape(op, ids, [-1])
    row_shape = rows_from(op, op("Shape", data), op("Shape", op("Shape", ids)))
    return reshape_exactly(op, data, concat(op, op("Shape", flat), row_shape)), flat


def _cells(op: Tape, ids: Term, count: Term | None) -> Term:
    """A table whose row s + 1 lists the positions of id s, and then -1 at least once. Row 0 takes what is dropped."""
    one = sizes(op, 1)
    ids = concat(op, ids, sizes(op, [-1]))  # so that no step sees an empty tensor
    ordered, order = op.outputs("TopK", (INT64, INT64), ids, op("Shape", ids), largest=0)
    _, run_starts, run_of = op.outputs("Unique", (INT64,) * 3, ordered)
    is_kept = op.cast(op("Greater", ordered, sizes(op, -1)), INT64)
    row = op("Mul", op("Add", ordered, one), is_kept)
    column = op("Mul", op("Sub", count_up_to(op, op("Shape", ids)), op("Gather", run_starts, run_of)), is_kept)
    count = reduce(op, "ReduceMax", row, 0, keepdims=True) if count is None else reshape(op, count, [1])
    width = op("Add", reduce(op, "ReduceMax", column, 0, keepdims=True), sizes(op, 2))
    table = filled(op, concat(op, op("Add", count, one), width), -1, INT64)
    return op("ScatterND", table, concat(op, reshape(op, row, [-1, 1]), reshape(op, column, [-1, 1]), axis=1), order)


SEGMENT_OPS = (
    *(Segmented(reduction) for reduction in ("Sum", "Mean", "Prod", "Max", "Min")),
    *(Segmented(reduction, "Unsorted") for reduction in ("Sum", "Prod", "Max", "Min")),
    *(Segmented(r, "Sparse", suffix) for r in ("Sum", "Mean", "SqrtN") for suffix in ("", "WithNumSegments")),
)
