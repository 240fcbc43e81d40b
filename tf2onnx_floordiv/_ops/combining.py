"""Combines the rows that have one id, in memory that is linear in their number. Segment ops and scatters share it."""

from typing import Any, NamedTuple

import numpy as np

from .._emit.shaping import (
    END,
    Runs,
    concat,
    count_up_to,
    cut,
    filled,
    in_order,
    places_of,
    reduce,
    runs_of,
    size_of,
    sizes,
    widened,
)
from .._emit.tape import Tape
from .._emit.terms import INT32, INT64, DType, Term

_REDUCERS = {"Add": "ReduceSum", "Max": "ReduceMax", "Min": "ReduceMin"}


class Groups(NamedTuple):
    """One entry for each id that occurs and is not negative."""

    ids: Term
    rows: Term  # combined, in the widened type
    counts: Term
    firsts: Term  # the position of the first row that has the id


def pairwise(op: Tape, op_type: str, a: Term, b: Term, dtype: DType) -> Term:
    """Add, Mul, Max or Min of two widened values. An integer Max needs opset 12, and is wrong in some runtimes."""
    if op_type in ("Add", "Mul") or dtype.kind == "f":
        return op(op_type, a, b)
    return op("Where", op("Less" if op_type == "Min" else "Greater", *(in_order(op, x, dtype) for x in (a, b))), a, b)


def neutral(op_type: str, dtype: DType, is_finite: bool = False) -> Any:
    """The value that changes nothing."""
    if op_type in ("Add", "Mul"):
        return np.array(op_type == "Mul", dtype)
    limits: Any = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    lowest, highest = (-np.inf, np.inf) if dtype.kind == "f" and not is_finite else (limits.min, limits.max)
    return np.array(lowest if op_type == "Max" else highest, dtype)


def grouped(op: Tape, op_type: str, ids: Term, data: Term, is_sorted: bool = False) -> Groups:
    """Sorts the rows by id, and then combines neighbours in blocks until each id has one row."""
    rows = widened(op, data)
    # A neutral row with the largest id stays last. It fills up short blocks, and no step sees an empty tensor.
    row_shape = concat(op, sizes(op, [1]), cut(op, op("Shape", rows), 1))
    rows = concat(op, rows, filled(op, row_shape, neutral(op_type, data.dtype).astype(rows.dtype), rows.dtype))
    ids = concat(op, ids, sizes(op, [END]))
    order = count_up_to(op, size_of(op, ids, 0))
    if not is_sorted:
        ids, order = op.outputs("TopK", (INT64, INT64), ids, op("Shape", ids), largest=0)
        rows = op("Gather", rows, order)
    distinct, combined = op.repeat(lambda *state: _round(op, op_type, data.dtype, *state), ids, rows)
    runs, kept = runs_of(op, ids), places_of(op, op("Greater", cut(op, distinct, end=-1), sizes(op, -1)))
    found = distinct, combined, op("Sub", runs.ends, runs.starts), op("Gather", order, runs.starts)
    return Groups(*(op("Gather", x, kept) for x in found))


def _round(op: Tape, op_type: str, dtype: DType, ids: Term, rows: Term) -> tuple[Term, Term, Term]:
    """Whether an id still has several rows, and the id and the combined row of each block."""
    runs, one, two = runs_of(op, ids), op.constant(1, INT32), op.constant(2, INT32)

    def rows_at(cells: Term, ends: Term) -> Term:
        return op("Gather", rows, op("Where", op("Less", cells, ends), cells, op.constant(-1, INT32)))

    # ONNX Runtime reduces integers by way of floats, so those go in pairs.
    if reducer := _REDUCERS.get(op_type) if dtype.kind == "f" else None:
        firsts = _block_starts(op, ids, runs)
        ends = concat(op, cut(op, firsts, 1), cut(op, runs.ends, -1))
        width = op.cast(reduce(op, "ReduceMax", op("Sub", ends, firsts), 0), INT64)  # for WebGPU: see runs_of
        cells = op("Add", op.along("Unsqueeze", firsts, 1), op.cast(count_up_to(op, width), INT32))
        combined = reduce(op, reducer, rows_at(cells, op.along("Unsqueeze", ends, 1)), 1)
    else:
        firsts = op.cast(places_of(op, _is_multiple(op, runs.offsets, two)), INT32)
        seconds = rows_at(op("Add", firsts, one), op("Gather", runs.ends, op("Gather", runs.numbers, firsts)))
        combined = pairwise(op, op_type, op("Gather", rows, firsts), seconds, dtype)
    return op("Greater", op("Size", firsts), op("Size", runs.starts)), op("Gather", ids, firsts), combined


def _block_starts(op: Tape, ids: Term, runs: Runs) -> Term:
    """Where a run begins, and each multiple of a step that lies a whole step into its run.

    With a step of about twice the mean length, the filling of the blocks is at most a few times the data.
    """
    mean = op.cast(op("Div", op("Size", ids), op("Size", runs.starts)), INT32)
    roomy = op("Mul", op("Add", mean, op.constant(1, INT32)), op.constant(2, INT32))
    longest = reduce(op, "ReduceMax", op("Sub", runs.ends, runs.starts), 0)
    step = op("Where", op("Less", longest, roomy), longest, roomy)
    is_deep = op("Equal", op("Gather", ids, op("Sub", runs.places, step)), ids)
    is_cut = op("And", _is_multiple(op, runs.places, step), is_deep)
    return op.cast(places_of(op, op("Or", runs.is_first, is_cut)), INT32)


def _is_multiple(op: Tape, x: Term, step: Term) -> Term:
    return op("Equal", op("Mul", op("Div", x, step), step), x)
