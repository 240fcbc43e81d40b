"""The recipes of comparison and sorting, which tf2onnx does in float32."""

from __future__ import annotations

from ..intervals import MAX_DIMENSION, Interval
from ..shaping import reshape
from ..tape import INT64, UINT32, UINT64, DType, NodeContext, Tape, Term

_WHOLE_FLOAT32 = Interval(-(2**24), 2**24)  # every integer in it is a float32
_OR_EQUAL_OPSET = 12


def less(op: Tape, context: NodeContext, a: Term, b: Term) -> Term:
    """a < b."""
    return op("Less", _sortable(op, a), _sortable(op, b))


def greater(op: Tape, context: NodeContext, a: Term, b: Term) -> Term:
    """a > b."""
    return op("Greater", _sortable(op, a), _sortable(op, b))


def less_equal(op: Tape, context: NodeContext, a: Term, b: Term) -> Term:
    """Not a > b."""
    return op("Not", greater(op, context, a, b))


def greater_equal(op: Tape, context: NodeContext, a: Term, b: Term) -> Term:
    """Not a < b."""
    return op("Not", less(op, context, a, b))


def one_side_is_small(op: Tape, context: NodeContext, a: Term, b: Term) -> bool:
    """Whether one is below 2**24, since rounding never carries a large number past a small one."""
    return min(a.bounds.magnitude, b.bounds.magnitude) < _WHOLE_FLOAT32.high


def or_equal_is_native(op: Tape, context: NodeContext, a: Term, b: Term) -> bool:
    """Whether stock's nodes serve. From opset 12 they keep the type, which older runtimes take only if signed."""
    return a.dtype.kind == "i" if op.opset >= _OR_EQUAL_OPSET else one_side_is_small(op, context, a, b)


def top_k(op: Tape, context: NodeContext, x: Term, k: Term) -> tuple[Term, Term]:
    """The k largest along the last axis, and their indices. Of equal values the first comes first."""
    keys = _sortable(op, x)
    values, indices = op.outputs("TopK", (keys.dtype, INT64), keys, reshape(op, op.cast(k, INT64), [1]))
    return _from_sortable(op, values, x.dtype), op.cast(indices, context.result_types[1])


def fits_float32(op: Tape, context: NodeContext, x: Term, k: Term) -> bool:
    return x.dtype.kind != "f" and _WHOLE_FLOAT32.holds(*x.bounds)


def position(*_: Interval | None) -> Interval:
    return Interval(0, MAX_DIMENSION)


def _sortable(op: Tape, x: Term) -> Term:
    """The same order in a type that every ONNX Runtime compares. Adding MIN moves uint64's range onto int64's."""
    if x.dtype == UINT64:
        return op("Add", op.cast(x, INT64), op.constant(Interval.of_type(INT64).low, INT64))
    return op.cast(x, INT64) if x.dtype == UINT32 else x


def _from_sortable(op: Tape, x: Term, dtype: DType) -> Term:
    return op.cast(op("Sub", x, op.constant(Interval.of_type(INT64).low, INT64)) if dtype == UINT64 else x, dtype)
